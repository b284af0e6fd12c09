package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// The models. Each is served under its name, from the same GGUF file by llama.cpp and by Ollama.
const (
	Tiny     = "tiny"     // random weights: fast, one word a token, and always runs to the token limit
	Embedder = "embedder" // random weights, for embeddings; llama.cpp needs Args("--embeddings")
	SmolLM2  = "smollm2"  // HuggingFaceTB/SmolLM2-135M-Instruct
)

// GGUF returns the path of a model's file.
func GGUF(t testing.TB, model string) string {
	t.Helper()
	return Installed(t, model, model+".gguf")
}

// LlamaCPP starts llama-server with one model. Like every engine here it computes on one thread,
// which keeps its timings steady on a small machine.
func LlamaCPP(t testing.TB, model string, options ...Option) *Process {
	t.Helper()
	return llamaServer(t, options, "--model", GGUF(t, model), "--alias", model)
}

// LlamaRouter starts llama-server as a router, which loads each model on first use.
func LlamaRouter(t testing.TB, models []string, options ...Option) *Process {
	t.Helper()
	folder := t.TempDir()
	for _, model := range models {
		if err := os.Symlink(GGUF(t, model), filepath.Join(folder, model+".gguf")); err != nil {
			t.Fatal(err)
		}
	}
	return llamaServer(t, options, "--models-dir", folder)
}

func llamaServer(t testing.TB, options []Option, args ...string) *Process {
	t.Helper()
	s := apply(t, options)
	args = append(args, "--offline", "--host", "127.0.0.1", "--port", strconv.Itoa(s.port),
		"--threads", "1", "--threads-batch", "1", "--ctx-size", "4096", "--flash-attn", "off")
	server := start(t, Installed(t, "llama.cpp", "bin/llama-server"), args, oneThread(), s)
	server.readingMark = "| processing task"
	return server.awaitPath("/health")
}

// Ollama starts a server that holds the given models and no others.
func Ollama(t testing.TB, models []string, options ...Option) *Process {
	t.Helper()
	s := apply(t, options)
	env := []string{"OLLAMA_HOST=" + Address(s.port), "OLLAMA_NO_CLOUD=1", "OLLAMA_DEBUG=1"} // only its debug log tells of each prompt
	server := start(t, Installed(t, "ollama", "bin/ollama"), []string{"serve"}, env, s).awaitPath("/api/version")
	server.readingMark = "loading cache slot"
	for _, model := range models {
		OllamaCreate(t, server.URL, model, model, "")
	}
	return server
}

// OllamaCreate adds a model under a name to the Ollama at url. The directives end its Modelfile.
func OllamaCreate(t testing.TB, url, name, model, directives string) {
	t.Helper()
	modelfile := write(t, filepath.Join(t.TempDir(), "Modelfile"),
		fmt.Sprintf("FROM %s\nPARAMETER num_thread 1\n%s\n", GGUF(t, model), directives))
	OllamaCommand(t, url, "create", name, "--file", modelfile).Output()
}

// OllamaCommand starts the ollama command against the server or proxy at url.
func OllamaCommand(t testing.TB, url string, args ...string) *Process {
	t.Helper()
	return start(t, Installed(t, "ollama", "bin/ollama"), args, []string{"OLLAMA_HOST=" + url}, settings{})
}

// MLXModel returns the name under which MLX serves SmolLM2, which is the path of its weights.
func MLXModel(t testing.TB) string {
	t.Helper()
	return Installed(t, SmolLM2, "safetensors")
}

// MLX starts mlx-lm's server with SmolLM2. MLX is slow on a CPU: ask it for few tokens.
func MLX(t testing.TB, options ...Option) *Process {
	t.Helper()
	s := apply(t, options)
	args := []string{"--model", MLXModel(t), "--host", "127.0.0.1", "--port", strconv.Itoa(s.port)}
	// It lists the hub's cache folder, which must exist, and would download any model that a request names.
	env := append(oneThread(), "HF_HUB_CACHE="+t.TempDir(), "HF_HUB_OFFLINE=1")
	return start(t, Installed(t, "mlx-lm", "bin/mlx_lm.server"), args, env, s).awaitPath("/health")
}

// TinyMLX is the name under which VLLMMLX serves its random weights.
const TinyMLX = "tiny-mlx"

// VLLMMLX starts vllm-mlx with a model that is small enough for MLX on a CPU.
func VLLMMLX(t testing.TB, options ...Option) *Process {
	t.Helper()
	s := apply(t, options)
	args := []string{"serve", Installed(t, TinyMLX, TinyMLX), "--served-model-name", TinyMLX, "--host", "127.0.0.1", "--port", strconv.Itoa(s.port)}
	return start(t, Installed(t, "vllm-mlx", "bin/vllm-mlx"), args, append(oneThread(), "HF_HUB_OFFLINE=1"), s).awaitPath("/health")
}

// Prompts returns the line that llama.cpp or Ollama has logged for each prompt that it began to read.
func (p *Process) Prompts() (lines []string) {
	for line := range strings.Lines(p.Stderr()) {
		if strings.Contains(line, p.readingMark) {
			lines = append(lines, line)
		}
	}
	return lines
}

// UntilReading calls send, which must not block, and waits until the engine begins to read a prompt.
func (p *Process) UntilReading(send func()) {
	p.t.Helper()
	before := len(p.Prompts())
	send()
	Eventually(p.t, func() error {
		if len(p.Prompts()) == before {
			return fmt.Errorf("the engine has logged no further %q", p.readingMark)
		}
		return nil
	})
}

func oneThread() []string {
	return []string{"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"}
}
