package diagnose

import (
	"slices"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

const maxModels = 32

// A model is what is remembered of one model on one engine.
type model struct {
	engine, name string
	residence
	prefill prefillRate
	speeds  speeds
}

// models holds those used most recently, the latest first.
type models []*model

func (ms *models) find(rec *record.Record) *model {
	at := slices.IndexFunc(*ms, func(m *model) bool { return m.name == rec.Model && m.engine == rec.Engine })
	if at < 0 {
		at = min(len(*ms), maxModels-1)
		*ms = append((*ms)[:at], &model{engine: rec.Engine, name: rec.Model})
	}
	found := (*ms)[at]
	copy((*ms)[1:], (*ms)[:at])
	(*ms)[0] = found
	return found
}

// observe shows an engine's state to all its models: one is often unloaded by a request for another.
func (ms models) observe(rec *record.Record, state *engine.State) {
	for _, m := range ms {
		if m.engine == rec.Engine {
			m.observe(state, rec.Time)
		}
	}
}

func (m *model) observe(state *engine.State, sent time.Time) {
	if !state.Probed.After(m.probed) {
		return
	}
	m.probed = state.Probed
	switch listed := state.Find(m.name); {
	case listed == nil || listed.Loaded == nil:
	case *listed.Loaded:
		// A state from after the next request was sent may tell of that one's load, or its expiry.
		if state.Probed.After(m.served) && state.Probed.Before(sent) {
			m.context = listed.ContextLength
			if !m.served.IsZero() && listed.Expires.After(m.served) {
				m.keptFor = listed.Expires.Sub(m.served)
			}
		}
	case !m.absent.After(m.served):
		m.absent = state.Probed
	}
}

// residence follows whether a model is in memory. An engine's state may be some seconds old, so
// each fact counts only if it is newer than the model's last request.
type residence struct {
	probed       time.Time
	served       time.Time     // when its last request ended
	absent       time.Time     // when it was first seen not to be loaded since
	dismissed    time.Time     // when a client had it unloaded
	keptFor      time.Duration // its idle timeout, if that has been seen
	context      int           // the length that it was last seen loaded with
	askedContext int           // the last request's num_ctx, or 0

	quickestLoadMs, lastLoadMs float64 // Ollama reports some load time for every request
}

// prefillRate is what a token takes to read when it is not cached. Recent and long prompts weigh most.
type prefillRate struct{ ms, tokens float64 }

func (r *prefillRate) add(ms float64, tokens int) {
	const fewest, decay = 64, 0.75 // fewer tokens show the cost of a request, not of its tokens
	if tokens >= fewest && ms > 0 {
		r.ms, r.tokens = r.ms*decay+ms, r.tokens*decay+float64(tokens)
	}
}

// perToken returns milliseconds, or 0 when the rate is not known.
func (r *prefillRate) perToken() float64 { return r.ms / max(r.tokens, 1) }
