package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"asiai-proxy/internal/logging"
)

// How long a closing connection takes in what the client is still sending. Closing on unread
// bytes resets it, and the client would lose the answer that says why.
const lingerTime = 500 * time.Millisecond

// A clientConn is a client's connection, as fasthttp sees it.
type clientConn struct {
	net.Conn // the socket, or TLS over it
	socket   *socket
	head     headLog
	onClose  func()

	relayed      bool        // the relay has written the response itself
	mayBeSending atomic.Bool // a request was answered before its body was read
}

func clientOf(ctx *fasthttp.RequestCtx) *clientConn {
	return ctx.Conn().(*clientConn) //nolint:forcetypeassert // clientListener makes them all
}

// Write is fasthttp's way out. After a relayed response it drops the empty one that fasthttp adds:
// the alternative, hijacking, would end keep-alive.
func (c *clientConn) Write(p []byte) (int, error) {
	if c.relayed {
		c.relayed = false
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *clientConn) Close() error {
	if c.onClose != nil {
		defer c.onClose()
	}
	if c.mayBeSending.Load() && closeWrite(c.Conn) == nil && c.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, c.socket.TCPConn)
	}
	return c.Conn.Close()
}

// reset ends the connection so that even a client that waits for a plain close sees an error.
func (c *clientConn) reset() {
	_ = c.socket.SetLinger(0)
	_ = c.socket.Close()
}

func closeWrite(conn net.Conn) error {
	return conn.(interface{ CloseWrite() error }).CloseWrite() //nolint:forcetypeassert // a socket or TLS
}

type clientListener struct {
	net.Listener
	tls   *tls.Config
	stall time.Duration
	log   *logging.Sparse
}

// Accept outlasts any failure but the listener's closing. fasthttp would give up at the first,
// and a shortage of descriptors would end every open stream.
func (l clientListener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		} else if err != nil {
			l.log.Warn("accept", "New connections have to wait: "+err.Error()+".")
			time.Sleep(50 * time.Millisecond)
			continue
		}
		s, err := newSocket(accepted)
		if err != nil {
			_ = accepted.Close()
			return nil, err
		}
		s.stall = l.stall
		if l.tls == nil {
			return &clientConn{Conn: s, socket: s}, nil
		}
		// At the connection limit fasthttp's refusal starts a handshake on the accepting goroutine.
		// On a connection that it serves, it replaces this deadline.
		_ = s.SetReadDeadline(time.Now().Add(time.Second))
		return &clientConn{Conn: tls.Server(s, l.tls), socket: s}, nil
	}
}
