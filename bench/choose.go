package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"asiai-proxy/internal/engine"
)

// A contender is a Contender with the engine to call.
type contender struct {
	Contender
	engine *engine.Engine
	kind   engine.Kind
	local  bool
	found  *engine.State // before the benchmark

	warmUpPrompt *int // its tokens, which include the chat template
}

// An offer is one model that an engine has.
type offer struct {
	engine *engine.Engine
	model  engine.Model
	name   modelName
}

func (o offer) String() string { return o.model.ID + "@" + o.engine.Name() }

func (o offer) quantization() string { return cmp.Or(o.model.Quantization, o.name.quantization) }

func (o offer) contender() *contender {
	state := o.engine.State()
	return &contender{
		Contender: Contender{state.Name, o.model.ID}, engine: o.engine, kind: state.Kind, found: state,
		local: o.engine.Local() && !state.RunsElsewhere(o.model.ID),
	}
}

// A chooser decides which model runs on which engine.
type chooser struct {
	engines []*engine.Engine
	offers  []offer
	warn    func(code, format string, args ...any)
}

func newChooser(registry *engine.Registry, wanted []string, warn func(code, format string, args ...any)) (*chooser, error) {
	c, known := &chooser{warn: warn}, registry.Engines()
	if len(known) == 0 {
		return nil, errors.New(registry.NoneFound())
	}
	engines := known
	if len(wanted) > 0 {
		engines = nil
	}
	for _, name := range wanted {
		named := enginesNamed(known, name)
		if len(named) == 0 {
			return nil, badChoice("no engine is named %q; there are: %s", name, listOf(known))
		}
		engines = append(engines, keep(named, func(e *engine.Engine) bool { return !slices.Contains(engines, e) })...)
	}
	var problems []string
	for _, e := range engines {
		state := e.State()
		if !state.Up {
			problems = append(problems, e.String()+": "+state.Problem)
			warn("engine_down", "No answer from %s: %s. It is left out; start it and run again.", e, state.Problem)
			continue
		}
		c.engines = append(c.engines, e)
		for _, m := range state.Models {
			if !m.Embedding {
				c.offers = append(c.offers, offer{e, m, parseModelName(m.ID)})
			}
		}
	}
	if len(c.engines) == 0 {
		return nil, errors.New("no answer from " + strings.Join(problems, "; "))
	}
	return c, nil
}

// enginesNamed returns the engine of that name, or else all of that kind. llamacpp finds llama.cpp.
func enginesNamed(engines []*engine.Engine, name string) []*engine.Engine {
	plain := strings.NewReplacer(".", "", "-", "", "_", "", " ", "").Replace
	for _, matches := range []func(*engine.Engine) bool{
		func(e *engine.Engine) bool { return e.Name() == name || e.IsBehind(name) },
		func(e *engine.Engine) bool { return strings.EqualFold(plain(e.Name()), plain(name)) },
		func(e *engine.Engine) bool { return strings.EqualFold(plain(string(e.State().Kind)), plain(name)) },
	} {
		if found := keep(engines, matches); len(found) > 0 {
			return found
		}
	}
	return nil
}

