package dialect

import (
	"net/url"
	"path"
	"strings"
)

const (
	// OwnPrefix starts the proxy's own routes, so that they shadow none of an engine's.
	OwnPrefix = "/_asiai/"
	// PinPrefix, an engine's name and a path send a request to that engine.
	PinPrefix = OwnPrefix + "to/"
)

// Clean returns a request's path as servers read it: without escapes, dots and doubled or trailing slashes.
func Clean(raw string) string {
	if plain, err := url.PathUnescape(raw); err == nil {
		raw = plain
	}
	cleaned := path.Clean(raw)
	if rest, versionless := strings.CutPrefix(cleaned, "/v/"); versionless { // llama-swap's
		return "/v1/" + rest
	}
	return cleaned
}

// RouteIn returns the generating path that a clean one ends in, or "". Some engines serve those under
// a prefix too, such as llama-swap's /upstream/MODEL.
func RouteIn(clean string) string {
	for len(clean) > 1 && routes()[clean] == nil {
		next := strings.IndexByte(clean[1:], '/')
		if next < 0 {
			return ""
		}
		clean = clean[next+1:]
	}
	if routes()[clean] == nil {
		return ""
	}
	return clean
}

// ModelIn returns the model of a clean path to llama-swap's /upstream/MODEL, which overrules the body's, or "".
func ModelIn(clean string) string {
	model, named := strings.CutPrefix(strings.TrimSuffix(clean, RouteIn(clean)), "/upstream/")
	if !named {
		return ""
	}
	return model
}

// A Family is a set of paths that one product defined.
type Family int

// The families. Every engine speaks some of OpenAI's, and most speak Anthropic's.
const (
	OpenAI Family = iota
	Anthropic
	Ollama
	LlamaCpp
	LMStudio
	LlamaSwap
	Other // such as /health and /tokenize, which several products have
)

// HasOwner reports whether the paths are one engine's own.
func (f Family) HasOwner() bool { return f != OpenAI && f != Anthropic && f != Other }

// FamilyOf returns the family that a clean path belongs to.
func FamilyOf(clean string) Family {
	first, rest, _ := strings.Cut(strings.TrimPrefix(clean, "/"), "/")
	second, _, _ := strings.Cut(rest, "/")
	switch first {
	case "": // where the ollama command looks first; llama.cpp's page is behind its pin
		return Ollama
	case "v1":
		if second == "messages" {
			return Anthropic
		}
		return OpenAI
	case "api":
		switch second {
		case "v0", "v1":
			return LMStudio
		case "models", "profiles", "inflight", "events", "metrics", "performance", "hardware", "captures":
			return LlamaSwap
		}
		return Ollama
	case "lmstudio-greeting", "llm", "system", "files", "repository", "diagnostics", "plugins": // those of its SDKs
		return LMStudio
	case "upstream", "running":
		return LlamaSwap
	case "completion", "infill", "embedding", "props", "slots", "apply-template", "lora-adapters":
		return LlamaCpp
	}
	return Other
}
