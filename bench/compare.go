package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stats"
)

// A Comparison sets benchmark B beside benchmark A.
type Comparison struct {
	A        *Report   `json:"a"` // without its runs
	B        *Report   `json:"b"`
	Changes  []Change  `json:"changes"`
	Warnings []Warning `json:"warnings"`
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
	Verdict       string   `json:"verdict"` // better, worse, same or unknown
	SetupChanges  []string `json:"setup_changes,omitempty"`

	metric metric
	gap    gap
}

// Compare sets two benchmarks, as Load returns them, side by side.
func Compare(a, b *Report) *Comparison {
	c := &Comparison{A: a.withoutRuns(), B: b.withoutRuns(), Changes: []Change{}, Warnings: []Warning{}}
	warn := func(code, format string, args ...any) {
		c.Warnings = append(c.Warnings, Warning{code, fmt.Sprintf(format, args...)})
	}
	if a.MetricsVersion != b.MetricsVersion {
		warn("metrics_version", "The two use different formulas (metrics versions %d and %d), so their figures do not compare. Run the older one again.",
			a.MetricsVersion, b.MetricsVersion)
		return c
	}
	if a.Workload != b.Workload {
		warn("workloads_differ", "One is a %s benchmark and the other a %s one. Compare two of the same workload.", a.Workload, b.Workload)
		return c
	}
	paired := map[*Result]bool{}
	for _, after := range b.Results {
		before := counterpart(a, b, after)
		if before == nil {
			warn("unmatched", "%s is only in benchmark %d.", after.Subject, b.ID)
			continue
		}
		paired[before] = true
		for i, m := range a.Workload.metrics() {
			change, samePrompts := a.Workload.changeOf(m, before, after)
			if change != nil {
				c.Changes = append(c.Changes, *change)
			}
			if i == 0 && !samePrompts {
				warn("prompts_differ", "%s ran other prompts or token limits in the two, so there is no verdict. Run both alike.", after.Subject)
			}
		}
		if slices.ContainsFunc(slices.Concat(before.Runs, after.Runs), (*Run).throttled) || before.Forced || after.Forced {
			warn("throttled", "%s was throttled or forced in one of the two. Run it again on a cool, idle machine.", after.Subject)
		}
	}
	for _, before := range a.Results {
		if !paired[before] {
			warn("unmatched", "%s is only in benchmark %d.", before.Subject, a.ID)
		}
	}
	return c
}

// counterpart returns the result of a with the same subject. Where each benchmark has just one
// contender, those two are what the user wants compared, whatever they are.
func counterpart(a, b *Report, of *Result) *Result {
	lone := len(a.byContender()) == 1 && len(b.byContender()) == 1
	for _, result := range a.Results {
		if result.Point == of.Point && (lone || result.Contender == of.Contender) {
			return result
		}
	}
	return nil
}

func (w Workload) changeOf(m metric, before, after *Result) (c *Change, samePrompts bool) {
	a, b := m.sample(before.Runs), m.sample(after.Runs)
	if len(a) == 0 || len(b) == 0 {
		return nil, true
	}
	c = &Change{Subject: after.Subject, Metric: m.name, metric: m, Verdict: "unknown", SetupChanges: before.changesTo(after.Setup)}
	if before.Subject != after.Subject {
		c.Against = &before.Subject
	}
	g := w.gap(m, a, b)
	if g.test.Groups == 0 {
		g.a, g.b = stats.Median(a.All()), stats.Median(b.All())
	}
	c.gap = g
	c.A, c.B, c.ChangePercent, c.NoisePercent = g.a, g.b, g.change(), g.test.NoisePercent(chance)
	switch {
	case g.isClear():
		c.Verdict = "worse"
	case w.gap(m, b, a).isClear():
		c.Verdict = "better"
	case g.isTie():
		c.Verdict = "same"
	}
	return c, g.test.Groups > 0
}

// Document words the comparison.
func (c *Comparison) Document() Document {
	nameA, nameB := fmt.Sprintf("Benchmark %d", c.A.ID), fmt.Sprintf("Benchmark %d", c.B.ID)
	d := Document{
		Title: fmt.Sprintf("Benchmark %d against %d", c.B.ID, c.A.ID), Warnings: c.Warnings,
		Facts: []string{nameA + ": " + c.A.circumstances(), nameB + ": " + c.B.circumstances()},
	}
	d.Tables = []Table{tableOf("", c.Changes,
		left("Result", Change.title), left("Figure", func(x Change) string { return x.metric.title + x.gap.scope }),
		right(nameA, func(x Change) string { return x.metric.format(x.A) }),
		right(nameB, func(x Change) string { return x.metric.format(x.B) }),
		right("Change", func(x Change) string { return signedPercent(x.ChangePercent) }),
		right("Noise", func(x Change) string { return report.Optional(x.NoisePercent, noise) }),
		left("Verdict", Change.verdictInWords),
	)}
	for _, changes := range groupBy(c.Changes, func(x Change) string { return x.Metric }) {
		chart := changes[0].metric.chart()
		for _, x := range changes {
			chart.Bars = append(chart.Bars,
				Bar{Label: fmt.Sprintf("%s in %d", *cmp.Or(x.Against, &x.Subject), c.A.ID), Value: x.A},
				Bar{Label: fmt.Sprintf("%s in %d", x.Subject, c.B.ID), Value: x.B})
			note := fmt.Sprintf("Changed for %s: %s.", x.Contender, strings.Join(x.SetupChanges, "; "))
			if len(x.SetupChanges) > 0 && !slices.Contains(d.Notes, note) {
				d.Notes = append(d.Notes, note)
			}
		}
		d.Charts = append(d.Charts, chart)
	}
	return d
}

func (c Change) title() string {
	if c.Against != nil {
		return c.Against.Contender.String() + " to " + c.String()
	}
	return c.String()
}

func (c Change) verdictInWords() string {
	switch {
	case c.Verdict == "same":
		return "no clear change"
	case c.Verdict != "unknown":
		return c.Verdict
	case c.gap.test.Groups == 0:
		return "no prompt in common"
	case c.NoisePercent == nil:
		return "too few runs to tell"
	}
	return "cannot tell yet"
}

func signedPercent(percent float64) string {
	return fmt.Sprintf("%+.1f%%", math.Round(percent*10)/10+0) // adding 0 turns -0 into 0
}
