package engine

import (
	"context"
	"errors"
	"fmt"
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
			fail(m.ID, earlier.Traits().reload(ctx, e, &m))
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
	if !s.Holds(earlier.ID) {
		return false
	}
	m := s.Find(earlier.ID)
	spent, left := m.Expires.Sub(earlier.Expires), time.Until(earlier.Expires)
	return m.ContextLength == earlier.ContextLength && !m.isPinned() && spent > left && !earlier.Expires.IsZero()
}

func (m *Model) isPinned() bool { return time.Until(m.Expires) > forever }
