package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"

	"asiai-proxy/internal/dev/e2e/rig"
)

func TestDetectionAndRouting(t *testing.T) {
	single, router := rig.LlamaCPP(t, rig.SmolLM2), rig.LlamaRouter(t, []string{rig.Tiny})
	ollama, mlx := rig.Ollama(t, nil), rig.MLX(t)
	rig.OllamaCreate(t, ollama.URL, "smol", rig.SmolLM2, "")
	proxy := rig.Serve(t, rig.Detect(single.Port, router.Port, ollama.Port, mlx.Port, rig.FreePort(t)))

	t.Run("merged lists", func(t *testing.T) {
		want := []string{rig.MLXModel(t), "smol:latest", rig.SmolLM2, rig.Tiny}
		// A request waits only briefly for the first look at the engines.
		rig.Eventually(t, func() error {
			list, err := openAIClient(proxy.URL).Models.List(t.Context())
			if err != nil {
				return err
			}
			var got []string
			for _, model := range list.Data {
				got = append(got, model.ID)
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				return fmt.Errorf("/v1/models lists %q, want %q", got, want)
			}
			return nil
		})
		// Only Ollama can answer a client that chooses from this list.
		expect(t, must(rig.Get(proxy.URL+"/api/tags"))(t), fields{"models.#.name": `["smol:latest"]`})
	})

	llamaVersion := must(rig.Get(single.URL + "/props"))(t).Get("build_info")
	ollamaVersion := must(rig.Get(ollama.URL + "/api/version"))(t).Get("version")
	mlxVersion, _, _ := strings.Cut(must(streamChat(mlx.URL, rig.MLXModel(t), 1))(t)[0].Get("system_fingerprint").Str, "-")
	for _, route := range []struct {
		model, answer string
		want          fields
	}{
		{rig.SmolLM2, "Paris", fields{"engine_kind": "llama.cpp", "engine_version": llamaVersion, "model_format": "gguf"}},
		{rig.Tiny, " ", fields{"engine_kind": "llama.cpp", "engine_version": llamaVersion, "model_format": "gguf"}},
		{"smol", "Paris", fields{"engine_kind": "ollama", "engine_version": ollamaVersion, "model_quantization": "F16"}},
		{rig.MLXModel(t), "Paris", fields{"engine_kind": "mlx-lm", "engine_version": mlxVersion, "model_format": "mlx"}},
	} {
		t.Run(fmt.Sprint("by model to ", route.want["engine_kind"]), func(t *testing.T) {
			got := must(chatStream(false)(t.Context(), proxy.URL, route.model))(t)
			if !strings.Contains(got.Output, route.answer) {
				t.Errorf("%s answered %q", route.model, got.Output)
			}
			expect(t, proxy.Next(t), route.want)
		})
	}

	t.Run("unknown model", func(t *testing.T) {
		// llama.cpp would answer to any name, so a guess would be a silent wrong answer.
		_, err := chat(t.Context(), proxy.URL, "absent")
		expectOpenAIError(t, err, http.StatusNotFound, `"absent"`, rig.SmolLM2)
	})
}

func TestEnginesComeAndGo(t *testing.T) {
	port := rig.FreePort(t)
	proxy := rig.Serve(t, rig.Detect(port))
	_, err := chat(t.Context(), proxy.URL, rig.Tiny)
	expectOpenAIError(t, err, http.StatusBadGateway, rig.Address(port), "--upstream")

	servedBy := func(kind string) {
		t.Helper()
		rig.Eventually(t, func() error {
			if _, err := chat(t.Context(), proxy.URL, rig.Tiny); err != nil {
				return err
			}
			for _, record := range proxy.Records(t) {
				if record.Get("engine_kind").Str == kind && record.Get("outcome").Str == "ok" {
					return nil
				}
			}
			return fmt.Errorf("no request is recorded as served by %s", kind)
		})
	}
	llama := rig.LlamaCPP(t, rig.Tiny, rig.OnPort(port))
	servedBy("llama.cpp")

	llama.Stop()
	_, err = chat(t.Context(), proxy.URL, rig.Tiny)
	expectOpenAIError(t, err, http.StatusBadGateway, "llama.cpp", "connection refused")

	rig.Ollama(t, []string{rig.Tiny}, rig.OnPort(port))
	servedBy("ollama")
}

// expectOpenAIError checks an error as the official SDK reads it.
func expectOpenAIError(t *testing.T, err error, status int, phrases ...string) {
	t.Helper()
	failure, ok := errors.AsType[*openai.Error](err)
	if !ok || failure.StatusCode != status {
		t.Fatalf("got %v, want an API error with status %d", err, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(failure.Message, phrase) {
			t.Errorf("the message lacks %q: %s", phrase, failure.Message)
		}
	}
}
