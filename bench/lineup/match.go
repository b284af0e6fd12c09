package lineup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/internal/engine"
)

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
	if kinds(alike, func(o offer) string { return o.name.size }) > 1 {
		return nil, ambiguous(name, alike)
	}
	for _, e := range engines {
		onEngine := func(o offer) bool { return o.engine == e }
		candidates := keep(exact, onEngine)
		if len(candidates) == 0 {
			candidates = narrow(keep(alike, onEngine), wanted, exact)
		}
		if e.State().ListsNothing() {
			candidates = []offer{{e, engine.Model{ID: name}, wanted}}
		}
		if len(candidates) > 1 {
			return nil, ambiguous(name, candidates)
		}
		found = append(found, candidates...)
	}
	if len(found) == 0 {
		return nil, plan.BadChoicef("no engine has the model %q; there are: %s", name, listOf(offers))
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
	return plan.BadChoicef("the model %q could be any of: %s; give -m for each one that you mean", name, listOf(candidates))
}

// shared returns the name of the model that the most engines have; of those, the one most loaded.
func (c *chooser) shared() (string, error) {
	own := keep(c.offers, func(o offer) bool {
		isRunElsewhere := o.model.Remote && !o.model.IsLoaded() // one that is loaded is on the user's own cluster
		return !isRunElsewhere && !strings.Contains(o.name.family, "embed")
	})
	if len(own) == 0 {
		return "", fmt.Errorf("no model is listed by %s; load one, or name it with -m", listOf(c.engines))
	}
	loaded := func(offers []offer) int {
		return lo.CountBy(offers, func(o offer) bool { return o.model.IsLoaded() || o.model.Asleep })
	}
	best := slices.MinFunc(lo.PartitionBy(own, offer.familyAndSize), func(a, b []offer) int {
		return cmp.Or(kinds(b, engineOf)-kinds(a, engineOf), loaded(b)-loaded(a), cmp.Compare(a[0].model.ID, b[0].model.ID))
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
