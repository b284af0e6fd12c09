package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"asiai-proxy/internal/dialect"
)

const (
	// chunkedLength is fasthttp's content length for a chunked body.
	chunkedLength = -1
	// A body that asks for no tokens streams from this size on, unless routing needs its model.
	maxHeldOtherwise = 4 << 20
)

// A heldBody is a request's body, in memory until it has been sent. Holding it lets the proxy
// route by model and always send a length, without which mlx-lm refuses a request.
type heldBody struct {
	bytes    []byte
	reserved int64
	asked    *dialect.Request

	decoded       []byte // see plainBody
	triedDecoding bool
}

// readBody holds the body or arranges for it to stream. It reports false if the request has been dealt with.
func (x *exchange) readBody() bool {
	if !hasBody(&x.ctx.Request.Header) {
		return true
	}
	length := x.ctx.Request.Header.ContentLength()
	source := &bodyReader{x: x, stream: x.ctx.RequestBodyStream(), missing: length}
	isLarge := length == chunkedLength || length > maxHeldOtherwise
	if x.api == nil && (length > x.server.Limits.Body || isLarge && !x.hasChoice()) {
		x.upload = &upload{source: source}
		return true
	}
	for size := length; ; size = 2 * size {
		if length == chunkedLength {
			size = max(size, largeBuffer)
			if size >= x.server.Limits.Body {
				size = x.server.Limits.Body + 1 // the byte that tells a body past the limit
			}
		}
		if x.server.refuseIfTooLarge(x.ctx, max(length, len(x.body.bytes))) || !x.reserve(size) {
			return false
		}
		held := grow(x.body.bytes, size)
		n, err := fill(source, held[len(held):size])
		x.body.bytes = held[:len(held)+n]
		switch {
		case x.api == nil && len(x.body.bytes) > x.server.Limits.Body && (err == nil || errors.Is(err, io.EOF)):
			x.streamOn(source, err != nil)
			return true
		case errors.Is(err, io.EOF) || len(x.body.bytes) == length:
			return !x.server.refuseIfTooLarge(x.ctx, len(x.body.bytes))
		case err != nil:
			refuse(x.ctx, http.StatusBadRequest, "The request's body was cut short or wrongly framed.")
			return false
		}
	}
}

// streamOn turns a body that is too long to hold into an upload, routed by what has come so far.
func (x *exchange) streamOn(rest io.Reader, hasEnded bool) {
	x.asked()
	x.upload = &upload{source: bytes.NewReader(x.body.bytes)}
	if !hasEnded {
		x.upload.source = io.MultiReader(x.upload.source, rest)
	}
	x.body.bytes = nil
}

// fill is io.ReadFull, except that it tells a body's end from a cut.
func fill(source io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = source.Read(buffer[n:])
		n += more
	}
	return n, err
}

func (s *Server) refuseIfTooLarge(ctx *fasthttp.RequestCtx, size int) bool {
	if size > s.Limits.Body {
		message := fmt.Sprintf("A request for tokens may have a body of at most %d MiB.", s.Limits.Body>>20)
		s.sparse.Warn("body", "Refused a request: "+message)
		refuse(ctx, http.StatusRequestEntityTooLarge, message)
	}
	return size > s.Limits.Body
}

// account counts size bytes as held for this request, and reports whether there is room for them.
func (x *exchange) account(size int) bool {
	total := x.server.buffered.Add(int64(size) - x.body.reserved)
	x.body.reserved = int64(size)
	return total <= x.server.Limits.AllBodies
}

func (x *exchange) reserve(size int) bool {
	s := x.server
	// Small requests go on flowing while large ones have taken the room.
	if x.account(size) || size <= largeBuffer {
		return true
	}
	message := fmt.Sprintf("The requests being received exceed %d MiB together; try again shortly.", s.Limits.AllBodies>>20)
	s.sparse.Warn("bodies", "Refused a request: "+message)
	refuse(x.ctx, http.StatusServiceUnavailable, message)
	x.ctx.Response.Header.Set("Retry-After", "1")
	return false
}

// dropBody frees the body once nothing is writing it.
func (x *exchange) dropBody() {
	s, held, reserved := x.server, x.body.bytes, x.body.reserved
	x.body.bytes, x.body.decoded, x.body.reserved = nil, nil, 0
	if late := x.late; late != nil && held != nil {
		go func() {
			<-late.done
			s.free(held, reserved)
		}()
		return
	}
	s.free(held, reserved)
}

func (s *Server) free(body []byte, reserved int64) {
	s.buffered.Add(-reserved)
	returnBuffer(body)
}

// asked reads the held body on first use: before it is sent if routing needs that, otherwise after.
func (x *exchange) asked() *dialect.Request {
	if x.body.asked == nil {
		x.body.asked = dialect.ReadRequest(x.api, x.plainBody())
	}
	return x.body.asked
}

// A bodyReader makes up for two things that fasthttp's stream does: it ends cleanly when an upload
// is cut short, and it gives the whole upload one deadline.
type bodyReader struct {
	x       *exchange
	stream  io.Reader
	missing int // of the declared length
	begun   bool
}

func (b *bodyReader) Read(p []byte) (int, error) {
	// The first read is of bytes that fasthttp already has, and for most requests it is the only one.
	if b.begun {
		_ = b.x.client.SetReadDeadline(time.Now().Add(b.x.server.Limits.Stall)) // if it is closed, the read says so
	}
	b.begun = true
	n, err := b.stream.Read(p)
	b.missing -= n
	if errors.Is(err, io.EOF) && b.missing > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
