package history

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
)

// isLost holds for what the store puts in place of a report that damage has cost: an id, and nothing else.
func isLost(r *result.Report) bool { return r.State == "" }

// rebuild takes from the runs what they tell of a lost report.
func rebuild(r *result.Report) {
	r.State, r.Workload, r.Regressions = result.Rebuilt, workload.Standard, []result.Regression{}
	r.Warnings.Add(warning.Rebuilt.With())
	runs := result.InOrder(lo.FlatMap(r.Results, func(x *result.Result, _ int) []*result.Run { return x.All() }))
	if len(runs) == 0 {
		return
	}
	first := runs[0]
	r.Time, r.MetricsVersion, r.Simulated = first.Time, first.MetricsVersion, first.Simulated
	r.Host.Chip, r.Host.OSVersion = first.HWChip, first.OSVersion
	r.RunsPerPrompt = slices.MaxFunc(runs, func(a, b *result.Run) int { return cmp.Compare(a.Run, b.Run) }).Run
	r.Workload = workload.ThatMade(r.Results[0].Point, first).Name
}
