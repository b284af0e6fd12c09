package fakeengine

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
)

// An Engine takes each word of a prompt for one token. On Ollama's own API it reports whatever speed it
// is told, which keeps tests off the clock. Set its fields before Start.
type Engine struct {
	Name     string
	Version  string // of Ollama; empty for a plain server
	Models   []Model
	Pages    Pages // more answers to GET
	Speed    func(request int) float64
	Interval time.Duration // between the tokens of an OpenAI-style stream
	NoUsage  bool
	Context  int    // a longer prompt is cut
	StopAt   int    // tokens
	Cached   string // a prompt that it has read before
	// Before may answer a request for tokens itself, and says whether it did.
	Before func(w http.ResponseWriter, r *http.Request, request int) bool
	URL    string

	mu       sync.Mutex
	requests []Request
	unloads  []time.Time
}

// A Request is one for tokens, as the engine saw it.
type Request struct {
	At             time.Time
	Path, Key, Raw string
	Model          string
	Prompt         string // with the messages, a line each
	Messages       []struct{ Content any }
	Temperature    *float64
	MaxTokens      int  `json:"max_tokens"`
	KeepAlive      *int `json:"keep_alive"`
	Options        struct {
		Temperature *float64
		NumPredict  int `json:"num_predict"`
		NumCtx      int `json:"num_ctx"`
	}
}

const (
	usualInterval   = 4 * time.Millisecond  // slower than what the meter takes for a burst
	nativeReplyTime = 40 * time.Millisecond // long enough for a fake sensor to give watts
)

// Ollama returns one with the model m:1b, which reports this speed.
func Ollama(name string, speed float64) *Engine {
	return &Engine{
		Name: name, Version: "0.24.0", Models: []Model{{Name: "m:1b", Quantization: "Q4_0", VRAMBytes: 1 << 30}},
		Speed: func(int) float64 { return speed }, Interval: usualInterval,
	}
}

// Plain returns an OpenAI-style server with the model m-1b.
func Plain(name string) *Engine {
	return &Engine{Name: name, Models: []Model{{Name: "m-1b"}}, Interval: usualInterval}
}

// Start serves until the test ends, unless the engine has a URL already, and returns NAME=URL.
func (e *Engine) Start(t testing.TB) string {
	if e.URL == "" {
		server := httptest.NewServer(e)
		t.Cleanup(server.Close)
		e.URL = server.URL
	}
	return e.Name + "=" + e.URL
}

// Seen returns the requests for tokens so far.
func (e *Engine) Seen() []Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.requests)
}

// Unloads returns when it was told to unload.
func (e *Engine) Unloads() []time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.unloads)
}

func (e *Engine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		e.pages().ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body) // a cut body is an empty request
	q := Request{At: time.Now(), Path: r.URL.Path, Raw: string(body), Key: r.Header.Get("Authorization")}
	_ = json.Unmarshal(body, &q)
	for _, m := range q.Messages {
		q.Prompt += fmt.Sprintln(m.Content)
	}
	number := e.take(q)
	if q.KeepAlive == nil && (e.Before == nil || !e.Before(w, r, number)) {
		e.generate(w, q, number)
	}
}

func (e *Engine) pages() Pages {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Version == "" {
		return lo.Assign(PlainPages(e.Models...), e.Pages)
	}
	return lo.Assign(OllamaPages(e.Version, e.Models...), e.Pages)
}

// take notes a request, and holds its model alone. Any keep_alive is taken for an unload.
func (e *Engine) take(q Request) (number int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, m := range e.Models {
		e.Models[i].Loaded = m.Name == q.Model && q.KeepAlive == nil
	}
	if q.KeepAlive != nil {
		e.unloads = append(e.unloads, q.At)
		return -1
	}
	e.requests = append(e.requests, q)
	return len(e.requests) - 1
}

func (e *Engine) generate(w http.ResponseWriter, q Request, number int) {
	promptTokens, tokens, reason := len(strings.Fields(q.Prompt)), q.MaxTokens+q.Options.NumPredict, "length"
	if e.Context > 0 {
		promptTokens = min(promptTokens, e.Context)
	}
	if e.StopAt > 0 && e.StopAt < tokens {
		tokens, reason = e.StopAt, "stop"
	}
	if strings.HasPrefix(q.Path, "/api/") {
		w.Header().Set("Content-Type", "application/x-ndjson")
		time.Sleep(nativeReplyTime)
		fmt.Fprint(w, strings.Repeat(`{"response":" word","done":false}`+"\n", tokens))
		fmt.Fprintf(w, `{"done":true,"done_reason":%q,"load_duration":1500000000,"prompt_eval_count":%d,"prompt_eval_duration":20000000,"eval_count":%d,"eval_duration":%.0f}`+"\n",
			reason, promptTokens, tokens, float64(tokens)/e.Speed(number)*1e9)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for range tokens {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":" word"}}]}`+"\n\n")
		w.(http.Flusher).Flush()
		time.Sleep(e.Interval)
	}
	fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":%q}]}`+"\n\n", reason)
	if !e.NoUsage {
		usage := object{"prompt_tokens": promptTokens, "completion_tokens": tokens}
		if q.Prompt == e.Cached {
			usage["prompt_tokens_details"] = object{"cached_tokens": promptTokens - 1}
		}
		event, _ := json.Marshal(object{"choices": []object{}, "usage": usage})
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
