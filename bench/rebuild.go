package bench

import (
	"cmp"
	"slices"
	"strings"
)

// isLost holds for what the store puts in place of a report that damage has cost: an id, and nothing else.
func (r *Report) isLost() bool { return r.State == "" }

// rebuild takes from the runs what they tell of a lost report.
func (r *Report) rebuild() {
	r.State, r.Workload, r.Regressions = Rebuilt, Standard, []Regression{}
	r.warn("rebuilt", "This benchmark's report was lost to damage in the database. Its figures are worked out again from its runs; its warnings, load times and mean watts are gone.")
	var runs []*Run
	for _, result := range r.Results {
		runs = append(runs, result.all()...)
	}
	if len(runs) == 0 {
		return
	}
	first, point := inOrder(runs)[0], r.Results[0].Point
	r.Time, r.MetricsVersion, r.Simulated = first.Time, first.MetricsVersion, first.Simulated
	r.Host.Chip, r.Host.OSVersion = first.HWChip, first.OSVersion
	r.RunsPerPrompt = slices.MaxFunc(runs, func(a, b *Run) int { return cmp.Compare(a.Run, b.Run) }).Run
	switch {
	case point.Concurrency > 0 || point.Rate > 0:
		r.Workload = Concurrency
	case point.ContextSize > 0 && strings.HasPrefix(first.Prompt, turnPrefix):
		r.Workload = PrefixCache
	case point.ContextSize > 0:
		r.Workload = Depth
	case strings.HasPrefix(first.Prompt, linePrefix):
		r.Workload = Replay
	}
}
