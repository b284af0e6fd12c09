package result

import (
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/record"
)

// Rules are what a workload says about judging its runs.
type Rules struct {
	Metrics []Metric // the first decides the winner
	// IsLong says that a round has many prompts, so that one round is worth something, and no single prompt is.
	IsLong bool
	// Together says that the requests of a round overlap, and so make one value.
	Together bool

	Drops []Check // a run that did not fail is dropped by the first that applies
	// Reconsider, if set, drops the runs that only their rivals' show to be unsound.
	Reconsider func(*Report)
	Doubts     []Check // of the runs that are kept, beyond those of every workload
	// Summarize, if set, adds figures of the workload's own. It returns the speed that the watts went into.
	Summarize func(*Report, *Result) (tokPerSec *float64)
	// Review, if set, adds warnings of the workload's own.
	Review func(*Report, *Result)
}

// A Check gives a warning of the runs that it applies to.
type Check struct {
	Warning warning.Kind
	Applies func(*Run) bool // nil for a drop that Reconsider makes
	// Facts, if set, gives what the warning of a drop says of the first run, after the subject and the count.
	Facts func(of *Result, first *Run) []any
}

// ReasonToDrop returns the code of a warning, or "" for a run to keep.
func (rules Rules) ReasonToDrop(run *Run) string {
	if run.Outcome != record.OK {
		return warning.RunFailed.Code()
	}
	drop, _ := lo.Find(rules.Drops, func(c Check) bool { return c.Applies != nil && c.Applies(run) })
	return drop.Warning.Code()
}

// Conclude works out everything that follows from the runs alone.
func (rules Rules) Conclude(r *Report) {
	if rules.Reconsider != nil {
		rules.Reconsider(r)
	}
	all := slices.Concat(r.Steps()...)
	for _, result := range all {
		rules.Sift(result)
	}
	for _, result := range all {
		rules.summarize(r, result)
	}
	r.Results, r.Failed = lo.FilterReject(all, func(x *Result, _ int) bool { return len(x.Runs) > 0 })
	rules.judge(r)
}
