package proxy_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/proxy"
)

// patience bounds every wait, so that a fault fails a test instead of hanging it. Nothing should come near it.
const patience = 20 * time.Second

const (
	chatPath = "/v1/chat/completions"
	streamed = `{"stream":true,"max_tokens":5}`
	word     = `data: {"choices":[{"delta":{"content":"word"}}]}` + "\n\n"
	stop     = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
)

// A rig is a proxy on a loopback port, and the records that it makes.
type rig struct {
	*testing.T
	address, url string
	server       *proxy.Server
	registry     *engine.Registry
	client       *http.Client
	began        chan struct{}
	records      chan *record.Record
}

type setup struct {
	proxy.Config
	engine.Options
	upstreams []string
	listener  net.Listener
	wrap      func(proxy.Observer) proxy.Observer
}

func start(t *testing.T, upstreams ...string) *rig { return startWith(t, setup{upstreams: upstreams}) }

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func startWith(t *testing.T, s setup) *rig {
	t.Helper()
	for _, spec := range s.upstreams {
		s.Upstreams = append(s.Upstreams, must(engine.ParseUpstream(spec))(t))
	}
	if s.listener == nil {
		s.listener = listen(t)
	}
	s.Options.Log = slog.New(slog.DiscardHandler)
	r := &rig{
		T: t, address: s.listener.Addr().String(), url: "http://" + s.listener.Addr().String(), registry: must(engine.NewRegistry(s.Options))(t),
		client:  &http.Client{Transport: &http.Transport{DisableCompression: true, ExpectContinueTimeout: patience}, Timeout: patience},
		records: make(chan *record.Record, 1000), began: make(chan struct{}, 1000),
	}
	s.Engines, s.Observe, s.Config.Log = r.registry, r.begin, s.Options.Log
	if s.wrap != nil {
		s.Observe = s.wrap(r.begin)
	}
	r.server = proxy.New(s.Config)
	go func() { _ = r.server.Serve(s.listener) }()
	go r.registry.Watch()
	t.Cleanup(r.registry.Close)
	await(t, r.registry.Ready())
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		now, cancel := context.WithCancel(context.Background())
		cancel()
		r.server.Shutdown(now)
		if len(r.records) > 0 && !t.Failed() {
			t.Errorf("a record that the test did not expect: %+v", <-r.records)
		}
	})
	return r
}

type observation struct {
	rig *rig
	rec *record.Record
}

func (r *rig) begin(rec *record.Record, _ *engine.Engine, _ []byte) proxy.Observation {
	r.began <- struct{}{}
	return observation{r, rec}
}
func (observation) Progress(int, time.Duration) {}
func (o observation) End()                      { o.rig.records <- o.rec }

// record returns the next record, which must have this outcome.
func (r *rig) record(want record.Outcome) *record.Record {
	r.Helper()
	rec := await(r.T, r.records)
	if rec.Outcome != want {
		r.Fatalf("the outcome is %s (%s), want %s", rec.Outcome, rec.Error, want)
	}
	return rec
}

func await[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("waited in vain")
	}
	return value
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.400s, want %.400s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.600q", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
			t.Errorf("%q is in %.600q", part, text)
		}
	}
}

// An answer is a response that has been read as far as it goes.
type answer struct {
	*http.Response
	body string
	cut  error
}

func (r *rig) request(method, path, body string, header ...string) *http.Request {
	request := must(http.NewRequest(method, r.url+path, strings.NewReader(body)))(r.T)
	for i := 0; i < len(header); i += 2 {
		request.Header.Add(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	return request
}

func (r *rig) send(request *http.Request) answer {
	r.Helper()
	response, err := r.client.Do(request)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response, string(body), err}
}

func (r *rig) post(path, body string, header ...string) answer {
	r.Helper()
	return r.send(r.request(http.MethodPost, path, body, header...))
}

func (r *rig) get(path string, header ...string) answer {
	r.Helper()
	return r.send(r.request(http.MethodGet, path, "", header...))
}

// A wire is a connection for tests in which the exact bytes matter.
type wire struct {
	net.Conn
	*testing.T
	in *bufio.Reader
}

func newWire(t *testing.T, conn net.Conn) wire {
	_ = conn.SetDeadline(time.Now().Add(patience))
	t.Cleanup(func() { conn.Close() })
	return wire{conn, t, bufio.NewReader(conn)}
}

func (r *rig) dial(send string) wire {
	w := newWire(r.T, must(net.Dial("tcp", r.address))(r.T))
	w.say(send)
	return w
}

// say ignores a failure, which shows in what the other side gets.
func (w wire) say(bytes string) { _, _ = io.WriteString(w.Conn, bytes) }

// until reads up to and including end.
func (w wire) until(end string) string {
	w.Helper()
	var got []byte
	for !strings.HasSuffix(string(got), end) {
		c, err := w.in.ReadByte()
		if err != nil {
			w.Errorf("%v before %q, after %q", err, end, got)
			break
		}
		got = append(got, c)
	}
	return string(got)
}

func (w wire) rest() (string, error) {
	rest, err := io.ReadAll(w.in)
	return string(rest), err
}

func rawPost(path, body string, lines ...string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: localhost\r\n" + strings.Join(append(lines, "Content-Length: "+strconv.Itoa(len(body))), "\r\n") + "\r\n\r\n" + body
}

// mockEngine serves the proxy's own probes with identity, which may be nil, and the rest with handler.
func mockEngine(identity http.Handler, handler http.HandlerFunc) http.Handler {
	if identity == nil {
		identity = http.NotFoundHandler()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.UserAgent() == "asiai-proxy" {
			identity.ServeHTTP(w, r)
		} else {
			handler(w, r)
		}
	})
}

func serveEngine(t *testing.T, identity http.Handler, handler http.HandlerFunc) string {
	server := httptest.NewServer(mockEngine(identity, handler))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// rawEngine gives script each connection but a probe's, once a request's head has come, and closes it afterwards.
func rawEngine(t *testing.T, script func(w wire, head string)) string {
	listener := listen(t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_ = conn.SetDeadline(time.Now().Add(patience))
				w := wire{conn, t, bufio.NewReader(conn)}
				if head := w.until("\r\n\r\n"); strings.Contains(head, "User-Agent: asiai-proxy") {
					w.say("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
				} else {
					script(w, head)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// cannedEngine reads each request's body, which must end in "}", and answers with these bytes.
func cannedEngine(t *testing.T, response string) string {
	return rawEngine(t, func(w wire, head string) {
		if strings.HasPrefix(head, "POST") {
			w.until("}")
		}
		w.say(response)
	})
}

func referenceEngine(t *testing.T) *simengine.Engine {
	e := must(simengine.Start(simengine.Model{Name: "sim", Interval: time.Millisecond}))(t)
	t.Cleanup(func() { e.Close() })
	return e
}

func scripted(script simengine.Script) []string {
	header := http.Header{}
	script.Attach(header)
	for name := range header {
		return []string{name, header.Get(name)}
	}
	return nil
}

func portOf(t *testing.T, address string) int {
	return must(net.ResolveTCPAddr("tcp", must(url.Parse(address))(t).Host))(t).Port
}
