package wording

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/report"
)

// Comparison words a comparison, and gives its changes their words too.
func Comparison(c *result.Comparison) report.Document {
	c.Summary = summary(c)
	nameA, nameB := fmt.Sprintf("Benchmark %d", c.A.ID), fmt.Sprintf("Benchmark %d", c.B.ID)
	d := report.Document{
		Title: fmt.Sprintf("Benchmark %s against %s", labelled(c.B.ID, c.B.Label), labelled(c.A.ID, c.A.Label)), Summary: c.Summary, Warnings: Notices(c.Warnings),
		Facts: []string{nameA + ": " + circumstances(c.A), nameB + ": " + circumstances(c.B)},
	}
	for i, x := range c.Changes {
		c.Changes[i].SetupChanges = setupChanges(x.Setup)
	}
	d.Tables = []report.Table{report.TableOf("", c.Changes,
		report.Left("Result", whatChanged), report.Left("Figure", func(x result.Change) string { return x.By.Title + scope(x.Scope) }),
		report.Right(nameA, func(x result.Change) string { return report.About(sheet.ChartOf(x.By).Format(x.A), x.ASource) }),
		report.Right(nameB, func(x result.Change) string { return report.About(sheet.ChartOf(x.By).Format(x.B), x.BSource) }),
		report.Right("Change", size),
		report.Right(report.Share(1-result.Chance)+" interval", func(x result.Change) string { return report.Optional(x.Interval, sheet.Range) }),
		report.Left("Verdict", howChanged),
	)}
	for _, changes := range lo.PartitionBy(c.Changes, func(x result.Change) string { return x.Metric }) {
		chart := sheet.ChartOf(changes[0].By)
		for _, x := range changes {
			chart.AddBar(fmt.Sprintf("%s in %d", *cmp.Or(x.Against, &x.Subject), c.A.ID), nameA, []float64{x.A})
			chart.AddBar(fmt.Sprintf("%s in %d", x.Subject, c.B.ID), nameB, []float64{x.B})
			if len(x.SetupChanges) > 0 {
				d.Verdicts = append(d.Verdicts, fmt.Sprintf("Changed for %s: %s.", x.Contender, strings.Join(x.SetupChanges, "; ")))
			}
		}
		d.Charts = append(d.Charts, chart)
	}
	d.Verdicts = lo.Uniq(d.Verdicts)
	return d
}

func whatChanged(c result.Change) string {
	if c.Against != nil {
		return c.Against.Contender.String() + " to " + c.String()
	}
	return c.String()
}

func size(c result.Change) string {
	return report.About(report.SignedPercent(c.ChangePercent), cmp.Or(c.ASource, c.BSource))
}

var doubts = map[result.Doubt]string{
	result.NothingInCommon: "no prompt in common", result.Disturbed: "disturbed", result.LeaderFailed: "the faster failed more often",
	result.UnequalReplies: "replies differ in length",
	result.Estimated:      "counts are estimated", result.TooFewRounds: "too few runs to tell", result.TooNoisy: "cannot tell yet",
}

func howChanged(c result.Change) string { return cmp.Or(doubts[c.Doubt], c.Verdict) }

// summary is the comparison in one sentence.
func summary(c *result.Comparison) string {
	by := lo.GroupBy(c.Changes, func(x result.Change) string { return x.Verdict })
	var findings []string
	if len(c.FailsMore) > 0 {
		findings = append(findings, fmt.Sprintf("fails more often for %s%s", c.FailsMore[0], andMore(len(c.FailsMore))))
	}
	for _, verdict := range []string{result.Worse, result.Better} {
		if changes := by[verdict]; len(changes) > 0 {
			most := lo.MaxBy(changes, func(a, b result.Change) bool { return math.Abs(math.Log(a.B/a.A)) > math.Abs(math.Log(b.B/b.A)) })
			findings = append(findings, fmt.Sprintf("is %s in %s (%s for %s)%s", verdict, most.By.Title, size(most), most.Subject, andMore(len(changes))))
		}
	}
	against := fmt.Sprintf("Against benchmark %d, benchmark %d ", c.A.ID, c.B.ID)
	switch {
	case len(findings) > 0:
		return against + strings.Join(findings, ", and ") + "."
	case len(c.Changes) == 0:
		return "The two have nothing to compare."
	case len(by[result.Undecided]) == 0:
		return fmt.Sprintf("%sis the same in every figure, within ±%.0f%%.", against, result.Matters)
	}
	return fmt.Sprintf("%sshows no sure change, but %d of %s cannot be told.", against, len(by[result.Undecided]), report.Count(len(c.Changes), "figure"))
}

func andMore(all int) string { return lo.Ternary(all > 1, fmt.Sprintf(" and %d more", all-1), "") }
