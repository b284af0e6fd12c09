package engine

import (
	"slices"
	"strings"

	"asiai-proxy/internal/dialect"
)

// A Kind is an engine product.
type Kind string

// The kinds. Generic is any other server, taken to be OpenAI-compatible.
const (
	Ollama    Kind = "ollama"
	LlamaCpp  Kind = "llama.cpp"
	LMStudio  Kind = "lmstudio"
	MLXLM     Kind = "mlx-lm"
	VLLMMLX   Kind = "vllm-mlx"
	VLLM      Kind = "vllm"
	OMLX      Kind = "omlx"
	Exo       Kind = "exo"
	LlamaSwap Kind = "llama-swap"
	Reference Kind = "simulated"
	Generic   Kind = "openai"
)

// UsualPorts returns the loopback ports on which engines listen unless told otherwise.
func UsualPorts() []int { return []int{11434, 8080, 9931, 1234, 8000, 52415} }

// kinds is all that tells one kind from another. No other code asks which kind an engine is.
func kinds() map[Kind]*Traits {
	type families = []dialect.Family
	ggml, mlx := []string{"LLAMA_ARG_", "GGML_", "CUDA_VISIBLE_DEVICES"}, []string{"MLX_"}
	return map[Kind]*Traits{
		Ollama: {
			Variables: slices.Concat(ggml, mlx, []string{"OLLAMA_"}), HasRunners: true,
			CountsOnlyIfAsked: true, FillerZeros: true, OneAtATime: true, ContextByRequest: true, CutsPrompts: true,
			ContextSetting: "OLLAMA_CONTEXT_LENGTH", ContextAdvice: "raise num_ctx or OLLAMA_CONTEXT_LENGTH",
			ParallelAdvice: "raise OLLAMA_NUM_PARALLEL", KeepAdvice: "raise keep_alive or OLLAMA_KEEP_ALIVE",
			own: families{dialect.Ollama}, lacks: families{dialect.Other}, strictNames: true, swaps: true,
			takes: ollamaTakes, sendsAway: isCloudName,
			describe: describeOllama, unload: unloadOllama, reload: reloadOllama,
		},
		LlamaCpp: {
			Variables: ggml, CountsCachedTokens: true, CountsAtStart: true, ClosesAfterStream: true,
			owner: "llamacpp", own: families{dialect.LlamaCpp}, ignoresNames: true, version: strings.TrimSpace,
			describe: describeLlamaCpp, load: loadOnRouter, unload: unloadOnRouter, reload: reloadOnRouter,
		},
		LMStudio: {
			Variables: slices.Concat(ggml, mlx), TimedPath: "/api/v0/chat/completions",
			CountsOnlyIfAsked: true, CutsPrompts: true, LosesSettings: true,
			title: "LM Studio", own: families{dialect.LMStudio}, lacks: families{dialect.Other}, answersAnyPath: true, swaps: true,
			describe: describeLMStudio, load: loadLMStudio, unload: unloadLMStudio, reload: reloadLMStudio,
		},
		MLXLM: {
			Variables: mlx, CountsOnlyIfAsked: true, CountsCachedTokens: true,
			lacks: families{dialect.Anthropic}, loadsUnseen: true, takes: mlxTakes, version: mlxVersion, describe: describeMLX,
		},
		VLLMMLX: {
			Variables:   append(mlx, "VLLM_MLX_"),
			FillerZeros: true, owner: "vllm-mlx", describe: describeVLLMMLX,
		},
		VLLM: {
			Variables:         []string{"VLLM_", "CUDA_VISIBLE_DEVICES"},
			CountsOnlyIfAsked: true, MovesFieldsToUsage: true,
			owner: "vllm", describe: describeVLLM,
		},
		OMLX: {
			Variables:         append(mlx, "OMLX_"),
			CountsOnlyIfAsked: true, CountsCachedTokens: true,
			title: "oMLX", owner: "omlx", swaps: true, describe: describeOMLX, load: loadOMLX, unload: unloadOMLX, reload: reloadOMLX,
		},
		Exo: {Variables: append(mlx, "EXO_"), owner: "exo", strictNames: true, describe: describeExo},
		LlamaSwap: {
			Variables: ggml, LoadingAsReasoning: true,
			CountsOnlyIfAsked: true, MovesFieldsToUsage: true, FillerZeros: true, // as one server or another behind it
			owner: "llama-swap", own: families{dialect.LlamaCpp, dialect.LlamaSwap}, hidesModels: true, renames: true, swaps: true, startsUnlisted: true,
			describe: describeLlamaSwap, unload: unloadLlamaSwap, reload: reloadLlamaSwap,
		},
		Reference: {Simulated: true, CountsOnlyIfAsked: true, CountsCachedTokens: true, owner: "simulated", describe: describeVLLM},
	}
}