func listOf[T fmt.Stringer](items []T) string {
	const most = 20
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, item.String())
	}
	if len(items) > most {
		names = append(names, fmt.Sprintf("and %d more", len(items)-most))
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// choose returns the contenders for the models that the user named, engine by engine.
func (c *chooser) choose(models []string) (chosen []*contender, err error) {
	var all []offer
	for _, wanted := range models {
		name, engines := strings.TrimSpace(wanted), c.engines
		// LM Studio has @ in its names, so it pins only if an engine's name follows.
		if at := strings.LastIndex(name, "@"); at > 0 && len(enginesNamed(engines, name[at+1:])) > 0 {
			name, engines = name[:at], enginesNamed(engines, name[at+1:])
		}
		found, err := c.match(name, engines)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	for _, e := range c.engines {
		own := keep(all, func(o offer) bool { return o.engine == e })
		if len(own) == 0 {
			c.warn("model_missing", "%s is left out: it has no model that is surely %s. To add one of its own, give -m NAME@%s; it has: %s.",
				e.Name(), strings.Join(models, " or "), e.Name(), listOf(c.offersOf(e)))
		}
		for _, same := range groupBy(own, func(o offer) string { return o.model.ID }) {
			chosen = append(chosen, same[0].contender())
		}
	}
	c.warnOfQuantizations(all)
	return chosen, nil
}

func (c *chooser) offersOf(engines ...*engine.Engine) []offer {
	return keep(c.offers, func(o offer) bool { return slices.Contains(engines, o.engine) })
}

// match finds one model on each engine that has it.
func (c *chooser) match(name string, engines []*engine.Engine) (found []offer, err error) {
	offers := c.offersOf(engines...)
	exact := keep(offers, func(o offer) bool {
		listed := o.engine.State().Find(name)
		return listed != nil && listed.ID == o.model.ID
	})
	wanted := parseModelName(name)
	if len(exact) > 0 {
		wanted = exact[0].name
	}
	alike := keep(offers, func(o offer) bool {
		// A name without a size stands for a model with one only if it is nobody's own name.
		return wanted.family != "" && o.name.family == wanted.family && (o.name.size == wanted.size || wanted.size == "" && len(exact) == 0) &&
			(wanted.quantization == "" || o.quantization() == "" || bitsOf(o.quantization()) == bitsOf(wanted.quantization))
	})
	if len(groupBy(alike, func(o offer) string { return o.name.size })) > 1 {
		return nil, ambiguous(name, alike)
	}
	for _, e := range engines {
		onEngine := func(o offer) bool { return o.engine == e }
		candidates := keep(exact, onEngine)
		if len(candidates) == 0 {
			candidates = narrow(keep(alike, onEngine), wanted, exact)
		}
		if len(e.State().Models) == 0 && e.State().Kind != engine.Ollama { // it lists nothing, so only it can tell
			candidates = []offer{{e, engine.Model{ID: name}, wanted}}
		}
		if len(candidates) > 1 {
			return nil, ambiguous(name, candidates)
		}
		found = append(found, candidates...)
	}
	if len(found) == 0 {
		return nil, badChoice("no engine has the model %q; there are: %s", name, listOf(offers))
	}
	return found, nil
}

// narrow prefers the very quantization that was asked for or that the named model has, and then
// the instruction-tuned model, which is what a name that does not say stands for on Ollama.
func narrow(candidates []offer, wanted modelName, exact []offer) []offer {
	quantization := wanted.quantization
	if len(exact) > 0 {
		quantization = exact[0].quantization()
	}
	for _, preferred := range []func(offer) bool{
		func(o offer) bool { return o.name.tuned },
		func(o offer) bool { return quantization != "" && strings.EqualFold(o.quantization(), quantization) },
	} {
		if fewer := keep(candidates, preferred); len(fewer) > 0 {
			candidates = fewer
		}
	}
	return candidates
}

func ambiguous(name string, candidates []offer) error {
	return badChoice("the model %q could be any of: %s; give -m for each one that you mean", name, listOf(candidates))
}

func (c *chooser) warnOfQuantizations(chosen []offer) {
	known := keep(chosen, func(o offer) bool { return o.quantization() != "" })
	for _, same := range groupBy(known, func(o offer) string { return o.name.family + "/" + o.name.size }) {
		if len(groupBy(same, func(o offer) string { return strings.ToLower(o.quantization()) })) == 1 ||
			len(groupBy(same, func(o offer) *engine.Engine { return o.engine })) == 1 {
			continue
		}
		var each []string
		for _, o := range same {
			each = append(each, o.quantization()+" on "+o.engine.Name())
		}
		c.warn("quantization_differs", "The weights differ: %s. Fewer bits run faster; to compare the engines alone, give each the same.", strings.Join(each, ", "))
	}
}

// shared returns the name of the model that the most engines have; of those, the one most loaded.
func (c *chooser) shared() (string, error) {
	own := keep(c.offers, func(o offer) bool { return !o.model.Remote && !strings.Contains(o.name.family, "embed") })
	if len(own) == 0 {
		return "", fmt.Errorf("no model is listed by %s; load one, or name it with -m", listOf(c.engines))
	}
	loaded := func(offers []offer) int { return len(keep(offers, func(o offer) bool { return o.model.IsLoaded() })) }
	engines := func(offers []offer) int {
		return len(groupBy(offers, func(o offer) *engine.Engine { return o.engine }))
	}
	best := slices.MinFunc(groupBy(own, func(o offer) string { return o.name.family + "/" + o.name.size }), func(a, b []offer) int {
		return cmp.Or(engines(b)-engines(a), loaded(b)-loaded(a), cmp.Compare(a[0].model.ID, b[0].model.ID))
	})
	// Of its spellings, take the one that finds it on the most engines.
	name, most := best[0].model.ID, 0
	for _, o := range best {
		for _, spelling := range []string{o.model.ID, strings.ReplaceAll(strings.TrimSpace(o.name.family+" "+o.name.size), " ", "-")} {
			found, _ := c.match(spelling, c.engines) // an ambiguous one finds nothing, and is reported if none does better
			if score := len(found)*(len(c.engines)+1) + loaded(found); score > most {
				name, most = spelling, score
			}
		}
	}
	return name, nil
}
