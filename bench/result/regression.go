package result

import (
	"cmp"
	"math"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

// leastDelayMs keeps a few milliseconds of scheduling from counting as a loss of time.
const leastDelayMs = 25

// A Regression is a result that is surely worse than an earlier one of its series, and was so again when measured anew.
type Regression struct {
	Subject
	Metric        string    `json:"metric"`
	Prompt        string    `json:"prompt,omitempty"` // set if only this one is slower
	BaselineID    int64     `json:"baseline_id"`
	Baseline      float64   `json:"baseline"`
	Current       float64   `json:"current"`
	ChangePercent float64   `json:"change_percent"`
	Interval      *Interval `json:"interval_percent,omitempty"`
	Changes       []string  `json:"changes,omitempty"` // in the setup, since the baseline
	Message       string    `json:"message"`

	// What the changes and the message are worded from.
	By            Metric          `json:"-"`
	Scope         Scope           `json:"-"`
	BaselineTime  time.Time       `json:"-"`
	BaselineLabel string          `json:"-"`
	SetupChanges  []record.Change `json:"-"`
}

// A loss is the gap from one earlier result to the present one.
type loss struct {
	Gap
	from    *Baseline
	prompts []string
}

// Suspects reports whether a result may have regressed, so that it is worth measuring again.
func (rules Rules) Suspects(now *Baseline, history []*Baseline) bool {
	return lo.SomeBy(rules.checked(), func(m Metric) bool {
		overall, single := rules.losses(m, now, history)
		// One prompt of several is slower by luck so often that it must be a regression already.
		return worstOf(single, func(loss) bool { return true }) != nil || lo.SomeBy(overall, func(l loss) bool {
			return l.isLarge() && l.favours <= 0 && l.test.Log-max(l.test.Error, l.wander) > logOf(Matters)
		})
	})
}

// Regressions checks a result against every earlier one, so that no decline can hide by being slow, and reports the
// greatest sure loss for each metric. The rounds from again on, which were made because it was suspect, must show the
// loss by themselves. checked is false if no earlier result can serve.
func (rules Rules) Regressions(subject Subject, now *Baseline, history []*Baseline, again int) (found []Regression, checked bool) {
	for _, m := range rules.checked() {
		overall, single := rules.losses(m, now, history)
		checked = checked || len(overall) > 0
		anew := func(before, now []float64) Gap { return apart(before, lo.Drop(now, again-1)) }
		confirmed := func(l loss) bool {
			return again > 0 && m.gap(anew, l.from.Samples[m.Name], now.Samples[m.Name], l.prompts).isLarge()
		}
		worst := cmp.Or(worstOf(overall, confirmed), worstOf(single, confirmed))
		if worst == nil {
			continue
		}
		x := Regression{
			Subject: subject, Metric: m.Name, BaselineID: worst.from.ID, Baseline: worst.a, Current: worst.b,
			ChangePercent: worst.change(), Interval: worst.changeInterval(), By: m, Scope: worst.scope,
			BaselineTime: worst.from.Time, BaselineLabel: worst.from.Label,
			SetupChanges: worst.from.changesTo(now.Setup, now.Settings),
		}
		if len(worst.prompts) < len(sharedPrompts(worst.from.Samples[m.Name], now.Samples[m.Name])) {
			x.Prompt = worst.scope.Prompts[0]
		}
		found = append(found, x)
	}
	return found, checked
}

func (rules Rules) losses(m Metric, now *Baseline, history []*Baseline) (overall, single []loss) {
	current := now.Samples[m.Name]
	for _, earlier := range history {
		before := earlier.Samples[m.Name]
		prompts := sharedPrompts(before, current)
		// One round of a few prompts may have been a lucky one.
		if rounds, _ := m.levels(before, current, prompts); len(lo.Compact(rounds)) < lo.Ternary(rules.IsLong, 1, 2) {
			continue
		}
		on := func(prompts []string) loss {
			g := m.gap(apart, before, current, prompts)
			g.favours = m.favours(earlier.Output, now.Output)
			g.allowForPace(earlier.Paces, now.Paces, earlier.Setup, now.Setup)
			return loss{g, earlier, prompts}
		}
		overall = append(overall, on(prompts))
		for i := 0; i < len(prompts) && len(prompts) > 1 && !rules.IsLong && !rules.Together; i++ {
			single = append(single, on(prompts[i:i+1]))
		}
	}
	// History may show that the machine wanders more from day to day than from round to round.
	between := math.Sqrt2 * stats.Scatter(lo.Map(overall, func(l loss, _ int) float64 { return l.test.Log }))
	for _, losses := range [][]loss{overall, single} {
		for i := range losses {
			losses[i].wander = max(losses[i].wander, between)
		}
	}
	return overall, single
}

// isLarge reports whether b is slower than a by an amount that matters.
func (g Gap) isLarge() bool { return g.Lead() > Matters && (!g.isTime || g.b-g.a > leastDelayMs) }

// worstOf returns the greatest loss that is sure and confirmed. The losses share the Chance, or a long history would find one by luck.
func worstOf(losses []loss, confirmed func(loss) bool) (worst *loss) {
	chance := Chance / float64(len(losses))
	for _, l := range losses {
		if !l.isLarge() || worst != nil && l.Lead() < worst.Lead() {
			continue
		}
		l.chance = chance
		if l.leadsBy(Matters) && confirmed(l) {
			worst = &l
		}
	}
	return worst
}
