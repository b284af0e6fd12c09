package engine

import (
	"context"
	"slices"
	"time"
)

func describeOMLX(p *probe, s *State) {
	var status struct {
		Models []struct {
			ID      string
			Alias   string `json:"model_alias"`
			Source  string `json:"source_model_id"` // of a profile, which is another name for that model
			Type    string `json:"model_type"`
			Loaded  bool
			Size    int64 `json:"actual_size"`
			Context int   `json:"max_context_window"`
		}
	}
	s.Version = p.version("/api/status")
	// Its list has a model's alias in place of the id, which its other calls want.
	if p.get("/v1/models/status").Decode(&status) && status.Models != nil {
		s.Models = nil
	}
	for _, entry := range status.Models {
		if source := s.Find(entry.Source); source != nil {
			source.Aliases = append(source.Aliases, entry.ID)
			continue
		}
		m := Model{
			ID: entry.ID, Loaded: new(entry.Loaded), ContextLength: entry.Context,
			Embedding: !slices.Contains([]string{"llm", "vlm", ""}, entry.Type),
		}
		if entry.Alias != "" {
			m.Aliases = []string{entry.Alias}
		}
		if entry.Loaded {
			m.MemoryBytes = entry.Size
		}
		s.Models = append(s.Models, m)
	}
	describeMLX(p, s)
}

func loadOMLX(ctx context.Context, e *Engine, m *Model, _ int) (began time.Time, err error) {
	if m.IsLoaded() {
		return time.Time{}, nil
	}
	began = time.Now()
	return began, reloadOMLX(ctx, e, m)
}

func reloadOMLX(ctx context.Context, e *Engine, m *Model) error {
	return e.command(ctx, "/v1/models/"+escapedName(m.ID)+"/load", nil)
}

func unloadOMLX(ctx context.Context, e *Engine, m *Model) error {
	return e.command(ctx, "/v1/models/"+escapedName(m.ID)+"/unload", nil)
}
