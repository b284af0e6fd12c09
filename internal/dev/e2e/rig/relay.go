package rig

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// A Relay stands in front of an engine and slows its replies as the test says. A busy machine
// can only add to such a delay.
type Relay struct {
	Port int
	URL  string

	brake atomic.Pointer[Brake]
}

// A Brake acts on the reply to each POST. The zero value passes it on as it comes.
type Brake struct {
	Gate func(event string) // is called before each event, which waits for it to return
	Gap  time.Duration      // the least time before each event
}

// InFrontOf starts a relay to an engine.
func InFrontOf(t testing.TB, engine *Process) *Relay {
	t.Helper()
	port := FreePort(t)
	listener, err := net.Listen("tcp", Address(port))
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Port: port, URL: URL(port)}
	r.Set(Brake{})
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: Address(engine.Port)})
	forward.Transport = &http.Transport{DisableKeepAlives: true} // llama.cpp closes a kept one without notice
	forward.ModifyResponse = r.slow
	forward.ErrorLog = log.New(io.Discard, "", 0) // a failure shows in the proxy's record
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		// Otherwise the reply's first byte closes the request's body, which can cut the reply.
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always can
		forward.ServeHTTP(w, request)
	})}
	go func() { _ = server.Serve(listener) }() // it fails only by being closed
	t.Cleanup(func() { server.Close() })
	return r
}

// Set applies to the replies that begin from now on.
func (r *Relay) Set(brake Brake) { r.brake.Store(&brake) }

// Upstream gives the proxy the relay as an engine of that name.
func (r *Relay) Upstream(name string) Option { return Args("--upstream", name+"="+r.URL) }

func (r *Relay) slow(response *http.Response) error {
	if response.Request.Method != http.MethodPost {
		return nil
	}
	response.Body = &pacedBody{Closer: response.Body, lines: bufio.NewReader(response.Body), Brake: *r.brake.Load()}
	return nil
}

// A pacedBody gives one line at a time, and waits before each that is not blank.
type pacedBody struct {
	io.Closer
	Brake
	lines *bufio.Reader
	rest  []byte // of the present line
}

func (b *pacedBody) Read(to []byte) (int, error) {
	if len(b.rest) == 0 {
		line, err := b.lines.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		if len(bytes.TrimSpace(line)) > 0 {
			if b.Gate != nil {
				b.Gate(string(line))
			}
			time.Sleep(b.Gap)
		}
		b.rest = line
	}
	n := copy(to, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}
