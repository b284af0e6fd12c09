package proxy

import "context"

// fasthttp gives every connection a buffer as large as the longest head it accepts, and keeps it while
// a reply streams. So connections start on a server with a small one, and the rare request whose head
// overflows that is served by a second server, which is first given again the bytes already read.

const usualHead = 4 << 10

// A headLog keeps the last bytes that fasthttp has read while it looks for a request's head.
type headLog struct {
	bytes  []byte
	paused bool
	long   bool // the connection is with the second server, and bytes are still to be replayed
}

func (c *clientConn) Read(p []byte) (int, error) {
	h := &c.head
	if h.long && len(h.bytes) > 0 {
		n := copy(p, h.bytes)
		h.bytes = h.bytes[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p)
	if !h.paused && !h.long && n > 0 {
		read := p[max(n-usualHead, 0):n]
		kept := h.bytes[max(len(h.bytes)+len(read)-usualHead, 0):]
		h.bytes = append(grow(append(h.bytes[:0], kept...), usualHead), read...)
	}
	return n, err
}

// pause is called once a head has been parsed, so that an open stream holds no log.
func (h *headLog) pause() {
	h.paused = true
	if !h.long {
		returnBuffer(h.bytes)
		h.bytes = nil
	}
}

func (h *headLog) resume() { h.paused = false }

// serveLongHead serves one request and closes the connection. It reports false if the head is too
// long for the second server as well, or began in bytes that were pipelined behind another request.
func (s *Server) serveLongHead(c *clientConn) bool {
	if c.head.long || len(c.head.bytes) < usualHead {
		return false
	}
	open, closed := context.WithCancel(context.Background())
	c.head.long, c.onClose = true, closed
	_ = s.longHeads.ServeConn(c) // it has answered any error itself
	<-open.Done()                // a tunnel goes on after that, and the first server would close it
	return true
}
