// Package fakeengine stands in for an Ollama, or a plain OpenAI-style server, where a test must say what the engine does.
package fakeengine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/samber/lo"
)

type object = map[string]any

// Pages answers a GET of the listed paths; "*" stands for the others.
type Pages map[string]string

func (p Pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path == "/unload" {
		panic("a probe could have changed the engine's state")
	}
	if body := cmp.Or(p[r.URL.Path], p["*"]); body != "" {
		fmt.Fprint(w, body)
		return
	}
	http.NotFound(w, r)
}

// A Model is one that an engine lists.
type Model struct {
	Name, Quantization string
	Loaded             bool
	Context            int
	Bytes, VRAMBytes   int64
	Expires            time.Time
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // maps of plain values
	return string(encoded)
}

// PlainPages are those of a server that only lists its models.
func PlainPages(models ...Model) Pages {
	return Pages{"/v1/models": encode(object{"object": "list", "data": lo.Map(models, func(m Model, _ int) object { return object{"id": m.Name} })})}
}

// OllamaPages are those by which Ollama is known, and tells what it has and holds.
func OllamaPages(version string, models ...Model) Pages {
	all, running := []object{}, []object{}
	for _, m := range models {
		entry := object{
			"name": m.Name, "size": m.Bytes, "size_vram": m.VRAMBytes, "context_length": m.Context, "expires_at": m.Expires,
			"details": object{"format": "gguf", "quantization_level": m.Quantization},
		}
		all = append(all, entry)
		if m.Loaded {
			running = append(running, entry)
		}
	}
	return lo.Assign(PlainPages(models...), Pages{
		"/": "Ollama is running", "/api/version": encode(object{"version": version}),
		"/api/tags": encode(object{"models": all}), "/api/ps": encode(object{"models": running}),
	})
}
