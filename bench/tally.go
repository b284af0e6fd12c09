package bench

import (
	"slices"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/workload"
)

// A tally is a result in the making.
type tally struct {
	*result.Result
	measure  workload.Measure // once it has been prepared
	readings []reading
	noSecond error // why the last has none by powermetrics
}

func (r *runner) tallyOf(c *session.Contender, subject result.Subject) *tally {
	if r.tallies[subject] == nil {
		x := &result.Result{Subject: subject, Forced: r.Forced && c.Local}
		if !c.Local {
			x.EngineHost = c.Server.URL.Hostname()
		}
		r.report.Results, r.tallies[subject] = append(r.report.Results, x), &tally{Result: x}
	}
	return r.tallies[subject]
}

// conclude brings the report up to date with its runs. Each step needs what the one before has worked out:
// a result's series follows from its figures, and its watts from which runs count.
func (r *runner) conclude() {
	r.workload.Conclude(r.report)
	for _, x := range r.report.Results {
		x.MarkRecalled(r.historyOf(x))
		r.workload.Sift(x)
		r.tallies[x.Subject].fillPower()
	}
	r.workload.Conclude(r.report)
	if slices.ContainsFunc(r.report.AllResults(), func(x *result.Result) bool { return len(x.SetAside)+len(x.Dropped) > 0 }) {
		r.keeper.Replace() // runs may have been marked since they were stored
	} else {
		r.keeper.Update()
	}
}

// historyOf returns the earlier results of a series, or none while the database fails.
func (r *runner) historyOf(x *result.Result) []*result.Baseline {
	series := r.report.Series(x)
	if r.histories[series] == nil {
		r.histories[series] = r.keeper.Baselines(series, r.plan.BaselineFrom)
	}
	return r.histories[series]
}
