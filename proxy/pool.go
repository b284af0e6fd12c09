package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"sync"
	"time"

	"asiai-proxy/internal/engine"
)

// llama.cpp and Python's servers close an idle connection after 5 s; the proxy is done with it well before.
const maxEngineIdle = 2 * time.Second

// The sweep closes those; one that a late sweep has left is not used after this.
const maxUnswept = 2 * maxEngineIdle

// An engineConn is a connection to an engine.
type engineConn struct {
	net.Conn  // the socket, or TLS over it
	socket    *socket
	engine    *engine.Engine
	idleSince time.Time // zero on a new connection
}

func (c *engineConn) isTLS() bool { return c.Conn != net.Conn(c.socket) }

// close skips TLS's goodbye, which could wait on an engine that reads nothing.
func (c *engineConn) close() { _ = c.socket.Close() }

// A pool keeps engines' connections between requests.
type pool struct {
	roots *x509.CertPool
	mu    sync.Mutex
	idle  []*engineConn // oldest first
}

// take returns an idle connection that is still open and clean, or nil.
func (p *pool) take(e *engine.Engine) *engineConn {
	for {
		c := p.pop(e)
		if c == nil || time.Since(c.idleSince) < maxUnswept && !c.socket.peerGone() && len(c.socket.ahead) == 0 {
			return c
		}
		c.close()
	}
}

func (p *pool) pop(e *engine.Engine) *engineConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if c.engine == e {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

// put takes back a connection whose response ended exactly where its framing said.
func (p *pool) put(c *engineConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.idleSince = time.Now()
	p.idle = append(p.idle, c)
}

// closeIdle closes the connections idle for age or longer, and returns how many are left.
func (p *pool) closeIdle(age time.Duration) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := 0
	for ; old < len(p.idle) && time.Since(p.idle[old].idleSince) >= age; old++ {
		p.idle[old].close()
	}
	p.idle = slices.Delete(p.idle, 0, old)
	return len(p.idle)
}

func (p *pool) dial(ctx context.Context, e *engine.Engine) (*engineConn, error) {
	dialed, err := new(net.Dialer).DialContext(ctx, "tcp", e.Address())
	if err != nil {
		return nil, err
	}
	s, err := newSocket(dialed)
	if err != nil {
		_ = dialed.Close()
		return nil, err
	}
	c := &engineConn{Conn: s, socket: s, engine: e}
	if e.URL.Scheme == "https" {
		secure := tls.Client(s, &tls.Config{ServerName: e.URL.Hostname(), RootCAs: p.roots, MinVersion: tls.VersionTLS12})
		if err := secure.HandshakeContext(ctx); err != nil {
			c.close()
			return nil, err
		}
		c.Conn = secure
	}
	return c, nil
}
