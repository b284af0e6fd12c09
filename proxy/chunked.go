package proxy

import (
	"errors"
	"strconv"
)

var errBadChunk = errors.New("the chunked framing is broken")

// appendChunk frames data as one chunk. No data is no chunk, since an empty one ends the body.
func appendChunk(out, data []byte) []byte {
	if len(data) == 0 {
		return out
	}
	out = append(strconv.AppendInt(out, int64(len(data)), 16), crlf...)
	return append(append(out, data...), crlf...)
}

// A dechunker strips chunked framing (RFC 9112, section 7.1) from whatever has arrived. The readers
// in fasthttp and net/http give one chunk a call and hold its data until the line end that follows.
type dechunker struct {
	state    chunkState
	size     int // being read, or the bytes left of the chunk
	digits   int
	lineSize int
	trailers []byte
}

type chunkState uint8

const (
	inSize chunkState = iota
	inExtension
	inData
	afterData
	inTrailers
	afterBody
)

const maxSizeDigits = 15

func (d *dechunker) reset()     { *d = dechunker{} }
func (d *dechunker) done() bool { return d.state == afterBody }

// decode moves the data in p to its front and returns it, with the count of bytes past the body's end.
func (d *dechunker) decode(p []byte) (data []byte, leftover int, err error) {
	kept := 0
	for i := 0; i < len(p); {
		switch d.state {
		case inData:
			n := copy(p[kept:], p[i:i+min(d.size, len(p)-i)])
			kept, i, d.size = kept+n, i+n, d.size-n
			if d.size == 0 {
				d.state = afterData
			}
		case afterBody:
			return p[:kept], len(p) - i, nil
		default:
			if !d.step(p[i]) {
				return p[:kept], 0, errBadChunk
			}
			i++
		}
	}
	return p[:kept], 0, nil
}

// step reads one byte of framing and reports whether it may stand there.
func (d *dechunker) step(c byte) bool {
	if c == '\n' {
		return d.endLine()
	}
	d.lineSize++
	if d.lineSize+len(d.trailers) > maxHead {
		return false
	}
	switch d.state {
	case inSize:
		if digit := hexDigit(c); digit >= 0 {
			d.size, d.digits = d.size<<4|digit, d.digits+1
			return d.digits <= maxSizeDigits
		}
		d.state = inExtension
		return c == '\r' || c == ';' || c == ' ' || c == '\t'
	case afterData:
		return c == '\r' && d.lineSize == 1
	case inTrailers:
		if c == '\r' {
			d.lineSize--
		} else {
			d.trailers = append(d.trailers, c)
		}
	default:
	}
	return true
}

func (d *dechunker) endLine() bool {
	blank := d.lineSize == 0
	d.lineSize = 0
	switch {
	case d.state == afterData:
		d.state, d.digits = inSize, 0
	case d.state == inTrailers && blank:
		d.state = afterBody
	case d.state == inTrailers:
		d.trailers = append(d.trailers, crlf...)
	case d.digits == 0:
		return false
	case d.size == 0:
		d.state = inTrailers
	default:
		d.state = inData
	}
	return true
}

func hexDigit(c byte) int {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= lower && lower <= 'f':
		return int(lower-'a') + 10
	}
	return -1
}
