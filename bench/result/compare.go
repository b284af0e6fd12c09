package result

import (
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

// A Comparison sets benchmark B beside benchmark A.
type Comparison struct {
	A        *Report      `json:"a"` // without its runs
	B        *Report      `json:"b"`
	Changes  []Change     `json:"changes"`
	Warnings warning.List `json:"warnings"`
}

// A Change is one metric of one result in both benchmarks.
type Change struct {
	Subject                // as in B
	Against       *Subject `json:"against,omitempty"` // as in A, if that differs
	Metric        string   `json:"metric"`
	A             float64  `json:"a"`
	B             float64  `json:"b"`
	ChangePercent float64  `json:"change_percent"`
	NoisePercent  *float64 `json:"noise_percent,omitempty"`
	Verdict       string   `json:"verdict"`
	SetupChanges  []string `json:"setup_changes,omitempty"`

	// What the setup's changes and the table are worded from.
	By    Metric          `json:"-"`
	Scope Scope           `json:"-"`
	Setup []record.Change `json:"-"`
}

// The verdicts of a Change.
const (
	Better    = "better"
	Worse     = "worse"
	Same      = "same"
	Undecided = "unknown"
)

// Compare sets two benchmarks, with their runs, side by side. The rules are those of a.
func (rules Rules) Compare(a, b *Report) *Comparison {
	c := &Comparison{A: a.WithoutRuns(), B: b.WithoutRuns(), Changes: []Change{}, Warnings: warning.List{}}
	if a.MetricsVersion != b.MetricsVersion {
		c.Warnings.Add(warning.MetricsVersion.With(a.MetricsVersion, b.MetricsVersion))
		return c
	}
	if a.Workload != b.Workload {
		c.Warnings.Add(warning.WorkloadsDiffer.With(a.Workload, b.Workload))
		return c
	}
	var paired []*Result
	for _, after := range b.Results {
		before := counterpart(a, b, after)
		if before == nil {
			c.Warnings.Add(warning.Unmatched.With(after.Subject, b.ID))
			continue
		}
		paired = append(paired, before)
		for i, m := range rules.Metrics {
			if change := rules.changeOf(m, before, after); change != nil {
				c.Changes = append(c.Changes, *change)
				if i == 0 && len(change.Scope.Prompts) == 0 {
					c.Warnings.Add(warning.PromptsDiffer.With(after.Subject))
				}
			}
		}
		if slices.ContainsFunc(RunsOf(before, after), (*Run).Throttled) || before.Forced || after.Forced {
			c.Warnings.Add(warning.ThrottledInOne.With(after.Subject))
		}
	}
	for _, before := range lo.Without(a.Results, paired...) {
		c.Warnings.Add(warning.Unmatched.With(before.Subject, a.ID))
	}
	return c
}

// counterpart returns the result of a with the same subject. Where each benchmark has just one
// contender, those two are what the user wants compared, whatever they are.
func counterpart(a, b *Report, of *Result) *Result {
	lone := len(a.ByContender()) == 1 && len(b.ByContender()) == 1
	return lo.FindOrElse(a.Results, nil, func(x *Result) bool { return x.Point == of.Point && (lone || x.Contender == of.Contender) })
}

func (rules Rules) changeOf(m Metric, before, after *Result) *Change {
	a, b := m.Sample(before.Runs), m.Sample(after.Runs)
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	g := rules.gap(m, a, b)
	if g.test.Groups == 0 {
		g.a, g.b = stats.Median(a.All()), stats.Median(b.All())
	}
	c := &Change{
		Subject: after.Subject, Metric: m.Name, A: g.a, B: g.b, ChangePercent: g.change(), NoisePercent: g.test.NoisePercent(Chance),
		Verdict: Undecided, By: m, Scope: g.scope, Setup: before.ChangesTo(after.Setup),
	}
	if before.Subject != after.Subject {
		c.Against = &before.Subject
	}
	switch {
	case g.isClear():
		c.Verdict = Worse
	case rules.gap(m, b, a).isClear():
		c.Verdict = Better
	case g.isTie():
		c.Verdict = Same
	}
	return c
}
