package wording

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/report"
)

// Comparison words a comparison, and gives its changes their words too.
func Comparison(c *result.Comparison) report.Document {
	nameA, nameB := fmt.Sprintf("Benchmark %d", c.A.ID), fmt.Sprintf("Benchmark %d", c.B.ID)
	d := report.Document{
		Title: fmt.Sprintf("Benchmark %d against %d", c.B.ID, c.A.ID), Warnings: Notices(c.Warnings),
		Facts: []string{nameA + ": " + circumstances(c.A), nameB + ": " + circumstances(c.B)},
	}
	for i, x := range c.Changes {
		c.Changes[i].SetupChanges = setupChanges(x.Setup)
	}
	d.Tables = []report.Table{report.TableOf("", c.Changes,
		report.Left("Result", whatChanged), report.Left("Figure", func(x result.Change) string { return x.By.Title + scope(x.Scope) }),
		report.Right(nameA, func(x result.Change) string { return sheet.ChartOf(x.By).Format(x.A) }),
		report.Right(nameB, func(x result.Change) string { return sheet.ChartOf(x.By).Format(x.B) }),
		report.Right("Change", func(x result.Change) string { return report.SignedPercent(x.ChangePercent) }),
		report.Right("Noise", func(x result.Change) string { return report.Optional(x.NoisePercent, sheet.Noise) }),
		report.Left("Verdict", howChanged),
	)}
	for _, changes := range lo.PartitionBy(c.Changes, func(x result.Change) string { return x.Metric }) {
		chart := sheet.ChartOf(changes[0].By)
		for _, x := range changes {
			chart.AddBar(fmt.Sprintf("%s in %d", *cmp.Or(x.Against, &x.Subject), c.A.ID), nameA, []float64{x.A})
			chart.AddBar(fmt.Sprintf("%s in %d", x.Subject, c.B.ID), nameB, []float64{x.B})
			if len(x.SetupChanges) > 0 {
				d.Notes = append(d.Notes, fmt.Sprintf("Changed for %s: %s.", x.Contender, strings.Join(x.SetupChanges, "; ")))
			}
		}
		d.Charts = append(d.Charts, chart)
	}
	d.Notes = lo.Uniq(d.Notes)
	return d
}

func whatChanged(c result.Change) string {
	if c.Against != nil {
		return c.Against.Contender.String() + " to " + c.String()
	}
	return c.String()
}

func howChanged(c result.Change) string {
	switch {
	case c.Verdict == result.Same:
		return "no clear change"
	case c.Verdict != result.Undecided:
		return c.Verdict
	case len(c.Scope.Prompts) == 0:
		return "no prompt in common"
	case c.NoisePercent == nil:
		return "too few runs to tell"
	}
	return "cannot tell yet"
}
