package engine

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

func describeLlamaCpp(p *probe, s *State) {
	var props struct {
		Role      string
		BuildInfo string `json:"build_info"`
		ModelPath string `json:"model_path"`
		Slots     int    `json:"total_slots"`
		Sleeping  bool   `json:"is_sleeping"`
	}
	p.get("/props").Decode(&props)
	s.Version, s.Router, s.Slots = props.BuildInfo, props.Role == "router", props.Slots
	for i := range s.Models {
		m, file, loaded := &s.Models[i], props.ModelPath, !props.Sleeping
		m.Asleep = props.Sleeping
		if status, routed := p.models[i].Status.(map[string]any); routed {
			loaded, m.loading, m.Asleep = status["value"] == "loaded", status["value"] == "loading", status["value"] == "sleeping"
			if code, _ := status["exit_code"].(float64); status["failed"] == true && status["value"] == "unloaded" {
				m.failure = fmt.Sprintf("its server ended with exit code %.0f", code)
			}
			args, _ := status["args"].([]any)
			if at := slices.Index(args, any("--model")); at >= 0 && at+1 < len(args) {
				file, _ = args[at+1].(string)
			}
		}
		m.Format, m.Loaded = "gguf", &loaded
		m.Quantization = strings.ToUpper(cmp.Or(QuantizationIn(path.Base(file)), QuantizationIn(m.ID)))
	}
}

// refusesLoad holds while the router has a server for the model. A request wakes that, or waits for it.
func (m *Model) refusesLoad() bool { return m.IsLoaded() || m.loading || m.Asleep }

func loadOnRouter(ctx context.Context, e *Engine, m *Model, _ int) (began time.Time, err error) {
	if !e.State().Router || m.refusesLoad() {
		return time.Time{}, nil
	}
	began = time.Now()
	return began, reloadOnRouter(ctx, e, m)
}

func reloadOnRouter(ctx context.Context, e *Engine, m *Model) error {
	if now := e.State().Find(m.ID); now != nil && now.refusesLoad() {
		return nil
	}
	if err := e.command(ctx, "/models/load", map[string]any{"model": m.ID}); err != nil {
		return err
	}
	return e.awaitLoaded(ctx, m.ID, true)
}

func unloadOnRouter(ctx context.Context, e *Engine, m *Model) error {
	if !e.State().Router {
		return ErrCannotUnload
	}
	return e.command(ctx, "/models/unload", map[string]any{"model": m.ID})
}
