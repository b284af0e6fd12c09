package e2e

import (
	"slices"
	"strings"
	"testing"

	"asiai-proxy/internal/dev/e2e/rig"
)

type dialect struct {
	api, variant string
	call         call
	// told makes the same request in a way that has the engine tell its counts, where call does not.
	told call
}

var (
	openAIDialects = []dialect{
		{"openai.chat", "whole", chat, nil},
		{"openai.chat", "stream", chatStream(false), chat},
		{"openai.chat", "stream with usage", chatStream(true), nil},
		{"openai.completions", "whole", completion, nil},
		{"openai.completions", "stream", completionStream, completion},
	}
	newerDialects = []dialect{
		{"openai.responses", "whole", response, nil},
		{"openai.responses", "stream", responseStream, nil},
		{"anthropic.messages", "whole", message, nil},
		{"anthropic.messages", "stream", messageStream, nil},
	}
	llamaDialects = slices.Concat(openAIDialects, newerDialects, []dialect{
		{"llamacpp.completion", "whole", llamaCompletion.call(false), nil},
		{"llamacpp.completion", "stream", llamaCompletion.call(true), nil},
	})
	ollamaDialects = slices.Concat(openAIDialects, newerDialects, []dialect{
		{"ollama.generate", "whole", ollamaGenerate.call(false), nil},
		{"ollama.generate", "stream", ollamaGenerate.call(true), nil},
		{"ollama.chat", "whole", ollamaChat.call(false), nil},
		{"ollama.chat", "stream", ollamaChat.call(true), nil},
	})
	openAIEmbeddings = dialect{"openai.embeddings", "whole", embedding, nil}
)

// A client gets the same reply through the proxy as straight from the engine, and the record holds
// the engine's own counts.
func TestDialects(t *testing.T) {
	oneSlot := rig.Args("--parallel", "1") // so that a repeated request meets the same cache
	engines := map[string]*rig.Process{
		"single":   rig.LlamaCPP(t, rig.Tiny, oneSlot),
		"router":   rig.LlamaRouter(t, []string{rig.Tiny}, oneSlot),
		"embedder": rig.LlamaCPP(t, rig.Embedder, rig.Args("--embeddings")),
		"ollama":   rig.Ollama(t, []string{rig.Tiny, rig.Embedder}),
		"mlx":      rig.MLX(t),
	}
	var upstreams []rig.Option
	for name, engine := range engines {
		upstreams = append(upstreams, rig.Upstream(name, engine))
	}
	proxy := rig.Serve(t, upstreams...)

	for _, served := range []struct {
		engine, model string
		dialects      []dialect
	}{
		{"single", rig.Tiny, llamaDialects},
		{"router", rig.Tiny, llamaDialects},
		{"embedder", rig.Embedder, []dialect{openAIEmbeddings}},
		{"ollama", rig.Tiny, ollamaDialects},
		{"ollama", rig.Embedder, []dialect{openAIEmbeddings, {"ollama.embed", "whole", ollamaEmbed.call(false), nil}}},
		{"mlx", rig.MLXModel(t), openAIDialects},
	} {
		for _, d := range served.dialects {
			t.Run(served.engine+"/"+d.api+"/"+d.variant, func(t *testing.T) {
				d.check(t, proxy, served.engine, engines[served.engine].URL, served.model)
			})
		}
	}
}

func (d dialect) check(t *testing.T, proxy *rig.Proxy, engine, direct, model string) {
	told := d.told
	if told == nil {
		told = d.call
	}
	// This also fills the prompt cache, which can change a reply's rounding and so its words.
	counts := must(told(t.Context(), direct, model))(t)
	want := must(d.call(t.Context(), direct, model))(t)
	if want.Output == "" || counts.Prompt == 0 {
		t.Fatalf("the engine itself replied %+v and counted %+v", want, counts)
	}

	got, err := d.call(t.Context(), proxy.To(engine), model)
	record := proxy.Next(t)
	if err != nil || got != want {
		t.Errorf("through the proxy: %+v, %v; straight from the engine: %+v", got, err, want)
	}
	streamed := strings.HasPrefix(d.variant, "stream")
	expect(t, record, fields{
		"engine": engine, "api": d.api, "stream": streamed, "status": 200, "outcome": "ok",
		"prompt_tokens": counts.Prompt, "tokens_source": "engine",
	})
	if counts.Completion > 0 {
		expect(t, record, fields{"completion_tokens": counts.Completion})
	}
	if streamed {
		expectPositive(t, record, "ttft_ms", "ttft_client_ms")
	} else {
		expect(t, record, fields{"ttft_client_ms": nil})
	}
}

func TestOllamaCommand(t *testing.T) {
	proxy := rig.Serve(t, rig.Upstream("ollama", rig.Ollama(t, nil)))
	ollama := func(args ...string) *rig.Process { return rig.OllamaCommand(t, proxy.URL, args...) }

	// This uploads the weights through the proxy.
	rig.OllamaCreate(t, proxy.URL, "brief", rig.SmolLM2, "PARAMETER temperature 0\nPARAMETER num_predict 12")
	run := ollama("run", "--verbose", "brief", question)
	if answer := run.Output(); !strings.Contains(answer, "Paris") {
		t.Errorf("ollama run printed %q", answer)
	}
	record := proxy.Next(t)
	expect(t, record, fields{"outcome": "ok", "ttft_source": "server", "model_format": "gguf"})
	expectPositive(t, record, "load_ms", "ttft_ms", "ttft_client_ms")
	statistics := strings.Join(strings.Fields(run.Stderr()), " ")
	for label, field := range map[string]string{"prompt eval count": "prompt_tokens", "tokens/s eval count": "completion_tokens"} {
		if want := label + ": " + record.Get(field).String() + " token(s)"; !strings.Contains(statistics, want) {
			t.Errorf("ollama's statistics lack %q: %s", want, statistics)
		}
	}
	for _, listing := range []string{"list", "ps"} {
		if table := ollama(listing).Output(); !strings.Contains(table, "brief:latest") {
			t.Errorf("ollama %s printed %q", listing, table)
		}
	}
	ollama("rm", "brief").Output()
	if table := ollama("list").Output(); strings.Contains(table, "brief") {
		t.Errorf("after ollama rm, ollama list printed %q", table)
	}
}
