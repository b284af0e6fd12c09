package engine

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/text"
)

// A NoRoute says why no engine can take a request.
type NoRoute struct {
	Status  int
	Code    string
	Message string
}

// How long a request waits for a look at the engines before it goes on with what is known.
const maxLookDelay = time.Second

// AwaitFirstLook holds the requests that arrive right at the start until the engines are identified.
func (r *Registry) AwaitFirstLook() {
	select {
	case <-r.ready:
	default:
		awaitLook(r.ready, maxLookDelay-time.Since(r.started))
	}
}

func awaitLook(done <-chan struct{}, patience time.Duration) {
	select {
	case <-done:
	case <-time.After(patience):
	}
}

// Only returns the engine that takes every request, if the user named just one.
func (r *Registry) Only() *Engine {
	if len(r.all) != 1 || r.all[0].detected {
		return nil
	}
	return r.all[0]
}

// LookAgain is for a request that what is known cannot serve: an engine or model may just have arrived.
// A server that leaves probes unanswered is left to the routine ones, or it would delay every such request.
func (r *Registry) LookAgain() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.refresh(context.Background(), minProbeGap, func(e *Engine) bool { return e.State().timedOut })
	}()
	awaitLook(done, maxLookDelay)
}

// Pinned returns the engine with this name.
func (r *Registry) Pinned(name string) (*Engine, *NoRoute) {
	named := func() *Engine {
		return first(r.Engines(), func(e *Engine) bool { return strings.EqualFold(e.Name(), name) || e.URL.Host == name })
	}
	if e := named(); e != nil {
		return e, nil
	}
	r.LookAgain()
	if e := named(); e != nil {
		return e, nil
	}
	names := r.Names()
	if len(names) == 0 {
		return nil, r.noEngine()
	}
	return nil, &NoRoute{http.StatusNotFound, "unknown_engine",
		fmt.Sprintf("No engine is named %q. There are: %s.", text.Name(name), strings.Join(names, ", "))}
}

// Route chooses the engine for a request to a family of paths, which may name a model.
func (r *Registry) Route(family dialect.Family, model string) (*Engine, *NoRoute) {
	if e := choose(r.Speakers(family), model); e != nil && e.State().Up {
		return e, nil
	}
	// An app that always sends one made-up name should not pay for a look each time.
	if last := r.lastUnlisted.Load(); last == nil || *last != model {
		r.LookAgain()
	}
	r.lastUnlisted.Store(nil)
	engines := r.Speakers(family)
	if e := choose(engines, model); e != nil {
		return e, nil
	}
	// No engine lists the model. Where only one could have it, that one knows best what to say;
	// otherwise a guess could make llama.cpp answer with another model, or mlx-lm download this one.
	up := slices.DeleteFunc(slices.Clone(engines), func(e *Engine) bool { return !e.State().Up })
	unlisted := first(engines, func(e *Engine) bool { return len(e.State().Models) == 0 && e.State().Kind != Ollama })
	switch {
	case len(engines) == 0:
		return nil, r.noEngine()
	case len(up) == 1 && (unlisted == nil || unlisted == up[0]):
		r.lastUnlisted.Store(&model)
		return up[0], nil
	case unlisted != nil:
		return unlisted, nil
	case len(up) == 0, family == dialect.Ollama:
		return append(up, engines...)[0], nil
	}
	return nil, unknownModel(up, model)
}

// Speakers returns the engines that serve a family of paths, or all when none is known to.
func (r *Registry) Speakers(family dialect.Family) []*Engine {
	engines := r.Engines()
	silent := func(e *Engine) bool { return !e.State().Kind.Speaks(family) }
	if !slices.ContainsFunc(engines, silent) {
		return engines
	}
	if speakers := slices.DeleteFunc(slices.Clone(engines), silent); len(speakers) > 0 {
		return speakers
	}
	return engines
}

// choose prefers an engine that is up, then one that has the model loaded, then the first.
func choose(engines []*Engine, model string) (best *Engine) {
	bestRank := 0
	for _, e := range engines {
		s, rank := e.State(), 1
		m := s.Find(model)
		if m == nil && model != "" {
			continue
		}
		if s.Up {
			if rank++; m != nil && m.IsLoaded() {
				rank++
			}
		}
		if rank > bestRank {
			best, bestRank = e, rank
		}
	}
	return best
}

func first(engines []*Engine, match func(*Engine) bool) *Engine {
	if at := slices.IndexFunc(engines, match); at >= 0 {
		return engines[at]
	}
	return nil
}

// NoneFound says where no engine was found, and what to do.
func (r *Registry) NoneFound() string {
	return "No engine found on " + strings.Join(r.Places(), ", ") +
		". Start one (such as `ollama serve`), name it with --upstream URL, or try --demo."
}

func (r *Registry) noEngine() *NoRoute {
	return &NoRoute{http.StatusBadGateway, "no_engine", r.NoneFound()}
}

func unknownModel(engines []*Engine, model string) *NoRoute {
	const shown = 8
	var offers []string
	for _, e := range engines {
		var ids []string
		for _, m := range e.State().Models {
			ids = append(ids, m.ID)
		}
		if len(ids) > shown {
			ids = append(ids[:shown], "...")
		}
		offers = append(offers, e.Name()+" has ["+strings.Join(ids, ", ")+"]")
	}
	return &NoRoute{http.StatusNotFound, "unknown_model", fmt.Sprintf(
		"No engine lists the model %q: %s. To send it to one anyway, put /_asiai/to/NAME before the path.",
		text.Name(model), strings.Join(offers, "; "))}
}
