package result

import (
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/text"
)

// answered ranks nobody, but an engine that now fails what it used to answer has regressed, however fast the rest is.
var answered = Metric{Name: "answered_percent", Title: "The share answered", IsShare: true, CountsFailures: true, Sample: answeredShares}

func answeredShares(attempts, _ []*Run) Sample {
	prompts := lo.Uniq(lo.Map(attempts, func(r *Run, _ int) string { return r.promptKey() }))
	slices.Sort(prompts)
	shares, all := Sample{}, text.Digest(prompts)
	for round, runs := range lo.GroupBy(attempts, func(r *Run) int { return r.Run }) {
		shares.Put(all, round, 100*float64(lo.CountBy(runs, (*Run).isKept))/float64(len(runs)))
	}
	return shares
}

func (r *Run) isKept() bool { return r.Dropped == "" }

// checked returns the metrics that are checked for regressions.
func (rules Rules) checked() []Metric {
	return append(lo.Reject(rules.Metrics, func(m Metric, _ int) bool { return m.NeedsField }), answered)
}
