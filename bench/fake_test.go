package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/store"
	"asiai-proxy/probes"
)

// A fakeEngine is an Ollama or a plain OpenAI-style server. Each word of a prompt is one token.
// As Ollama it reports whatever speed it is told, which keeps these tests off the clock.
type fakeEngine struct {
	name     string
	isOllama bool
	models   []string // "name" or "name quantization"
	version  string
	speed    func(request int) float64
	noUsage  bool
	context  int            // a longer prompt is cut
	stopAt   int            // tokens
	cached   string         // a prompt that it has read before
	pages    map[string]any // more answers to GET, by path
	// before may answer a request for tokens itself, and says whether it did.
	before func(w http.ResponseWriter, r *http.Request, request int) bool

	url      string
	mu       sync.Mutex
	loaded   string
	requests []seenRequest
	unloads  []time.Time
}

type seenRequest struct {
	at                time.Time
	path, prompt, key string
	raw               string
	Model             string
	Prompt            string
	Messages          []struct{ Content any }
	Temperature       *float64
	MaxTokens         int  `json:"max_tokens"`
	KeepAlive         *int `json:"keep_alive"`
	Options           struct {
		Temperature *float64
		NumPredict  int `json:"num_predict"`
		NumCtx      int `json:"num_ctx"`
	}
}

func ollama(name string, speed float64) *fakeEngine {
	return &fakeEngine{name: name, isOllama: true, models: []string{"m:1b Q4_0"}, version: "0.24.0", speed: func(int) float64 { return speed }}
}

func plain(name string) *fakeEngine { return &fakeEngine{name: name, models: []string{"m-1b"}} }

func (f *fakeEngine) seen() []seenRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

func (f *fakeEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		f.generate(w, r)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	all, running := []object{}, []object{}
	for _, model := range f.models {
		name, quantization, _ := strings.Cut(model, " ")
		entry := object{"id": name, "name": name, "size_vram": 1 << 30, "details": object{"format": "gguf", "quantization_level": quantization}}
		if all = append(all, entry); name == f.loaded {
			running = append(running, entry)
		}
	}
	answers := map[string]any{"/v1/models": object{"object": "list", "data": all}}
	if f.isOllama {
		answers["/api/tags"], answers["/api/ps"], answers["/api/version"] = object{"models": all}, object{"models": running}, object{"version": f.version}
	}
	maps.Copy(answers, f.pages)
	switch answer := answers[r.URL.Path]; {
	case answer != nil:
		_ = json.NewEncoder(w).Encode(answer)
	case f.isOllama && r.URL.Path == "/":
		fmt.Fprint(w, "Ollama is running")
	default:
		http.NotFound(w, r)
	}
}

func (f *fakeEngine) generate(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	q := seenRequest{at: time.Now(), path: r.URL.Path, raw: string(body), key: r.Header.Get("Authorization")}
	_ = json.Unmarshal(body, &q)
	q.prompt = q.Prompt
	for _, m := range q.Messages {
		q.prompt += fmt.Sprintln(m.Content)
	}
	f.mu.Lock()
	if q.KeepAlive != nil {
		f.loaded, f.unloads = "", append(f.unloads, q.at)
		f.mu.Unlock()
		return
	}
	number := len(f.requests)
	f.loaded, f.requests = q.Model, append(f.requests, q)
	f.mu.Unlock()
	if f.before != nil && f.before(w, r, number) {
		return
	}
	promptTokens, tokens, reason := len(strings.Fields(q.prompt)), q.MaxTokens+q.Options.NumPredict, "length"
	if f.context > 0 {
		promptTokens = min(promptTokens, f.context)
	}
	if f.stopAt > 0 && f.stopAt < tokens {
		tokens, reason = f.stopAt, "stop"
	}
	if strings.HasPrefix(q.path, "/api/") {
		w.Header().Set("Content-Type", "application/x-ndjson")
		time.Sleep(2 * probetest.Interval) // long enough to have watts
		fmt.Fprint(w, strings.Repeat(`{"response":" word","done":false}`+"\n", tokens))
		fmt.Fprintf(w, `{"done":true,"done_reason":%q,"load_duration":1500000000,"prompt_eval_count":%d,"prompt_eval_duration":20000000,"eval_count":%d,"eval_duration":%.0f}`+"\n",
			reason, promptTokens, tokens, float64(tokens)/f.speed(number)*1e9)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for range tokens {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":" word"}}]}`+"\n\n")
		w.(http.Flusher).Flush()
		time.Sleep(8 * time.Millisecond)
	}
	fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":%q}]}`+"\n\n", reason)
	if !f.noUsage {
		usage := object{"prompt_tokens": promptTokens, "completion_tokens": tokens}
		if q.prompt == f.cached {
			usage["prompt_tokens_details"] = object{"cached_tokens": promptTokens - 1}
		}
		event, _ := json.Marshal(object{"choices": []object{}, "usage": usage})
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// A lab is a machine with known readings and one database.
type lab struct {
	*testing.T
	machine *probetest.Fake
	options stack.Options
	said    strings.Builder
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	l := &lab{T: t, machine: probetest.NewFake()}
	l.options = stack.Options{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler), Sensors: l.machine.Config()}
	l.options.Sensors.Patience = probes.FullPatience
	return l
}

// plan returns a short plan with the default runs.
func (l *lab) plan(prompts ...string) *Plan {
	chosen, err := ChoosePrompts(prompts, report.Terminal{})
	l.succeed(err)
	return &Plan{Prompts: chosen, Options: Options{Runs: DefaultRuns, MaxTokens: 12, Timeout: time.Minute, Progress: report.Terminal{Writer: &l.said}}}
}

func (l *lab) open(engines ...*fakeEngine) *stack.Stack {
	options := l.options
	for _, f := range engines {
		if f.url == "" {
			server := httptest.NewServer(f)
			l.Cleanup(server.Close)
			f.url = server.URL
		}
		upstream, err := engine.ParseUpstream(f.name + "=" + f.url)
		l.succeed(err)
		options.Engines.Upstreams = append(options.Engines.Upstreams, upstream)
	}
	s, err := stack.Open(options)
	l.succeed(err)
	return s
}

func (l *lab) try(ctx context.Context, plan *Plan, engines ...*fakeEngine) (*Report, error) {
	l.succeed(plan.Check())
	s := l.open(engines...)
	defer s.Close(ctx)
	return Execute(ctx, s, plan)
}

func (l *lab) run(plan *Plan, engines ...*fakeEngine) *Report {
	l.Helper()
	r, err := l.try(l.Context(), plan, engines...)
	l.succeed(err)
	return r
}

func (l *lab) db() *store.Store {
	db := l.options.NewStore()
	l.Cleanup(func() { db.Close() })
	return db
}

func (l *lab) succeed(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// warned requires a warning with the code, which says each of said.
func warned(t testing.TB, warnings []Warning, code string, said ...string) {
	t.Helper()
	at := slices.IndexFunc(warnings, func(w Warning) bool { return w.Code == code })
	if at < 0 {
		t.Fatalf("no warning %s in %v", code, warnings)
	}
	says(t, warnings[at].Message, said...)
}

func says(t testing.TB, text string, said ...string) {
	t.Helper()
	for _, want := range said {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// near allows the share tolerance either way.
func near(t testing.TB, what string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is absent, want %v", what, want)
	} else if !(max(*got-want, want-*got) <= tolerance*max(want, -want)) {
		t.Errorf("%s = %v, want %v", what, *got, want)
	}
}
