package bench

import (
	"fmt"
	"strings"
	"testing"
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
			equal(t, name, identity(name), identity(row[0]))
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
	l := newLab(t)
	a, b := ollama("a", 1), plain("b")
	a.models = []string{"aaa:1b Q4_0", "gemma2:9b Q4_0", "qwen3:4b Q4_K_M", "qwen3:32b Q4_K_M", "phi4:14b-q4_0 Q4_0", "llama3:8b Q4_0", "smol Q8_0", "all-embed"}
	b.models = []string{"gemma-2-9b-it-8bit", "gemma-2-9b-8bit", "qwen3-14b", "phi-4-14b-fp16", "llama-3-8b-Q5_0", "llama-3-8b-Q6_K", "smol-135m", "all-embed"}
	s := l.open(a, b)
	defer s.Close(t.Context())
	s.Registry.Refresh(t.Context())
	for _, test := range []struct{ engines, models, want string }{
		{"", "gemma2:9b", "[a gemma2:9b b gemma-2-9b-it-8bit] [{quantization_differs The weights differ: Q4_0 on a, 8bit on b."},
		{"", "GEMMA-2", "[a gemma2:9b b gemma-2-9b-it-8bit]"},
		{"", "qwen3:4b", "[a qwen3:4b] [{model_missing b is left out"},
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
		notes, models := &Report{}, strings.Fields(test.models)
		var chosen []*contender
		c, err := newChooser(s.Registry, strings.Fields(test.engines), notes.warn)
		if err == nil && len(models) == 0 {
			models = make([]string, 1)
			models[0], err = c.shared()
		}
		if err == nil {
			chosen, err = c.choose(models)
		}
		says(t, fmt.Sprint(chosen, notes.Warnings, err), test.want)
	}
}
