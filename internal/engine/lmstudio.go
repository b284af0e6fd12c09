package engine

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
)

func describeLMStudio(p *probe, s *State) {
	if models := p.lmStudioModels(); models != nil {
		s.Models = models
	}
}

// lmStudioModels returns nil unless one of LM Studio's own lists answers. It answers unknown
// paths with 200 too, but with no list in them.
func (p *probe) lmStudioModels() []Model {
	var current struct {
		Models []struct {
			Key, Type, Format string
			Quantization      struct{ Name string }
			Variants          []string
			Instances         []instance `json:"loaded_instances"`
		}
	}
	models := []Model{}
	if p.get("/api/v1/models").Decode(&current) && current.Models != nil && (len(current.Models) == 0 || current.Models[0].Key != "") {
		for _, entry := range current.Models {
			m := Model{
				ID: entry.Key, Format: entry.Format, Quantization: entry.Quantization.Name,
				Embedding: entry.Type == "embedding", Loaded: new(len(entry.Instances) > 0),
				instances: entry.Instances, otherNames: entry.Variants,
			}
			for _, instance := range entry.Instances {
				length, _ := instance.Config["context_length"].(float64)
				m.Aliases, m.ContextLength = append(m.Aliases, instance.ID), int(length)
			}
			models = append(models, m)
		}
		return models
	}
	var older struct {
		Data []struct {
			ID, Type, State, Quantization string
			Format                        string `json:"compatibility_type"`
		}
	}
	if !p.get("/api/v0/models").Decode(&older) || len(older.Data) == 0 || older.Data[0].Format == "" {
		return nil
	}
	for _, entry := range older.Data {
		models = append(models, Model{
			ID: entry.ID, Format: entry.Format, Quantization: entry.Quantization,
			Embedding: entry.Type == "embeddings", Loaded: new(entry.State == "loaded"),
		})
	}
	return models
}

func loadLMStudio(ctx context.Context, e *Engine, m *Model, contextLength int) (began time.Time, err error) {
	if m.IsLoaded() && contextLength <= m.ContextLength {
		return began, nil
	}
	// Loading a model that is loaded would add a second copy of it.
	if err := e.Unload(ctx, m.ID); err != nil {
		return began, err
	}
	request := map[string]any{"model": m.ID}
	if contextLength > 0 {
		request["context_length"] = contextLength
	}
	began = time.Now()
	return began, e.command(ctx, "/api/v1/models/load", request)
}

func unloadLMStudio(ctx context.Context, e *Engine, m *Model) error {
	if len(m.instances) == 0 { // before 0.4.0, which brought the call
		return ErrCannotUnload
	}
	for _, loaded := range m.instances {
		if err := e.command(ctx, "/api/v1/models/unload", map[string]any{"instance_id": loaded.ID}); err != nil {
			return err
		}
	}
	return nil
}

func reloadLMStudio(ctx context.Context, e *Engine, m *Model) error {
	if len(m.instances) == 0 { // before 0.4.0 only a request loads a model
		return e.command(ctx, "/v1/completions", map[string]any{"model": m.ID, "prompt": ".", "max_tokens": 1})
	}
	if err := e.Unload(ctx, m.ID); err != nil {
		return err
	}
	for _, was := range m.instances {
		// The call takes fewer settings than the list shows.
		request := lo.PickByKeys(was.Config, []string{"context_length", "eval_batch_size", "flash_attention", "num_experts", "offload_kv_cache_to_gpu"})
		request["model"] = m.ID
		if err := e.command(ctx, "/api/v1/models/load", request); err != nil {
			return err
		}
	}
	if !e.Refresh(ctx, 0).HoldsAs(m) {
		return errors.New("it is loaded again, but with a name or a setting that only the app can set")
	}
	return nil
}
