package engine

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/text"
)

// A NoRoute says why no engine can take a request.
type NoRoute struct {
	Status  int
	Code    string
	Message string
}

// Only returns the engine that takes every request, if the user named just one.
func (r *Registry) Only() *Engine {
	if all := r.all(); len(all) == 1 && !all[0].detected {
		return all[0]
	}
	return nil
}

// Pinned returns the engine with this name.
func (r *Registry) Pinned(name string) (*Engine, *NoRoute) {
	named := func() *Engine {
		return first(r.Engines(), func(e *Engine) bool { return strings.EqualFold(e.Name(), name) || e.URL.Host == name })
	}
	if named() == nil {
		r.lookFor(func() bool { return named() != nil }, nil)
	}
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
	if model == "" && family != dialect.Ollama { // on the shared paths Ollama does nothing without one
		others := without(r.speakers(family), func(e *Engine) bool { return e.State().Traits().strictNames })
		if e := chooseResponding(others, model); e != nil {
			return e, nil
		}
	}
	if e := chooseResponding(r.speakers(family), model); e != nil {
		return e, nil
	}
	guess, _ := r.decide(family, model)
	if !isUp(guess) {
		guess = nil
	}
	r.lookFor(func() bool { return isUp(choose(r.speakers(family), model)) }, guess)
	return r.decide(family, model)
}

// lookFor looks again, since an engine or a model may just have arrived, until it is found or no look is worth
// waiting for. guess, which may be nil, takes the request otherwise, and so needs no look.
func (r *Registry) lookFor(found func() bool, guess *Engine) {
	since := time.Now()
	if guess != nil { // an app that always sends a made-up name should not pay for a look each time
		since = since.Add(-recently)
	}
	r.lookAround(r.life, since, found, func(e *Engine) time.Duration {
		switch s := e.State(); {
		case e == guess:
			return spared
		case guess != nil && !guess.State().Traits().strictNames: // which would only refuse the name
			return s.worthAGlance()
		case s.isSlow() && !s.Up:
			return 0
		}
		return lookTimeout
	})
}

func (r *Registry) decide(family dialect.Family, model string) (*Engine, *NoRoute) {
	engines := r.Speakers(family)
	if e := choose(engines, model); e != nil {
		return e, nil
	}
	if len(engines) == 0 {
		return nil, r.noEngine()
	}
	// On a path that many products share, a refusal from the model's engine beats an answer from another model.
	if e := choose(r.Engines(), model); e != nil && !family.HasOwner() {
		return e, nil
	}
	// No engine lists the model. Where only one could have it, that one knows best what to say;
	// otherwise a guess could make llama.cpp answer with another model, or mlx-lm download this one.
	up := without(engines, func(e *Engine) bool { return !isUp(e) })
	listsNothing := func(e *Engine) bool { return e.State().ListsNothing() }
	hidesSome := func(e *Engine) bool { return e.State().Traits().hidesModels }
	switch hiding := cmp.Or(first(up, listsNothing), first(up, hidesSome), first(engines, listsNothing)); {
	case hiding != nil:
		return hiding, nil
	case len(up) <= 1, family == dialect.Ollama:
		return cmp.Or(first(engines, isUp), engines[0]), nil
	}
	return nil, unknownModel(up, model)
}

// Next returns the engine to ask once e has answered 404 to a request that names no model, or nil. It is
// on this machine, since the request may carry a key that was meant for another.
func (r *Registry) Next(family dialect.Family, e *Engine) *Engine {
	speakers := r.speakers(family)
	if family == dialect.Ollama || !slices.Contains(speakers, e) { // there a 404 is an answer
		return nil
	}
	return first(speakers[slices.Index(speakers, e)+1:], func(next *Engine) bool {
		return isUp(next) && next.Local() && !next.State().Traits().answersAnyPath && next.Responds()
	})
}

// Speakers returns the engines that serve a family of paths, or all when none is known to.
func (r *Registry) Speakers(family dialect.Family) []*Engine {
	if speakers := r.speakers(family); len(speakers) > 0 {
		return speakers
	}
	return r.Engines()
}

func (r *Registry) speakers(family dialect.Family) []*Engine {
	return without(r.Engines(), func(e *Engine) bool { return !e.State().Kind.Speaks(family) })
}

// Up returns the Speakers that are up.
func (r *Registry) Up(family dialect.Family) []*Engine {
	return without(r.Speakers(family), func(e *Engine) bool { return !isUp(e) })
}

// without copies the list only if it has to, since routing is on the relay's path.
func without(engines []*Engine, drop func(*Engine) bool) []*Engine {
	if !slices.ContainsFunc(engines, drop) {
		return engines
	}
	return slices.DeleteFunc(slices.Clone(engines), drop)
}

func isUp(e *Engine) bool { return e != nil && e.State().Up }

// chooseResponding returns an engine that is up, or nil. While another could take the request, it passes over one that has stopped.
func chooseResponding(engines []*Engine, model string) *Engine {
	best := choose(engines, model)
	if !isUp(best) {
		return nil
	}
	isRival := func(e *Engine) bool { return e != best && isUp(e) && e.State().serves(model) }
	if !slices.ContainsFunc(engines, isRival) || best.Responds() {
		return best
	}
	return chooseResponding(without(engines, func(e *Engine) bool { return e == best }), model)
}

// choose prefers an engine that is up, then one that has the model loaded, then the first.
func choose(engines []*Engine, model string) (best *Engine) {
	bestRank := 0
	for _, e := range engines {
		s, rank := e.State(), 0
		switch {
		case !s.serves(model):
		case !s.Up:
			rank = 1
		case !s.Holds(model):
			rank = 2
		default:
			rank = 3
		}
		if rank > bestRank {
			best, bestRank = e, rank
		}
	}
	return best
}

func first(engines []*Engine, match func(*Engine) bool) *Engine {
	return lo.FindOrElse(engines, nil, match)
}

// NoneFound says where no engine was found, and what to do.
func (r *Registry) NoneFound() string {
	return "No engine found on " + strings.Join(r.hosts(), ", ") +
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
