package proxy

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// A socket is a TCP connection that tells what net.TCPConn hides: whether a write had to wait,
// and whether the peer has gone. It lies beneath TLS. As with any connection, one goroutine may
// read while another writes.
type socket struct {
	*net.TCPConn
	raw syscall.RawConn

	// Bound once, since a closure for each call would be an allocation for each token.
	tryRead, tryWrite func(fd uintptr) bool
	reading, writing  transfer

	stall  time.Duration // how long a write may wait without progress; 0 for ever
	waited bool          // a write found the peer's buffer full
	ahead  []byte        // read by peerGone, and due to the next Read
}

type transfer struct {
	buffer []byte
	done   int
	err    error
	timed  bool // a write deadline is set
}

func newSocket(conn net.Conn) (*socket, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil, errors.New("not a TCP connection")
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{TCPConn: tcp, raw: raw}
	s.tryRead, s.tryWrite = s.readOnce, s.writeAll
	return s, nil
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.ahead) > 0 || len(p) == 0 {
		n := copy(p, s.ahead)
		s.ahead = s.ahead[n:]
		return n, nil
	}
	s.reading = transfer{buffer: p}
	err := s.raw.Read(s.tryRead)
	s.reading.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case s.reading.err != nil:
		return 0, os.NewSyscallError("read", s.reading.err)
	case s.reading.done == 0:
		return 0, io.EOF
	}
	return s.reading.done, nil
}

func (s *socket) readOnce(fd uintptr) bool {
	t := &s.reading
	t.done, t.err = readNow(fd, t.buffer)
	return !errors.Is(t.err, syscall.EAGAIN)
}

func (s *socket) Write(p []byte) (int, error) {
	s.writing = transfer{buffer: p}
	err := s.raw.Write(s.tryWrite)
	s.writing.buffer = nil
	if s.writing.timed {
		_ = s.SetWriteDeadline(time.Time{}) // fails only on a closed socket
	}
	if err == nil {
		err = os.NewSyscallError("write", s.writing.err)
	}
	return s.writing.done, err
}

func (s *socket) writeAll(fd uintptr) bool {
	t := &s.writing
	for t.done < len(t.buffer) {
		n, err := writeNow(fd, t.buffer[t.done:])
		if errors.Is(err, syscall.EAGAIN) {
			s.waited = true
			if s.stall > 0 {
				t.timed = s.SetWriteDeadline(time.Now().Add(s.stall)) == nil
			}
			return false
		}
		t.err = err
		if err != nil {
			break
		}
		t.done += n
	}
	return true
}

// writeWithoutWaiting writes as much as the buffers take.
func (s *socket) writeWithoutWaiting(p []byte) (int, error) {
	s.writing = transfer{buffer: p}
	err := s.raw.Control(func(fd uintptr) { s.writeAll(fd) })
	s.writing.buffer = nil
	return s.writing.done, cmp.Or(err, os.NewSyscallError("write", s.writing.err))
}

// peerGone reports, without waiting, whether the peer has closed. What the peer sent meanwhile is
// kept for Read: a peek could not see past a pipelined request or TLS's goodbye. No Read may be under way.
func (s *socket) peerGone() (gone bool) {
	err := s.raw.Control(func(fd uintptr) {
		var buffer [512]byte
		for len(s.ahead) < maxHead {
			n, err := readNow(fd, buffer[:])
			if n <= 0 {
				gone = !errors.Is(err, syscall.EAGAIN)
				return
			}
			s.ahead = append(s.ahead, buffer[:n]...)
		}
	})
	return gone || err != nil
}

// wasReset reports whether the peer's system refused bytes written to it, which it does when
// nobody is left to read them.
func (s *socket) wasReset() (reset bool) {
	_ = s.raw.Control(func(fd uintptr) { // a closed socket was not reset
		pending, err := syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_ERROR)
		reset = err == nil && pending != 0
	})
	return reset
}
