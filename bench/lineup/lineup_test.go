package lineup

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/engine"
)

func TestModelNames(t *testing.T) {
	identity := func(name string) string {
		n := parseModelName(name)
		return n.family + "/" + n.size
	}
	seen := map[string]string{}
	// The names of a row are one model, and no two rows are.
	for _, row := range [][]string{
		{"gemma2:9b", "gemma-2-9b", "mlx-community/gemma-2-9b-it-4bit", "/models/gemma-2-9b-it-Q4_K_M.gguf", "gemma2:9b-instruct-q4_0", "gemma_2_9b"},
		{"gemma2:27b"}, {"gemma3:9b"}, {"gemma2:2b"}, {"gemma:2b"}, {"gemma3n:e4b", "google/gemma-3n-E4B-it"}, {"gemma3:4b", "google_gemma-3-4b-it-Q8_0.gguf"},
		{"qwen3:4b", "Qwen/Qwen3-4B-GGUF:Q4_K_M", "Qwen_Qwen3-4B-Q8_0.gguf", "qwen3-4b@q4_k_m", "hf.co/unsloth/Qwen3-4B-GGUF:UD-Q4_K_XL"},
		{"qwen3:14b"}, {"qwen3:32b"}, {"qwen3:9b"}, {"qwen3.5:9b"}, {"qwen3:0.6b"}, {"qwen3:6b"}, {"qwen3-4b-2507"}, {"qwen3-4b-base"},
		{"qwen3:30b", "Qwen3-30B-A3B"}, {"qwen3-coder:30b"}, {"qwen3", "qwen3:latest"},
		{"llama3.1:8b", "Meta-Llama-3.1-8B-Instruct"}, {"llama3:8b"}, {"llama3.2:1b"},
		{"mixtral:8x7b"}, {"mixtral:8x22b"}, {"mistral-7b-v0.2"}, {"mistral-7b-v0.3"},
		{"smollm2:135m", "SmolLM2-135M-Instruct.Q8_0.gguf"}, {"smollm2:360m"}, {"gpt-oss:20b", "openai/gpt-oss-20b-MXFP4"},
	} {
		if other := seen[identity(row[0])]; other != "" {
			t.Errorf("%s is taken for %s", row[0], other)
		}
		seen[identity(row[0])] = row[0]
		for _, name := range row {
			want.Equal(t, name, identity(name), identity(row[0]))
		}
	}
}

func FuzzModelName(f *testing.F) {
	f.Add("mlx-community/gemma-2-9b-it-4bit")
	f.Add("a_-İq4_K")
	f.Fuzz(func(t *testing.T, name string) {
		if n := parseModelName(name); strings.Contains(n.family+n.size, "/") {
			t.Errorf("%q gives %+v, which would confuse the key family/size", name, n)
		}
	})
}

func TestChoosingModels(t *testing.T) {
	a, b := fakeengine.Ollama("a", 1), fakeengine.Plain("b")
	a.Models = modelsOf("aaa:1b Q4_0", "gemma2:9b Q4_0", "qwen3:4b Q4_K_M", "qwen3:32b Q4_K_M", "phi4:14b-q4_0 Q4_0", "llama3:8b Q4_0", "smol Q8_0", "all-embed")
	b.Models = modelsOf("gemma-2-9b-it-8bit", "gemma-2-9b-8bit", "qwen3-14b", "phi-4-14b-fp16", "llama-3-8b-Q5_0", "llama-3-8b-Q6_K", "smol-135m", "all-embed")
	registry, err := engine.NewRegistry(engine.Options{Log: slog.New(slog.DiscardHandler)})
	want.NoError(t, err)
	defer registry.Close()
	for _, e := range []*fakeengine.Engine{a, b} {
		upstream, _ := engine.ParseUpstream(e.Start(t))
		_, err := registry.Add(upstream, "")
		want.NoError(t, err)
	}
	registry.Refresh(t.Context())
	for _, test := range []struct{ engines, models, want string }{
		{"", "gemma2:9b", "[a gemma2:9b b gemma-2-9b-it-8bit] [{quantization_differs The weights differ: Q4_0 on a, 8bit on b."},
		{"", "GEMMA-2", "[a gemma2:9b b gemma-2-9b-it-8bit]"},
		{"", "qwen3:4b", "[a qwen3:4b] [{model_missing b is left out: it has no model that is surely qwen3:4b. To add one of its own, give -m NAME@b; it has: gemma"},
		{"", "phi4:14b-q4_0", "[a phi4:14b-q4_0] [{model_missing"},
		{"", "smol", "[a smol] [{model_missing"},
		{"", "smol@a smol-135m@b", "[a smol b smol-135m] []"},
		{"ollama", "qwen3:4b qwen3:32b qwen3-4b", "[a qwen3:4b a qwen3:32b] []"},
		{"B A", "gemma-2-9b", "[b gemma-2-9b-it-8bit a gemma2:9b]"},
		{"", "qwen3", "could be any of: qwen3:4b@a, qwen3:32b@a, qwen3-14b@b"},
		{"", "llama3:8b", "could be any of: llama-3-8b-Q5_0@b, llama-3-8b-Q6_K@b"},
		{"", "qwen3.5:4b", `no engine has the model "qwen3.5:4b"; there are: aaa:1b@a`},
		{"c", "smol", `no engine is named "c"; there are: a at`},
		{"", "", "[a gemma2:9b b gemma-2-9b-it-8bit]"},
	} {
		var warnings warning.List
		options := plan.Options{Engines: strings.Fields(test.engines), Models: strings.Fields(test.models)}
		entries, _, err := Choose(registry.Engines(), options, "", warnings.Add)
		chosen := lo.Map(entries, func(e Entry, _ int) string { return e.Engine.Name() + " " + e.Model })
		want.Says(t, fmt.Sprint(chosen, warnings, err), test.want)
		benchtest.WellFormed(t, warnings)
	}
}

// modelsOf reads "name" or "name quantization".
func modelsOf(specs ...string) []fakeengine.Model {
	return lo.Map(specs, func(spec string, _ int) fakeengine.Model {
		name, quantization, _ := strings.Cut(spec, " ")
		return fakeengine.Model{Name: name, Quantization: quantization}
	})
}
