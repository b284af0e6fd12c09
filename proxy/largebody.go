package proxy

import (
	"bytes"
	"time"
)

// A lateWrite is the part of a held body that did not fit the socket's buffers. It has a goroutine
// of its own because an engine may refuse the request and read no further.
type lateWrite struct {
	conn *engineConn
	done chan struct{}
	err  error // set before done is closed
}

// writeLarge writes what the socket takes at once, and leaves the rest to a lateWrite.
func (x *exchange) writeLarge(conn *engineConn, head []byte, parts [][]byte) error {
	pieces := append([][]byte{head}, parts...)
	for !conn.isTLS() && len(pieces) > 0 {
		n, err := conn.socket.writeWithoutWaiting(pieces[0])
		if err != nil {
			return err
		}
		pieces[0] = pieces[0][n:]
		if len(pieces[0]) > 0 {
			break
		}
		pieces = pieces[1:]
	}
	if len(pieces) == 0 {
		return nil
	}
	if len(pieces) > len(parts) {
		pieces[0] = bytes.Clone(pieces[0]) // the head's buffer is about to carry the response
	}
	late := &lateWrite{conn: conn, done: make(chan struct{})}
	x.late = late
	go func() {
		defer close(late.done)
		for i := 0; i < len(pieces) && late.err == nil; i++ {
			_, late.err = conn.Write(pieces[i])
		}
	}()
	return nil
}

// stop ends the write, if there is one, and returns how it went.
func (w *lateWrite) stop() error {
	if w == nil {
		return nil
	}
	_ = w.conn.socket.SetWriteDeadline(time.Now()) // fails only on a closed socket, which ends it too
	<-w.done
	return w.err
}

// succeeded reports whether the engine has been given the whole request.
func (w *lateWrite) succeeded() bool {
	if w == nil {
		return true
	}
	select {
	case <-w.done:
		return w.err == nil
	default:
		return false
	}
}
