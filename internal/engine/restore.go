package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"
)

// Ollama gives a model that stays for good an expiry some 290 years away.
const forever = 100 * 365 * 24 * time.Hour

// Restore brings back what the engine held in an earlier state, after the used models have been run on it.
// It tells loading of each model that it is about to load.
func (e *Engine) Restore(ctx context.Context, earlier *State, used []string, loading func(model string)) (failures error) {
	if !earlier.SwapsModels() {
		return nil
	}
	fail := func(model string, err error) {
		if err != nil && !errors.Is(err, ErrCannotUnload) {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", model, err))
		}
	}
	for _, model := range used {
		if !earlier.wouldStillHold(earlier.Find(model)) && e.Refresh(ctx, 0).Holds(model) {
			fail(model, e.Unload(ctx, model))
		}
	}
	for _, m := range earlier.Models {
		if !earlier.wouldStillHold(&m) {
			continue
		}
		now, wasUsed := e.Refresh(ctx, 0), slices.Contains(used, m.ID)
		// A load call evicts nothing from LM Studio, so a model that left it had expired.
		untouched := !wasUsed && (now.Holds(m.ID) || len(m.instances) > 0)
		if !untouched && !now.HoldsAs(&m) && !now.hasOnlyRenewed(&m) {
			loading(m.ID)
			fail(m.ID, e.reload(ctx, &m))
		}
	}
	return failures
}

// wouldStillHold reports whether a model of this state, left alone, would be in memory now.
// An expiry that had passed already is that of a model in use, and tells nothing.
func (s *State) wouldStillHold(m *Model) bool {
	return m != nil && m.IsLoaded() && (!m.Expires.After(s.Probed) || m.Expires.After(time.Now()))
}

// HoldsAs reports whether a model is loaded just as it was in an earlier state.
func (s *State) HoldsAs(earlier *Model) bool {
	m := s.Find(earlier.ID)
	return s.Holds(earlier.ID) && m.ContextLength == earlier.ContextLength && reflect.DeepEqual(m.instances, earlier.instances) &&
		(m.Expires.Equal(earlier.Expires) || m.isPinned() && earlier.isPinned())
}

// hasOnlyRenewed holds for a model whose keep-alive was mostly spent, and has begun again as after any request.
// Ollama takes the time that it is given for every later request too, so the little that was left would cost a load.
func (s *State) hasOnlyRenewed(earlier *Model) bool {
	m := s.Find(earlier.ID)
	return s.Holds(earlier.ID) && m.ContextLength == earlier.ContextLength && !m.isPinned() &&
		time.Until(m.Expires) > 2*time.Until(earlier.Expires) && !earlier.Expires.IsZero()
}

func (m *Model) isPinned() bool { return time.Until(m.Expires) > forever }

func (e *Engine) reload(ctx context.Context, m *Model) error {
	switch state := e.State(); {
	case state.Kind == Ollama:
		return e.reloadOllama(ctx, m)
	case state.Kind == LMStudio:
		return e.reloadLMStudio(ctx, m)
	case state.Kind == LlamaSwap: // any request to a model's own server starts that
		if _, err := e.Ask(ctx, http.MethodGet, "/upstream/"+escapedName(m.ID)+"/health", nil, nil, true); err != nil {
			return causeOf(err)
		}
		if !e.Refresh(ctx, 0).Holds(m.ID) {
			return errors.New("it did not start")
		}
		return nil
	}
	_, err := e.Load(ctx, m.ID, 0)
	return err
}

func (e *Engine) reloadOllama(ctx context.Context, m *Model) error {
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

func (e *Engine) reloadLMStudio(ctx context.Context, m *Model) error {
	if len(m.instances) == 0 { // before 0.4.0 only a request loads a model
		return e.command(ctx, "/v1/completions", map[string]any{"model": m.ID, "prompt": ".", "max_tokens": 1})
	}
	if err := e.Unload(ctx, m.ID); err != nil {
		return err
	}
	for _, was := range m.instances {
		request := map[string]any{"model": m.ID}
		maps.Copy(request, was.Config)
		// The call takes fewer settings than the list shows.
		maps.DeleteFunc(request, func(name string, _ any) bool {
			return !slices.Contains([]string{"model", "context_length", "eval_batch_size", "flash_attention", "num_experts", "offload_kv_cache_to_gpu"}, name)
		})
		if err := e.command(ctx, "/api/v1/models/load", request); err != nil {
			return err
		}
	}
	if !e.Refresh(ctx, 0).HoldsAs(m) {
		return errors.New("it is loaded again, but with a name or a setting that only the app can set")
	}
	return nil
}
