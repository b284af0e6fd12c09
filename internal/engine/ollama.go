package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"asiai-proxy/internal/text"
)

func describeOllama(p *probe, s *State) {
	type entry struct {
		ContextLength int `json:"context_length"`
		Name, Runner  string
		Capabilities  []string
		Size          int64
		SizeVRAM      int64     `json:"size_vram"`
		RemoteHost    string    `json:"remote_host"`
		ExpiresAt     time.Time `json:"expires_at"`
		Details       struct {
			Format       string
			Family       string
			Quantization string `json:"quantization_level"`
		}
	}
	var tags, running struct{ Models []entry }
	p.get("/api/tags").Decode(&tags)
	p.get("/api/ps").Decode(&running)
	s.Version, s.Models = p.version("/api/version"), make([]Model, len(tags.Models))
	for i, tag := range tags.Models {
		m := Model{
			ID: tag.Name, Format: tag.Details.Format, Quantization: tag.Details.Quantization, Loaded: new(false),
			Remote: tag.RemoteHost != "", Embedding: strings.Contains(tag.Details.Family, "bert"),
		}
		if len(tag.Capabilities) > 0 {
			m.Embedding = !slices.Contains(tag.Capabilities, "completion")
		}
		if at := slices.IndexFunc(running.Models, func(r entry) bool { return r.Name == tag.Name }); at >= 0 {
			r := running.Models[at]
			m.Loaded, m.ContextLength, m.MemoryBytes, m.VRAMBytes, m.Expires = new(true), r.ContextLength, r.Size, r.SizeVRAM, r.ExpiresAt
			m.Runner = runnerNamed(r.Runner)
		}
		s.Models[i] = m
	}
}

// runnerNamed gives a runner the name that its process would. Both forms of GGUF run in llama-server.
func runnerNamed(listed string) string {
	if listed == "llamacpp" || listed == "ggml" {
		return "llama-server"
	}
	return text.Name(listed)
}

func ollamaTakes(s *State, name string) bool {
	return isCloudName(name) || s.Find(shortOllamaName(name)) != nil
}

// isCloudName holds for a tag that sends the request to Ollama's service, with no pull beforehand.
func isCloudName(name string) bool {
	at := strings.LastIndex(name, ":")
	tag := strings.ToLower(name[at+1:])
	return at >= 0 && (tag == "cloud" || strings.HasSuffix(tag, "-cloud") && !strings.Contains(tag, "/"))
}

// shortOllamaName leaves out what Ollama's list does: the default registry and namespace, and the suffix :local.
func shortOllamaName(name string) string {
	name = strings.TrimSuffix(strings.ToLower(name), ":local")
	return strings.TrimPrefix(strings.TrimPrefix(name, "registry.ollama.ai/"), "library/")
}

func unloadOllama(ctx context.Context, e *Engine, m *Model) error {
	return e.command(ctx, "/api/generate", map[string]any{"model": m.ID, "keep_alive": 0})
}

func reloadOllama(ctx context.Context, e *Engine, m *Model) error {
	request := map[string]any{"model": m.ID, "stream": false}
	if m.ContextLength > 0 {
		request["options"] = map[string]any{"num_ctx": m.ContextLength}
	}
	if left := time.Until(m.Expires); m.isPinned() {
		request["keep_alive"] = -1
	} else if left > 0 {
		request["keep_alive"] = left.Round(time.Millisecond).String()
	}
	// Only the engine knows for certain which models cannot generate.
	err := e.command(ctx, "/api/generate", request)
	if err != nil && e.command(ctx, "/api/embed", request) == nil {
		return nil
	}
	return err
}
