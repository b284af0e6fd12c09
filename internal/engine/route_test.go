package engine

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"asiai-proxy/internal/dev/captures"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/dialect"
)

func listing(model string) routes { return routes{"/v1/models": `{"data":[{"id":"` + model + `"}]}`} }

// A switchable server answers as it was last told to. With nothing, it accepts and stays silent, like a stopped process.
type switchable struct {
	handler atomic.Pointer[http.Handler]
	waiting atomic.Int32 // requests that it is silent to
}

func serving(handler http.Handler) *switchable {
	s := new(switchable)
	s.become(handler)
	return s
}

func (s *switchable) become(handler http.Handler) { s.handler.Store(&handler) }

func (s *switchable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.waiting.Add(1)
	for *s.handler.Load() == nil && r.Context().Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	s.waiting.Add(-1)
	if handler := *s.handler.Load(); handler != nil {
		handler.ServeHTTP(w, r)
	}
}

var hangingUp = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })

func wantRoute(t *testing.T, r *Registry, path, model, want string) {
	t.Helper()
	got := "none"
	if e, none := r.Route(dialect.FamilyOf(path), model); none == nil {
		got = e.Name()
	}
	if got != want {
		t.Errorf("%s for %q goes to %s, want %s", path, model, got, want)
	}
}

const chat = "/v1/chat/completions"

func TestNamesAndPathsThatNoListShows(t *testing.T) {
	engines := []http.Handler{
		captures.Ollama(t),
		routes{"/api/v1/models": `{"models":[{"key":"g/m","variants":["g/m@q8_0"]}]}`},
		http10(routes{"/v1/models": `{"data":[{"id":"org/M"}]}`, "/health": `{"status":"ok"}`}),
		routes{"/v1/models": `{"data":[{"id":"file","owned_by":"llamacpp"}]}`},
	}
	r := detect(t, new(bytes.Buffer), engines...)
	for model, want := range map[string]string{
		"big:cloud": "ollama", "big:120b-CLOUD": "ollama", "tiny:local": "ollama", "registry.ollama.ai/library/tiny:latest": "ollama",
		"g/m@q8_0": "lmstudio", "default_model": "mlx-lm", "cloud": "none", "big-cloud": "none", "big:local": "none",
	} {
		wantRoute(t, r, chat, model, want)
	}
	wantRoute(t, r, "/health", "", "mlx-lm")
	wantRoute(t, r, "/lmstudio-greeting", "", "lmstudio")
	wantRoute(t, r, chat, "", "lmstudio") // Ollama could only refuse
	wantRoute(t, r, "/tokenize", "file", "llama.cpp")
	wantRoute(t, r, "/v1/messages", "org/M", "mlx-lm") // which refuses, where llama.cpp would answer with its own model

	r = detect(t, new(bytes.Buffer), append(engines, routes{"/v1/models": `{"data":[
		{"id":"m","owned_by":"llama-swap","meta":{"llamaswap":{"type":"model","aliases":["gpt-4"]}}},
		{"id":"far/big","meta":{"llamaswap":{"type":"peer","peerID":"far"}}}]}`})...)
	for _, model := range []string{"gpt-4", "big", "unlisted"} {
		wantRoute(t, r, chat, model, "llama-swap")
	}
	wantRoute(t, r, chat, "big:cloud", "ollama")
	wantRoute(t, r, "/upstream/m"+chat, "", "llama-swap")
	ollama, swap := r.Engines()[0].State(), r.Engines()[4].State()
	got := fmt.Sprint(ollama.RunsElsewhere("big:cloud"), ollama.RunsElsewhere("tiny"), swap.RunsElsewhere("big"), swap.RunsElsewhere("gpt-4"))
	if got != "true false true false" {
		t.Errorf("run elsewhere: %s", got)
	}
}

func TestAnEngineThatListsNothingComesBeforeLlamaSwapsUnlistedModels(t *testing.T) {
	r := detect(t, new(bytes.Buffer), routes{"/v1/models": `{"data":[{"id":"m","owned_by":"llama-swap"}]}`}, routes{"/v1/models": `{"data":[]}`})
	wantRoute(t, r, chat, "unknown", "openai")
}

func TestAnotherProgramIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	app := serving(routes{"*": "<html>"})
	r := detect(t, new(bytes.Buffer), captures.LlamaCpp(t), app)
	app.become(nil)
	time.Sleep(recently)
	r.Glance()
	wantRoute(t, r, chat, "made-up", "llama.cpp")
	if problem := r.all()[2].State().Problem; problem != noEngine {
		t.Errorf("its look was waited for, and found: %s", problem)
	}
}

func TestAnEngineThatHasJustStartedGetsTheNextRequest(t *testing.T) {
	t.Parallel()
	late := serving(hangingUp)
	r := detect(t, new(bytes.Buffer), late)
	wantRoute(t, r, chat, "new", "none")
	late.become(listing("new"))
	wantRoute(t, r, chat, "new", "openai")

	late.become(hangingUp)
	r = detect(t, new(bytes.Buffer), captures.Ollama(t), late)
	wantRoute(t, r, chat, "new", "ollama")
	late.become(listing("new"))
	time.Sleep(recently)
	wantRoute(t, r, chat, "new", "openai")
}

