package proxy

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// An upload streams a body, of any size, to the engine. It has a goroutine of its own because
// an engine may answer, or refuse, before it has read all of it.
type upload struct {
	source   io.Reader
	done     chan struct{}
	consumed atomic.Bool // the client's whole body has been read
}

func (x *exchange) startUpload(conn *engineConn) {
	u := x.upload
	u.done = make(chan struct{})
	chunked := x.ctx.Request.Header.ContentLength() == chunkedLength
	// An engine that stops reading hides the client's leaving behind the unread bytes.
	conn.socket.stall = x.server.Limits.Stall
	go func() {
		defer close(u.done)
		in, out := takeBuffer(uploadBuffer), []byte(nil)
		defer returnBuffer(in)
		for !u.consumed.Load() {
			n, err := u.source.Read(in[:cap(in)])
			if err != nil && !errors.Is(err, io.EOF) {
				x.abort(errClientLeft)
				return
			}
			u.consumed.Store(err != nil)
			piece := in[:n]
			if chunked {
				out = appendChunk(out[:0], piece)
				if err != nil {
					out = append(append(out, "0\r\n"...), x.ctx.Request.Header.TrailerHeader()...)
				}
				piece = out
			}
			if _, err := conn.Write(piece); err != nil {
				// After any other failure the engine's refusal can still be read, and then its close.
				if errors.Is(err, os.ErrDeadlineExceeded) {
					_ = conn.SetReadDeadline(time.Now())
				}
				return
			}
		}
		x.watchClient(true)
	}()
}

// uploading reports whether some of the client's body is still unread, so that its connection
// can carry no further request.
func (x *exchange) uploading() bool { return x.upload != nil && !x.upload.consumed.Load() }

// stopUpload waits for the upload's goroutine. The engine's connection must be closed already.
func (x *exchange) stopUpload() {
	if x.uploading() {
		x.client.mayBeSending.Store(true)
		x.ctx.SetConnectionClose()
	}
	if x.upload == nil || x.upload.done == nil {
		return
	}
	for {
		_ = x.client.SetReadDeadline(time.Now()) // set again in case the upload has just renewed it
		select {
		case <-x.upload.done:
			return
		case <-time.After(time.Millisecond):
		}
	}
}
