package e2e

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"asiai-proxy/internal/dev/e2e/rig"
)

// endless is more tokens than an engine makes in many times rig.Patience.
const endless = 1_000_000

// Each engine here takes one request at a time, so it answers the next only once it has dropped the endless one.
func TestClientThatLeavesFreesTheEngine(t *testing.T) {
	for name, engine := range map[string]*rig.Process{
		"llama.cpp": rig.LlamaCPP(t, rig.Tiny, rig.Args("--parallel", "1", "--context-shift")),
		"ollama":    rig.Ollama(t, []string{rig.Tiny}, rig.Env("OLLAMA_NUM_PARALLEL=1", "OLLAMA_CONTEXT_LENGTH=8192")),
	} {
		proxy := rig.Serve(t, rig.Upstream(name, engine))
		completions := openAIClient(proxy.URL).Chat.Completions
		expectFreed := func(t *testing.T) {
			t.Helper()
			expect(t, proxy.Next(t), fields{"outcome": "cancelled", "decode_tok_per_sec": nil})
			must(streamChat(engine.URL, rig.Tiny, 1))(t)
		}
		t.Run(name+"/in the middle of a stream", func(t *testing.T) {
			stream := completions.NewStreaming(t.Context(), chatParams(rig.Tiny, endless))
			for range 5 {
				if !stream.Next() {
					t.Fatalf("the stream ended early: %v", stream.Err())
				}
			}
			stream.Close()
			expectFreed(t)
		})
		t.Run(name+"/before any byte of the reply", func(t *testing.T) {
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			request := newChat(chatPath, "endless", 10)
			request.whole, request.tokens = true, endless
			var wait func() error
			engine.UntilReading(func() { wait = request.start(ctx, proxy.URL) })
			leave()
			if err := wait(); !errors.Is(err, context.Canceled) {
				t.Fatalf("the endless request ended with %v", err)
			}
			expectFreed(t)
		})
	}
}

func TestEngineThatCrashes(t *testing.T) {
	engine := rig.LlamaCPP(t, rig.Tiny)
	proxy := rig.Serve(t, rig.Upstream("doomed", engine))

	stream := openAIClient(proxy.URL).Chat.Completions.NewStreaming(t.Context(), chatParams(rig.Tiny, endless))
	defer stream.Close()
	for chunks := 1; stream.Next(); chunks++ {
		if chunks == 5 {
			engine.Kill()
		}
	}
	if stream.Err() == nil {
		t.Error("the client took the cut stream for a whole one")
	}
	expect(t, proxy.Next(t), fields{"outcome": "truncated", "status": 200, "decode_tok_per_sec": nil})

	_, err := message(t.Context(), proxy.URL, rig.Tiny)
	failure, ok := errors.AsType[*anthropic.Error](err)
	if !ok || failure.StatusCode != http.StatusBadGateway || failure.Type() != "api_error" || !strings.Contains(failure.RawJSON(), "doomed") {
		t.Errorf("got %v, want a 502 in Anthropic's shape that names the engine", err)
	}
	expect(t, proxy.Next(t), fields{"outcome": "unreachable", "engine": "doomed"})
}

// llama.cpp closes its connection after each stream without saying so, just as an agent sends its next request.
func TestRequestsBackToBack(t *testing.T) {
	proxy := rig.Serve(t, rig.Upstream("llama", rig.LlamaCPP(t, rig.Tiny)))
	for range 300 {
		must(streamChat(proxy.URL, rig.Tiny, 2))(t)
	}
}
