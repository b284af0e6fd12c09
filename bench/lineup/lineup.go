// Package lineup decides which model runs on which engine.
package lineup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/engine"
)

// An Entry is one model on one engine.
type Entry struct {
	Engine *engine.Engine
	Model  string
}

// Choose returns what the options name among the engines. If they name no model it picks one, and returns that too:
// the likely one if every engine has it, or else the one that most share.
func Choose(engines []*engine.Engine, o plan.Options, likely string, warn func(warning.Warning)) (entries []Entry, picked string, err error) {
	c, err := newChooser(engines, o.Engines, warn)
	if err != nil {
		return nil, "", err
	}
	models := o.Models
	if len(models) == 0 {
		picked = likely
		if found, _ := c.match(likely, c.engines); likely == "" || len(found) < len(c.engines) {
			if picked, err = c.shared(); err != nil {
				return nil, "", err
			}
		}
		models = []string{picked}
	}
	entries, err = c.choose(models)
	return entries, picked, err
}

// An offer is one model that an engine has.
type offer struct {
	engine *engine.Engine
	model  engine.Model
	name   modelName
}

func (o offer) String() string { return o.model.ID + "@" + o.engine.Name() }

func (o offer) quantization() string { return cmp.Or(o.model.Quantization, o.name.quantization) }

func (o offer) familyAndSize() string { return o.name.family + "/" + o.name.size }

// kinds counts the different keys among the offers.
func kinds[K comparable](offers []offer, key func(offer) K) int { return len(lo.UniqBy(offers, key)) }

func engineOf(o offer) *engine.Engine { return o.engine }

func keep[T any](items []T, wanted func(T) bool) []T {
	return lo.Filter(items, func(item T, _ int) bool { return wanted(item) })
}

// A chooser decides which model runs on which engine.
type chooser struct {
	engines []*engine.Engine
	offers  []offer
	warn    func(warning.Warning)
}

func newChooser(known []*engine.Engine, wanted []string, warn func(warning.Warning)) (*chooser, error) {
	c, engines := &chooser{warn: warn}, known
	if len(wanted) > 0 {
		engines = nil
	}
	for _, name := range wanted {
		named := enginesNamed(known, name)
		if len(named) == 0 {
			return nil, plan.BadChoicef("no engine is named %q; there are: %s", name, listOf(known))
		}
		engines = lo.Union(engines, named)
	}
	var problems []string
	for _, e := range engines {
		state := e.State()
		if !state.Up {
			problems = append(problems, e.String()+": "+state.Problem)
			warn(warning.EngineDown.With(e, state.Problem))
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
	names := lo.Map(items[:min(len(items), most)], func(item T, _ int) string { return item.String() })
	if len(items) > most {
		names = append(names, fmt.Sprintf("and %d more", len(items)-most))
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// choose returns the entries for the models that the user named, engine by engine.
func (c *chooser) choose(models []string) (chosen []Entry, err error) {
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
			c.warn(warning.ModelMissing.With(e.Name(), strings.Join(models, " or "), listOf(c.offersOf(e))))
		}
		for _, o := range lo.UniqBy(own, func(o offer) string { return o.model.ID }) {
			chosen = append(chosen, Entry{e, o.model.ID})
		}
	}
	c.warnOfQuantizations(all)
	return chosen, nil
}

func (c *chooser) offersOf(engines ...*engine.Engine) []offer {
	return keep(c.offers, func(o offer) bool { return slices.Contains(engines, o.engine) })
}

func (c *chooser) warnOfQuantizations(chosen []offer) {
	known := keep(chosen, func(o offer) bool { return o.quantization() != "" })
	for _, same := range lo.PartitionBy(known, offer.familyAndSize) {
		if kinds(same, func(o offer) string { return strings.ToLower(o.quantization()) }) == 1 ||
			kinds(same, engineOf) == 1 {
			continue
		}
		each := lo.Map(same, func(o offer, _ int) string { return o.quantization() + " on " + o.engine.Name() })
		c.warn(warning.QuantizationDiffers.With(strings.Join(each, ", ")))
	}
}
