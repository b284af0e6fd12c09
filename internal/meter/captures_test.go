package meter

import (
	"bytes"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/captures"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// The captures have no arrival times, so each is fed whole at 2000 ms. Rates must then be the
// engine's own, over N-1 intervals: "s" marks the server's clock and "~" an estimate.
var captured = map[string]string{
	"llamacpp/chat-cache-hit":                  "ok why=length in=216 cached=215 out=5 ttft=2000 decode=130.9s rate=163.7 prefill=127.6s burst",
	"llamacpp/chat-cache-miss":                 "ok why=length in=216 cached=0 out=5 ttft=2000 decode=123.3s rate=154.1 prefill=246.9s burst",
	"llamacpp/chat-cache-off":                  "ok why=length in=216 cached=0 out=5 ttft=2000 decode=92.16s rate=115.2 prefill=261.7s burst",
	"llamacpp/chat-stream-progress":            "ok why=length in=26 cached=8 out=5 ttft=2000 decode=130.9s rate=163.6 prefill=115.3s burst",
	"llamacpp/chat-stream-reasoning":           "ok why=length in=30 cached=0 out=5 ttft=2000 answer=none decode=112.7s rate=140.9 prefill=143.3s burst",
	"llamacpp/chat-stream-tool":                "ok why=length in=230 cached=0 out=120 ttft=2000 decode=72.13s rate=72.74 prefill=690.6s burst",
	"llamacpp/chat-stream-usage":               "ok why=length in=28 cached=7 out=5 ttft=2000 decode=131.8s rate=164.8 prefill=129.4s burst",
	"llamacpp/chat-stream":                     "ok why=length in=26 cached=0 out=5 ttft=2000 decode=117.5s rate=146.8 prefill=140.8s burst",
	"llamacpp/chat-unknown-model":              "ok why=length in=22 cached=7 out=5 decode=127.2s rate=159 prefill=144.6s",
	"llamacpp/chat":                            "ok why=length in=26 cached=8 out=5 decode=114.2s rate=142.7 prefill=137.1s",
	"llamacpp/completion-stream":               "ok why=limit in=6 cached=5 out=5 ttft=2000 decode=130.5s rate=163.2 prefill=124.8s burst",
	"llamacpp/completion":                      "ok why=limit in=6 cached=4 out=5 decode=126.2s rate=157.7 prefill=125.7s",
	"llamacpp/completions-stream-usage":        "ok why=length in=6 cached=5 out=5 ttft=2000 decode=92.47s rate=115.6 prefill=88.18s burst",
	"llamacpp/completions-stream":              "ok why=length in=6 cached=5 out=5 ttft=2000 decode=92.2s rate=115.2 prefill=86.55s burst",
	"llamacpp/completions":                     "ok why=length in=6 cached=1 out=5 decode=91.87s rate=114.8 prefill=104.3s",
	"llamacpp/error-bad-json":                  "engine_error (the request could not be parsed)",
	"llamacpp/error-context-overflow-messages": "engine_error (context size exceeded)",
	"llamacpp/error-context-overflow":          "engine_error (context size exceeded)",
	"llamacpp/error-midstream":                 "engine_error out=10~ ttft=2000 (context size exceeded)",
	"llamacpp/messages-stream-reasoning":       "ok why=max_tokens in=30 cached=29 out=5 ttft=2000 answer=none burst",
	"llamacpp/messages-stream":                 "ok why=max_tokens in=26 cached=10 out=5 ttft=2000 burst",
	"llamacpp/messages":                        "ok why=max_tokens in=25 cached=7 out=5",
	"llamacpp/responses-stream-reasoning":      "ok why=completed in=30 cached=29 out=5 ttft=2000 answer=none burst",
	"llamacpp/responses-stream":                "ok why=completed in=26 cached=25 out=5 ttft=2000 burst",
	"llamacpp/responses":                       "ok why=completed in=26 cached=25 out=5",
	"llamacpp/router-error-unknown-model":      "engine_error (model not found)",
	"llamaswap/chat-stream":                    "ok why=length in=26 cached=25 out=5 ttft=2000 decode=58.62s rate=73.27 prefill=67s burst",
	"llamaswap/chat-stream-usage":              "ok why=length in=26 cached=25 out=5 ttft=2000 decode=59.68s rate=74.6 prefill=60.09s burst",
	"llamaswap/chat-stream-loading-mlx":        "ok why=length in=33 cached=0 out=5 ttft=2000 burst",
	"llamaswap/error-start":                    "engine_error",
	"omlx/chat":                                "ok why=length in=33 cached=0 out=5",
	"omlx/chat-stream-usage":                   "ok why=length in=33 cached=0 out=40 ttft=2000 burst", // it says 466 tok/s itself, for about 160
	"omlx/messages-stream":                     "ok why=max_tokens in=33 out=5 ttft=2000 burst",
	"omlx/responses-stream":                    "ok why=completed in=33 cached=0 out=5 reasoning=0 ttft=2000 burst",
	"vllmmlx/chat-stream":                      "ok why=length in=33 out=5 ttft=2000 burst",
	"vllmmlx/messages-stream":                  "ok why=end_turn out=5 ttft=2000 burst",
	"vllmmlx/responses":                        "ok why=max_output_tokens in=33 out=6",
	"ollama/api-chat-cache-hit":                "ok why=length in=216 out=5 ttft=2000 ttft=2.908s load=2.583 decode=363.6s rate=454.6 burst",
	"ollama/api-chat-cache-miss":               "ok why=length in=216 out=5 ttft=2000 ttft=224.2s load=1.761 decode=323.1s rate=403.9 burst",
	"ollama/api-chat-cold":                     "ok why=length in=26 out=5 ttft=2000 ttft=36.49s load=307.2 decode=284.3s rate=355.4 burst",
	"ollama/api-chat-stream-reasoning":         "ok why=length in=22 out=5 ttft=2000 ttft=3.598s answer=none load=4.205 decode=357.8s rate=447.2 burst",
	"ollama/api-chat-stream-tool":              "ok why=stop in=197 out=53 ttft=2000 ttft=210.3s load=287.6 decode=338.5s rate=345 burst",
	"ollama/api-chat-stream":                   "ok why=length in=28 out=5 ttft=2000 ttft=24.04s load=1.712 decode=403.2s rate=504 burst",
	"ollama/api-chat":                          "ok why=length in=25 out=5 ttft=18.98s load=1.761 decode=394.2s rate=492.8",
	"ollama/api-generate-stream":               "ok why=length in=26 out=5 ttft=2000 ttft=20.23s load=1.879 decode=413.7s rate=517.2 burst",
	"ollama/api-generate":                      "ok why=length in=26 out=5 ttft=20.83s load=2.983 decode=428.8s rate=536",
	"ollama/chat-cache-hit":                    "ok why=length in=216 out=5 ttft=2000 burst",
	"ollama/chat-cache-miss":                   "ok why=length in=216 out=5 ttft=2000 burst",
	"ollama/chat-context-truncated":            "ok why=length in=4096 out=5 ttft=2000 burst",
	"ollama/chat-stream-reasoning":             "ok why=length in=22 out=5 ttft=2000 answer=none burst",
	"ollama/chat-stream-tool":                  "ok why=tool_calls in=197 out=53 ttft=2000 burst",
	"ollama/chat-stream-usage":                 "ok why=length in=28 out=5 ttft=2000 burst",
	"ollama/chat-stream":                       "ok why=length out=6~ ttft=2000 burst",
	"ollama/chat":                              "ok why=length in=26 out=5",
	"ollama/completions-stream-usage":          "ok why=length in=25 out=5 ttft=2000 burst",
	"ollama/completions-stream":                "ok why=length out=6~ ttft=2000 burst",
	"ollama/completions":                       "ok why=length in=25 out=5",
	"ollama/error-bad-json-native":             "engine_error (unexpected end of input)",
	"ollama/error-bad-json":                    "engine_error (unexpected end of input)",
	"ollama/error-context-overflow":            "engine_error (context size exceeded)",
	"ollama/error-midstream-messages":          "truncated out=3~ ttft=2000",
	"ollama/error-midstream-native":            "engine_error out=6~ ttft=2000 (the model's runner failed)",
	"ollama/error-midstream-responses":         "truncated out=1~ ttft=2000",
	"ollama/error-midstream":                   "truncated out=6~ ttft=2000",
	"ollama/error-repeat-abort":                "truncated out=7~ ttft=2000",
	"ollama/error-unknown-model-messages":      "engine_error (model not found)",
	"ollama/error-unknown-model-native":        "engine_error (model not found)",
	"ollama/error-unknown-model":               "engine_error (model not found)",
	"ollama/load":                              "ok why=load",
	"ollama/messages-stream-reasoning":         "ok why=max_tokens in=22 out=5 ttft=2000 answer=none burst",
	"ollama/messages-stream":                   "ok why=max_tokens in=26 out=5 ttft=2000 burst",
	"ollama/messages":                          "ok why=max_tokens in=25 out=5",
	"ollama/responses-stream-reasoning":        "ok why=completed in=22 out=5 ttft=2000 answer=none burst",
	"ollama/responses-stream":                  "ok why=completed in=26 out=5 ttft=2000 burst",
	"ollama/responses":                         "ok why=completed in=26 out=5",
	"ollama/unload":                            "ok why=unload",
}

func replyOf(c captures.Capture) reply {
	kinds := map[string]engine.Kind{"llamacpp": engine.LlamaCpp, "ollama": engine.Ollama, "vllmmlx": engine.VLLMMLX, "llamaswap": engine.LlamaSwap}
	traits := kinds[path.Dir(c.Name)].Traits()
	return reply{
		path: c.Path, status: c.Status, whole: !dialect.ReadRequest(dialect.ForPath(c.Path), c.Request).Stream,
		quirks:   Quirks{FillerZeros: traits.FillerZeros, CountsAtStart: traits.CountsAtStart, LoadingAsReasoning: traits.LoadingAsReasoning},
		arrivals: []arrival{{2000, string(c.Body)}},
	}
}

func generating(tb testing.TB) (all []captures.Capture) {
	for _, c := range captures.All(tb) {
		if c.Method == http.MethodPost && dialect.ForPath(c.Path) != nil {
			all = append(all, c)
		}
	}
	return all
}

func TestCaptures(t *testing.T) {
	for _, c := range generating(t) {
		t.Run(c.Name, func(t *testing.T) {
			r := replyOf(c)
			whole := r.check(t, captured[c.Name])
			if whole.Outcome == record.OK && !strings.HasPrefix(whole.Model, "tiny") && whole.Model != "default_model" {
				t.Errorf("the model is %q", whole.Model)
			}
			want := describe(whole)
			for at := range c.Body {
				r.arrivals = []arrival{{2000, string(c.Body[:at])}, {2000, string(c.Body[at:])}}
				if got := describe(r.measure(1 << 30)); got != want {
					t.Fatalf("split at byte %d: %s", at, got)
				}
			}
		})
	}
}

var paths = []string{chat, "/v1/responses", "/v1/messages", "/api/chat", "/completion", "/api/v1/chat", "/v1/embeddings"}

func FuzzDialects(f *testing.F) {
	for _, c := range generating(f) {
		for i, path := range paths {
			if path == c.Path {
				f.Add(c.Body, uint8(i), uint8(7))
			}
		}
	}
	f.Fuzz(func(t *testing.T, body []byte, path, size uint8) {
		half := len(body) / 2
		r := reply{path: paths[int(path)%len(paths)], arrivals: []arrival{{10, string(body[:half])}, {20, string(body[half:])}}}
		whole := r.measure(1 << 30)
		if diff := cmp.Diff(whole, r.measure(int(size)+1)); diff != "" {
			t.Fatal(diff)
		}
		if text := describe(whole); strings.Contains(text, "unreadable") || strings.Contains(text, "=+Inf") || strings.Contains(text, "=NaN") {
			t.Fatal(text)
		}
	})
}

// tokenEvents holds one real token event of each dialect.
func tokenEvents(tb testing.TB, each func(name string, m *Meter, event []byte)) {
	for _, name := range []string{
		"llamacpp/chat-stream", "ollama/completions-stream-usage", "ollama/responses-stream", "ollama/messages-stream",
		"ollama/api-chat-stream", "llamacpp/completion-stream",
	} {
		c := captures.Load(tb, name)
		for line := range bytes.Lines(c.Body) {
			m := new(Meter)
			m.Reset(dialect.ForPath(c.Path), Quirks{})
			m.Feed(line, 0)
			if m.outputs == 1 {
				each(name, m, append(bytes.Clone(line), '\n'))
				break
			}
		}
	}
}

func TestATokenAllocatesNothing(t *testing.T) {
	tokenEvents(t, func(name string, m *Meter, event []byte) {
		at := time.Duration(0)
		feed := func() {
			at += time.Millisecond
			m.Feed(event, at)
		}
		for range maxGaps {
			feed()
		}
		if allocations := testing.AllocsPerRun(100, feed); allocations > 0 || m.outputs < maxGaps {
			t.Errorf("%s: %v allocations for each of %d tokens", name, allocations, m.outputs)
		}
	})
}

func BenchmarkToken(b *testing.B) {
	tokenEvents(b, func(name string, m *Meter, event []byte) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(event)))
			for b.Loop() {
				m.Feed(event, time.Second)
			}
		})
	})
}
