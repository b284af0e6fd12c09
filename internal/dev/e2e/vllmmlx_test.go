package e2e

import (
	"slices"
	"testing"

	"asiai-proxy/internal/dev/e2e/rig"
)

func TestVLLMMLX(t *testing.T) {
	for name, args := range map[string][]string{"simple": nil, "batching": {"--continuous-batching"}} {
		t.Run(name, func(t *testing.T) {
			engine := rig.VLLMMLX(t, rig.Args(args...))
			proxy := rig.Serve(t, rig.Upstream("it", engine))
			// Its Messages stream counts no prompt, which check insists on.
			for _, d := range slices.Concat(openAIDialects, newerDialects[:len(newerDialects)-1]) {
				t.Run(d.api+"/"+d.variant, func(t *testing.T) { d.check(t, proxy, "it", engine.URL, rig.TinyMLX) })
			}

			counts := must(messageStream(t.Context(), proxy.URL, rig.TinyMLX))(t)
			expect(t, proxy.Next(t), fields{"outcome": "ok", "prompt_tokens": nil, "completion_tokens": counts.Completion, "tokens_source": "engine"})
			must(response(t.Context(), proxy.URL, rig.TinyMLX))(t)
			record := proxy.Next(t)
			expect(t, record, fields{"engine_kind": "vllm-mlx", "model": rig.TinyMLX, "model_format": "mlx", "engine_version": nil, "cached_tokens": nil})
			expectPositive(t, record, "resident_bytes")

			b := &benchRig{TB: t, llama: engine, data: t.TempDir()}
			expect(t, b.run("bench --quick --max-tokens 16").Get("results.0.runs.0"), fields{"outcome": "ok", "tokens_source": "engine"})
		})
	}
}
