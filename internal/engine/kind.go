package engine

import (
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
func UsualPorts() []int { return []int{11434, 8080, 1234, 8000, 52415} }

// IsKnown reports whether the engine has been identified as a particular product.
func (k Kind) IsKnown() bool { return k != "" && k != Generic }

// CountsOnlyIfAsked reports whether the engine's OpenAI-style streams carry token counts only with
// stream_options.include_usage, and are known to accept it.
func (k Kind) CountsOnlyIfAsked() bool {
	return k == Ollama || k == LMStudio || k == MLXLM || k == VLLM || k == Reference
}

// CountsCachedTokens reports whether the engine is known to say how much of each prompt came from its cache.
func (k Kind) CountsCachedTokens() bool {
	return k == LlamaCpp || k == MLXLM || k == OMLX || k == Reference
}

// Speaks reports whether the engine serves a family of paths.
func (k Kind) Speaks(family dialect.Family) bool {
	switch family {
	case dialect.Ollama:
		return k == Ollama
	case dialect.LlamaCpp:
		return k == LlamaCpp || k == LlamaSwap
	case dialect.LMStudio:
		return k == LMStudio
	case dialect.Anthropic:
		return k != MLXLM
	case dialect.LlamaSwap:
		return k == LlamaSwap
	case dialect.Other:
		return k != Ollama && k != LMStudio
	case dialect.OpenAI:
	}
	return true
}

// VersionFrom returns the engine's version if a reply's system_fingerprint gives it.
func (k Kind) VersionFrom(fingerprint string) string {
	if k == MLXLM {
		version, _, _ := strings.Cut(fingerprint, "-")
		return version
	}
	if k == LlamaCpp {
		return fingerprint
	}
	return ""
}