func TestAStoppedEngineIsPassedOverUntilItGoesOn(t *testing.T) {
	t.Parallel()
	stopped := serving(captures.Ollama(t))
	r := detect(t, new(bytes.Buffer), stopped, listing("tiny"))
	ollama := r.Engines()[0]
	stopped.become(nil)
	time.Sleep(trustTime)
	wantRoute(t, r, chat, "tiny", "openai")
	if state := ollama.State(); state.Up || state.Problem != timedOut {
		t.Errorf("its state is %+v", state)
	}
	wantRoute(t, r, "/api/chat", "tiny", "ollama") // no other has the path
	stopped.become(captures.Ollama(t))
	want.Eventually(t, "up again", func() bool { return isUp(ollama) })
	wantRoute(t, r, chat, "tiny", "ollama")
}

func TestSilenceMeansDownOnlyForAnIdleEngine(t *testing.T) {
	t.Parallel()
	idle, busy := serving(listing("a")), serving(listing("b"))
	r := detect(t, new(bytes.Buffer), idle, busy)
	r.Engines()[1].Occupy()
	idle.become(nil)
	busy.become(nil)
	r.Refresh(t.Context())
	if got := fmt.Sprint(isUp(r.Engines()[0]), isUp(r.Engines()[1])); got != "false true" {
		t.Errorf("up: %s", got)
	}
	asked := busy.waiting.Load()
	if r.Engines()[1].Responds() || !r.Engines()[1].ignoredPing.Load() || r.Engines()[1].Responds() || busy.waiting.Load() > asked+1 {
		t.Error("the busy one is taken to respond, or asked each time")
	}
}

func TestNobodyWaitsForAServerThatHangs(t *testing.T) {
	t.Parallel()
	app := serving(nil)
	r := detect(t, new(bytes.Buffer), captures.Ollama(t), listing("a"), app)
	first := r.all()[4].latest.Load()
	r.Glance()
	wantRoute(t, r, chat, "unknown", "none")
	if r.all()[4].latest.Load() != first || first.ended.Load() || app.waiting.Load() != 1 {
		t.Errorf("its first look has ended, or is one of %d", app.waiting.Load())
	}
}

func TestAnEngineWithASlowListIsFoundAndStaysUp(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	r := detect(t, &log, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/v1/models" {
			time.Sleep(silenceTime + silenceTime/6)
		}
		listing("slow").ServeHTTP(w, req)
	}))
	wantRoute(t, r, chat, "slow", "openai")
	r.Refresh(t.Context())
	if strings.Contains(log.String(), "No answer") {
		t.Error(&log)
	}
}

func TestEitherLoopbackAddressIsLookedAt(t *testing.T) {
	for _, test := range []struct {
		v4, v6 http.Handler
		want   string
	}{
		{hangingUp, listing("a"), "::1"},
		{routes{"*": "<html>"}, listing("a"), "::1"},
		{listing("a"), listing("a"), "127.0.0.1"},
	} {
		v4 := httptest.NewServer(test.v4)
		defer v4.Close()
		port := v4.Listener.Addr().(*net.TCPAddr).Port
		listener, err := net.Listen("tcp", fmt.Sprint("[::1]:", port))
		if err != nil {
			t.Skip("no IPv6 here: ", err)
		}
		v6 := &httptest.Server{Listener: listener, Config: &http.Server{Handler: test.v6}}
		v6.Start()
		defer v6.Close()
		r, _ := NewRegistry(Options{DetectPorts: []int{port}, Log: slog.New(slog.DiscardHandler)})
		defer r.Close()
		r.Refresh(t.Context())
		if found := r.Engines(); len(found) != 1 || found[0].URL.Hostname() != test.want || found[0].Name() != "openai" {
			t.Errorf("found %v, want one at %s", found, test.want)
		}
	}
}

func TestAnEngineBehindATunnelIsNotLocal(t *testing.T) {
	o := Options{Log: slog.New(slog.DiscardHandler)}
	for range 2 {
		server := httptest.NewServer(listing("a"))
		defer server.Close()
		o.DetectPorts = append(o.DetectPorts, server.Listener.Addr().(*net.TCPAddr).Port)
	}
	var canTell atomic.Bool
	o.Tunneled = func(address string) (bool, error) {
		if !canTell.Load() {
			return false, errors.New("the sockets could not be listed")
		}
		return address == fmt.Sprint("127.0.0.1:", o.DetectPorts[0]), nil
	}
	r, _ := NewRegistry(o)
	defer r.Close()
	r.Refresh(t.Context())
	canTell.Store(true)
	for range 2 {
		r.Refresh(t.Context())
		if got := fmt.Sprint(r.Engines()[0].Local(), r.Engines()[1].Local()); got != "false true" {
			t.Errorf("local: %s", got)
		}
	}
}

func TestAProxyStandsForItsEngines(t *testing.T) {
	open, locked := httptest.NewServer(captures.Ollama(t)), httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer open.Close()
	defer locked.Close()
	proxy := httptest.NewServer(routes{"/_asiai/health": fmt.Sprintf(`{"dropped_records":{},"engines":[
		{"name":"open","url":%q},{"name":"locked","url":%q},{"name":"far","url":"http://far.invalid"}]}`, open.URL, locked.URL)})
	defer proxy.Close()
	for _, named := range [][]string{{proxy.URL}, {open.URL, proxy.URL}} {
		o := Options{Log: slog.New(slog.DiscardHandler)}
		for _, spec := range named {
			upstream, _ := ParseUpstream(spec)
			o.Upstreams = append(o.Upstreams, upstream)
		}
		r, _ := NewRegistry(o)
		r.SeeThroughProxies(t.Context())
		var got []string
		for _, e := range r.Engines() {
			got = append(got, fmt.Sprint(e.URL, " ", e.Local()))
		}
		if want := fmt.Sprintf("[%s true %s/_asiai/to/locked true %[2]s/_asiai/to/far false]", open.URL, proxy.URL); fmt.Sprint(got) != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}
