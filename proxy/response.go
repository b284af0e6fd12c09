package proxy

import (
	"errors"
	"io"
	"net/http"
	"time"
)

// respond relays the response. Each turn of its loop is: read, note the time, write once, then measure.
func (x *exchange) respond() {
	h, conn := &x.head, x.conn
	if h.status == http.StatusSwitchingProtocols {
		x.tunnel(conn)
		return
	}
	x.headArrived()
	x.chunks.reset()
	x.client.relayed, x.client.socket.waited = true, false
	// The head leaves in one write with whatever came with it.
	x.out = x.appendResponseHead(x.out[:0])
	arrived, at := h.rest, h.readAt
	var readErr error
	for {
		data, end, err := x.unframe(arrived, readErr)
		if end != more {
			// Before the client can know, so that its next request finds the engine free and a connection idle.
			x.generating.Store(false)
			x.releaseEngine(end == exactEnd && x.engineKeepsAlive())
		}
		x.out = x.appendBody(x.out, data, end)
		writeErr := x.write(x.out)
		x.measure(data, at)
		if end != more || writeErr != nil {
			x.conclude(errors.Join(err, writeErr), at)
			return
		}
		x.out = x.out[:0]
		if len(arrived) == cap(x.in) || h.left > cap(x.in) {
			x.in, x.out = grow(x.in[:0], largeBuffer), grow(x.out, framedBuffer)
		}
		var n int
		n, readErr = conn.Read(x.in[:cap(x.in)])
		arrived, at = x.in[:n], time.Now()
	}
}

func (x *exchange) engineKeepsAlive() bool {
	closesSilently := x.head.fromEngine == inChunks && x.engine.State().Traits().ClosesAfterStream
	return !x.parsed.ConnectionClose() && !closesSilently && x.upload == nil && x.late.succeeded()
}

// An ending says whether, and how, the engine's body has ended.
type ending uint8

const (
	more     ending = iota
	exactEnd        // nothing follows it, so the connection is clean
	looseEnd        // by a close, or with bytes left over
	cut
)

// unframe returns the body's bytes among those that arrived.
func (x *exchange) unframe(arrived []byte, readErr error) (data []byte, end ending, err error) {
	h := &x.head
	var (
		complete bool
		leftover int
	)
	switch h.fromEngine {
	case noBody:
		complete, leftover = true, len(arrived)
	case byLength:
		data = arrived[:min(len(arrived), h.left)]
		h.left -= len(data)
		complete, leftover = h.left == 0, len(arrived)-len(data)
	case inChunks:
		data, leftover, err = x.chunks.decode(arrived)
		complete = x.chunks.done()
	case untilClose:
		data, complete = arrived, errors.Is(readErr, io.EOF)
	}
	switch {
	case complete && leftover == 0 && readErr == nil:
		return data, exactEnd, nil
	case complete:
		return data, looseEnd, nil
	case err != nil || readErr != nil:
		return data, cut, errors.Join(err, readErr)
	}
	return data, more, nil
}

// appendBody frames data for the client. A cut body gets no ending, so that it reaches the client as cut.
func (x *exchange) appendBody(out, data []byte, end ending) []byte {
	if x.filtering {
		x.passing = x.filter.Append(x.passing[:0], data)
		if end != more {
			x.passing = x.filter.Flush(x.passing)
		}
		data = x.passing
	}
	if x.head.toClient != inChunks {
		return append(out, data...)
	}
	out = appendChunk(out, data)
	if end == exactEnd || end == looseEnd {
		out = append(appendEndToEnd(append(out, "0\r\n"...), x.chunks.trailers, func([]byte) bool { return false }), crlf...)
	}
	return out
}

func (x *exchange) write(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	x.wrote.Store(true)
	_, err := x.client.Conn.Write(p)
	if err != nil {
		x.abort(errClientLeft)
	}
	return err
}

func (x *exchange) conclude(err error, at time.Time) {
	if err != nil {
		x.cutClient()
	}
	switch cause := x.abortCause(); {
	case err == nil:
		x.engine.Heard()
		x.completed(at)
	case cause != nil:
		x.cancelled(cause)
	default:
		x.truncated(at)
	}
}
