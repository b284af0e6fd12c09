package result

import (
	"slices"

	"github.com/samber/lo"
)

// Runs that say more about their circumstances than about the engine are set aside.

// A Disturbance is what had a share of the machine during a turn.
type Disturbance string

// The disturbances.
const (
	OtherPrograms Disturbance = "other_programs"
	LiveTraffic   Disturbance = "live_traffic"
)

func worstDisturbance(runs []*Run) (worst Disturbance) {
	for _, run := range runs {
		if worst != LiveTraffic && run.Disturbed != "" {
			worst = run.Disturbed
		}
	}
	return worst
}

// Sift files each run again, now that more is known.
func (rules Rules) Sift(result *Result) {
	all := result.All()
	hasQuiet := slices.ContainsFunc(all, func(r *Run) bool { return r.Disturbed == "" && r.Dropped == "" })
	isRecalled := func(r *Run) bool { return r.Recalled }
	if rules.Together {
		// The requests of a round stand or fall together, and among many a few are drafted well by luck.
		const oneIn = 4
		rounds := lo.GroupBy(lo.Reject(all, func(r *Run, _ int) bool { return r.Repeated }), func(r *Run) int { return r.Run })
		spoilt := lo.MapValues(rounds, func(runs []*Run, _ int) bool { return oneIn*lo.CountBy(runs, isRecalled) >= len(runs) })
		isRecalled = func(r *Run) bool { return spoilt[r.Run] }
	}
	result.Runs, result.Dropped, result.SetAside = nil, nil, nil
	for _, run := range all {
		run.IsAside = run.Repeated || isRecalled(run) || hasQuiet && run.Disturbed != ""
		result.Add(run)
	}
}
