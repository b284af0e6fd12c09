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
	Summary  string       `json:"summary"`
	Changes  []Change     `json:"changes"`
	Warnings warning.List `json:"warnings"`

	FailsMore []Subject `json:"-"` // in B
}

// A Change is one metric of one result in both benchmarks.
type Change struct {
	Subject                 // as in B
	Against       *Subject  `json:"against,omitempty"` // as in A, if that differs
	Metric        string    `json:"metric"`
	A             float64   `json:"a"`
	B             float64   `json:"b"`
	ChangePercent float64   `json:"change_percent"`
	Interval      *Interval `json:"interval_percent,omitempty"`
	NoisePercent  *float64  `json:"noise_percent,omitempty"`
	// These are set for a figure that rests on estimated token counts.
	ASource      record.Source `json:"a_source,omitempty"`
	BSource      record.Source `json:"b_source,omitempty"`
	Verdict      string        `json:"verdict"`
	SetupChanges []string      `json:"setup_changes,omitempty"`

	// What the setup's changes and the table are worded from.
	By    Metric          `json:"-"`
	Scope Scope           `json:"-"`
	Setup []record.Change `json:"-"`
	Doubt Doubt           `json:"-"`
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
	if a.Kind() != b.Kind() {
		c.Warnings.Add(warning.WorkloadsDiffer.With(a.Kind(), b.Kind()))
		return c
	}
	var paired []*Result
	for _, after := range b.AllResults() {
		before := counterpart(a, b, after)
		if before == nil {
			c.Warnings.Add(warning.Unmatched.With(after.Subject, b.ID))
			continue
		}
		paired = append(paired, before)
		for i, m := range rules.Metrics {
			if change := m.changeOf(before, after); change != nil {
				c.Changes = append(c.Changes, *change)
				if i == 0 && len(change.Scope.Prompts) == 0 {
					c.Warnings.Add(warning.PromptsDiffer.With(after.Subject))
				}
			}
		}
		c.review(before, a.ID)
		c.review(after, b.ID)
		if after.failedShare() > before.failedShare() {
			c.FailsMore = append(c.FailsMore, after.Subject)
		}
	}
	for _, before := range lo.Without(a.AllResults(), paired...) {
		c.Warnings.Add(warning.Unmatched.With(before.Subject, a.ID))
	}
	return c
}

// counterpart returns the result of a with the same subject. Where each benchmark has just one
// contender, those two are what the user wants compared, whatever they are.
func counterpart(a, b *Report, of *Result) *Result {
	isLone := func(r *Report) bool {
		return len(lo.UniqBy(r.AllResults(), func(x *Result) Contender { return x.Contender })) == 1
	}
	lone := isLone(a) && isLone(b)
	return lo.FindOrElse(a.AllResults(), nil, func(x *Result) bool { return x.Point == of.Point && (lone || x.Contender == of.Contender) })
}

// review carries over what casts doubt on one side.
func (c *Comparison) review(x *Result, id int64) {
	if slices.ContainsFunc(x.Runs, (*Run).Throttled) || x.Forced {
		c.Warnings.Add(warning.ThrottledInOne.With(x.Subject))
	}
	if x.Disturbed != "" {
		c.Warnings.Add(warning.DisturbedInOne.With(x.Subject, id))
	}
	if x.TokensSource == record.FromEstimate {
		c.Warnings.Add(warning.EstimatedInOne.With(x.Subject, id))
	}
	if len(x.Runs) == 0 {
		c.Warnings.Add(warning.NoRunInOne.With(x.Subject, id))
	} else if len(x.Dropped) > 0 {
		c.Warnings.Add(warning.FailedInOne.With(x.Subject, len(x.Dropped), warning.Runs(len(x.Runs)+len(x.Dropped)), id))
	}
}

// changeOf asks as much of a change as a regression must show, since the two were not measured side by side.
func (m Metric) changeOf(before, after *Result) *Change {
	sides := m.entries(before, after)
	if len(sides) < 2 {
		return nil
	}
	g := m.gapBetween(apart, sides[0], sides[1])
	g.allowForPace(pacesOf(before.Runs), pacesOf(after.Runs), before.Setup, after.Setup)
	if g.rounds == 0 {
		g.a, g.b = stats.Median(sides[0].sample.Values()), stats.Median(sides[1].sample.Values())
	}
	c := &Change{
		Subject: after.Subject, Metric: m.Name, A: g.a, B: g.b, ChangePercent: g.change(), Interval: g.changeInterval(), NoisePercent: g.Noise(),
		Verdict: Undecided, By: m, Scope: g.scope, Setup: append(before.ChangesTo(after.Setup), before.Settings.ChangesTo(after.Settings)...),
	}
	if before.Subject != after.Subject {
		c.Against = &before.Subject
	}
	c.ASource, c.BSource = m.sourceOf(before), m.sourceOf(after)
	isWorse, isBetter := g.leadsBy(Matters), g.reversed().leadsBy(Matters)
	switch {
	case g.rounds == 0:
		c.Doubt = NothingInCommon
	case before.Disturbed != "" || after.Disturbed != "":
		c.Doubt = Disturbed
	case isWorse && before.failedShare() > after.failedShare(), isBetter && after.failedShare() > before.failedShare():
		c.Doubt = LeaderFailed
	case isWorse:
		c.Verdict = Worse
	case isBetter:
		c.Verdict = Better
	case g.IsTie():
		c.Verdict = Same
	case g.restsOnLength():
		c.Doubt = UnequalReplies
	case m.mixesCounts(before, after):
		c.Doubt = Estimated
	case g.isBounded():
		c.Doubt = TooNoisy
	default:
		c.Doubt = TooFewRounds
	}
	return c
}

func (m Metric) sourceOf(x *Result) record.Source {
	return lo.Ternary(m.CountsTokens && x.TokensSource == record.FromEstimate, record.FromEstimate, "")
}
