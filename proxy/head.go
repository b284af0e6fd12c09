package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"time"
)

var (
	errBadHead = errors.New("the response's head is not valid")
	errSelf    = errors.New("the request came back to this proxy")
)

// A framing is the way a body's end is told.
type framing uint8

const (
	noBody framing = iota
	byLength
	inChunks
	untilClose
)

// A responseHead is the head of the engine's response. Its slices point into the read buffer.
type responseHead struct {
	begun  bool // a byte of response has arrived
	status int
	raw    []byte
	rest   []byte // the bytes read after it
	readAt time.Time

	fromEngine, toClient framing
	left                 int // of a body framed byLength
}

// readHead waits for the final head, and passes informational ones on.
func (x *exchange) readHead(conn *engineConn) error {
	h := &x.head
	x.in = x.in[:0]
	for searched := 0; ; {
		end := headEnd(x.in, searched)
		if end < 0 {
			searched = len(x.in)
			if err := x.readMoreHead(conn); err != nil {
				return err
			}
			continue
		}
		h.raw, h.rest = x.in[:end], x.in[end:]
		if err := x.parseHead(); err != nil {
			return err
		}
		if h.status >= http.StatusOK || h.status == http.StatusSwitchingProtocols {
			return nil
		}
		// fasthttp has sent its own 100, and HTTP/1.0 knows none of these.
		if h.status != http.StatusContinue && x.ctx.Request.Header.IsHTTP11() {
			x.out = append(x.appendResponseFields(x.out[:0]), crlf...)
			if err := x.write(x.out); err != nil {
				return err
			}
		}
		x.in, searched = append(x.in[:0], h.rest...), 0
	}
}

func (x *exchange) readMoreHead(conn *engineConn) error {
	const opening = "HTTP/"
	if len(x.in) >= maxHead || len(x.in) >= len(opening) && !bytes.HasPrefix(x.in, []byte(opening)) {
		return errBadHead
	}
	if len(x.in) == cap(x.in) {
		x.in = grow(x.in, largeBuffer)
	}
	n, err := conn.Read(x.in[len(x.in):cap(x.in)])
	x.in = x.in[:len(x.in)+n]
	if n == 0 {
		return err
	}
	x.head.begun, x.head.readAt = true, time.Now()
	return nil
}

// headEnd returns the length of the head at the start of p, or -1. The first searched bytes had no end.
func headEnd(p []byte, searched int) int {
	for at := max(searched-len(crlf), 0); ; {
		next := bytes.IndexByte(p[at:], '\n')
		if next < 0 {
			return -1
		}
		at += next + 1
		for _, blank := range [...]string{crlf, "\n"} {
			if bytes.HasPrefix(p[at:], []byte(blank)) {
				return at + len(blank)
			}
		}
	}
}

func (x *exchange) parseHead() error {
	h, parsed := &x.head, &x.parsed
	x.headSource.Reset(h.raw)
	if x.headReader == nil || x.headReader.Size() < len(h.raw) {
		x.headReader = bufio.NewReaderSize(&x.headSource, max(len(h.raw), 512))
	}
	x.headReader.Reset(&x.headSource)
	if parsed.Read(x.headReader) != nil {
		return errBadHead
	}
	h.status, h.left = parsed.StatusCode(), parsed.ContentLength()
	switch {
	case h.status < http.StatusContinue || h.status == http.StatusSwitchingProtocols && !x.wantsUpgrade():
		return errBadHead
	case h.status == http.StatusLoopDetected && string(parsed.Peek("Via")) == x.server.Engines.Via():
		return errSelf
	case x.ctx.IsHead() || h.status < http.StatusOK || h.status == http.StatusNoContent || h.status == http.StatusNotModified:
		h.fromEngine = noBody
	case h.left >= 0:
		h.fromEngine = byLength
	case h.left == chunkedLength:
		h.fromEngine = inChunks
	default:
		h.fromEngine = untilClose
	}
	return nil
}

// appendResponseFields appends the status line and the end-to-end fields.
func (x *exchange) appendResponseFields(out []byte) []byte {
	_, block, _ := bytes.Cut(x.head.raw, []byte("\n"))
	out = strconv.AppendInt(append(out, "HTTP/1.1 "...), int64(x.head.status), 10)
	out = append(append(append(out, ' '), x.parsed.StatusMessage()...), crlf...)
	return appendEndToEnd(out, block, func(name []byte) bool { return x.head.toClient != inChunks && is(name, "Trailer") })
}

// appendResponseHead settles the framing toward the client and appends the whole head.
func (x *exchange) appendResponseHead(out []byte) []byte {
	h, request := &x.head, &x.ctx.Request.Header
	switch {
	case h.fromEngine == noBody, h.fromEngine == byLength && !x.filtering:
		h.toClient = h.fromEngine
	case request.IsHTTP11():
		h.toClient = inChunks
	default:
		h.toClient = untilClose
	}
	out = x.appendResponseFields(out)
	if length := x.parsed.Peek("Content-Length"); h.toClient == inChunks {
		out = appendField(out, "Transfer-Encoding", "chunked")
	} else if h.toClient != untilClose && len(length) > 0 {
		out = appendField(out, "Content-Length", length)
	}
	if h.toClient == untilClose || request.ConnectionClose() || x.ctx.Response.ConnectionClose() || x.uploading() {
		x.ctx.SetConnectionClose()
		out = appendField(out, "Connection", "close")
	} else if !request.IsHTTP11() {
		out = appendField(out, "Connection", "keep-alive")
	}
	return append(out, crlf...)
}
