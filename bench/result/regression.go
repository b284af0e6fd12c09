package result

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
	"asiai-proxy/internal/text"
)

const (
	// leastLoss is the percentage that a regression must exceed, beside the noise.
	leastLoss = 5.0
	// leastDelayMs keeps a few milliseconds of scheduling from counting as a loss of TTFT.
	leastDelayMs = 25
)

// A Regression is a result that is clearly worse than an earlier one of its series.
type Regression struct {
	Subject
	Metric        string   `json:"metric"`
	Prompt        string   `json:"prompt,omitempty"` // set if only this one is slower
	BaselineID    int64    `json:"baseline_id"`
	Baseline      float64  `json:"baseline"`
	Current       float64  `json:"current"`
	ChangePercent float64  `json:"change_percent"`
	Changes       []string `json:"changes,omitempty"` // in the setup, since the baseline
	Message       string   `json:"message"`

	// What the changes and the message are worded from.
	By           Metric          `json:"-"`
	Scope        Scope           `json:"-"`
	BaselineTime time.Time       `json:"-"`
	SetupChanges []record.Change `json:"-"`
}

// A Baseline is what later benchmarks need of a result.
type Baseline struct {
	ID      int64                   `json:"id"`
	Time    time.Time               `json:"time"`
	Setup   record.Setup            `json:"setup"`
	Samples map[string]stats.Groups `json:"samples"` // by metric
}

// Series names the results that compare with this one. The machine is known by its hardware,
// because a Mac's host name changes with the network. Prompts are matched within a series.
func (r *Report) Series(result *Result) string {
	machine := result.EngineHost
	if machine == "" {
		machine = fmt.Sprint(r.Host.Chip, r.Host.Arch, math.Round(float64(r.Host.MemoryBytes)/(1<<30)))
	}
	return text.Digest(machine, result.Engine+result.Variant, result.Model, result.ModelQuantization, r.Workload, r.Paced,
		result.ContextSize, result.Concurrency, result.Rate, result.TokensSource, r.MetricsVersion)
}

// BaselineOf leaves out the runs that say more about the machine's state than about the engine.
func (rules Rules) BaselineOf(r *Report, result *Result) *Baseline {
	spoilt := map[int]bool{}
	for _, run := range result.Runs {
		// Under load the requests of a run make one value, so one that is throttled spoils the rest.
		spoilt[run.Run] = spoilt[run.Run] || run.Throttled() && rules.Together
	}
	fair := lo.Filter(result.Runs, func(run *Run, _ int) bool { return !run.Throttled() && !spoilt[run.Run] })
	if result.Forced || len(fair) == 0 {
		return nil
	}
	b := &Baseline{ID: r.ID, Time: r.Time, Setup: result.Setup, Samples: map[string]stats.Groups{}}
	for _, m := range rules.Metrics {
		b.Samples[m.Name] = m.Sample(fair)
	}
	return b
}

// A loss is the gap from one earlier result to the present one.
type loss struct {
	gap
	from   *Baseline
	prompt string // empty over all prompts
}

// Regressions checks a result against every earlier one, so that no decline can hide by being
// slow, and reports the greatest clear loss for each metric. checked is false if no earlier
// result that shows its own noise shares a prompt with it.
func (rules Rules) Regressions(subject Subject, now *Baseline, history []*Baseline) (found []Regression, checked bool) {
	for _, m := range rules.Metrics {
		overall, single := rules.losses(m, now, history)
		checked = checked || len(overall) > 0
		if worst := cmp.Or(worstClear(overall), worstClear(single)); worst != nil {
			found = append(found, Regression{
				Subject: subject, Metric: m.Name, Prompt: worst.prompt, BaselineID: worst.from.ID, Baseline: worst.a, Current: worst.b, ChangePercent: worst.change(),
				By: m, Scope: worst.scope, BaselineTime: worst.from.Time, SetupChanges: worst.from.Setup.ChangesTo(now.Setup),
			})
		}
	}
	return found, checked
}

func (rules Rules) losses(m Metric, now *Baseline, history []*Baseline) (overall, single []loss) {
	current := now.Samples[m.Name]
	var course []float64
	for _, earlier := range history {
		before := earlier.Samples[m.Name]
		g := rules.gap(m, before, current)
		// One run may have been a lucky one, so it is no baseline. A replay's repeats are its requests.
		if _, repeats := before.Pooled(); g.test.Freedom == 0 || repeats == 0 && !rules.Unrepeated {
			continue
		}
		overall, course = append(overall, loss{g, earlier, ""}), append(course, g.test.Log)
		if rules.Unrepeated || g.test.Groups == 1 {
			continue
		}
		on := stats.Contrast(before, current)
		for _, prompt := range sharedPrompts(before, current) {
			alone := m.gapOn(before, current, on(prompt), prompt)
			single = append(single, loss{alone, earlier, alone.scope.Prompts[0]})
		}
	}
	// A machine also varies from day to day, which the repeats within one benchmark cannot show.
	if between := math.Sqrt2 * stats.Scatter(course); between > 0 {
		for _, losses := range [][]loss{overall, single} {
			for i := range losses {
				losses[i].test.Error = max(losses[i].test.Error, between)
			}
		}
	}
	return overall, single
}

// worstClear shares the allowed chance among the losses, or a long history would find one by luck.
func worstClear(losses []loss) (worst *loss) {
	for i, l := range losses {
		large := l.lead() > 0 && math.Abs(l.change()) > leastLoss && (!l.isTime || l.b-l.a > leastDelayMs)
		if large && (worst == nil || l.lead() >= worst.lead()) && l.test.Log > 0 && l.test.Chance() < Chance/float64(len(losses)) {
			worst = &losses[i]
		}
	}
	return worst
}
