package result

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/record"
)

// EnergyFigures come from runs that were all measured over the same rails.
type EnergyFigures struct {
	EnergyRails        record.Rails `json:"energy_rails,omitempty"`
	JoulesPerToken     *float64     `json:"joules_per_token,omitempty"`
	TokensPerJoule     *float64     `json:"tokens_per_joule,omitempty"`
	MedianEnergyJoules *float64     `json:"median_energy_joules,omitempty"` // of one request
}

// meteredRuns divides the runs that have joules by their rails, which change when one freezes or comes back.
// Those over the rails of most runs count; between equals, those over more rails.
func meteredRuns(runs []*Run) (counted, others []*Run) {
	metered := lo.Filter(runs, func(r *Run, _ int) bool { return r.EnergyJoules != nil })
	counted = lo.MaxBy(lo.PartitionBy(metered, (*Run).EnergyRails), func(a, b []*Run) bool {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(len(a[0].WattsByRail), len(b[0].WattsByRail))) > 0
	})
	return counted, lo.Without(metered, counted...)
}

func energyOf(runs []*Run) EnergyFigures {
	counted, _ := meteredRuns(runs)
	if len(counted) == 0 {
		return EnergyFigures{}
	}
	var joules, tokens float64
	for _, run := range counted {
		if run.CompletionTokens != nil {
			joules, tokens = joules+*run.EnergyJoules, tokens+float64(*run.CompletionTokens)
		}
	}
	return EnergyFigures{
		EnergyRails: counted[0].EnergyRails(), JoulesPerToken: Ratio(&joules, &tokens), TokensPerJoule: Ratio(&tokens, &joules),
		MedianEnergyJoules: medianOf(counted, func(r *Run) *float64 { return r.EnergyJoules }),
	}
}

// RailSets returns each set of rails that a result has energy figures over.
func (r *Report) RailSets() []record.Rails {
	return lo.Uniq(lo.FilterMap(r.Results, func(x *Result, _ int) (record.Rails, bool) { return x.EnergyRails, x.MedianEnergyJoules != nil }))
}

// LacksRails reports whether the report was stored with energy figures that do not say what they cover.
func (r *Report) LacksRails() bool { return slices.Contains(r.RailSets(), "") }

// NameRails works the energy figures out again from the runs, which have always had their rails.
func (r *Report) NameRails() {
	for _, x := range r.Results {
		x.EnergyFigures = energyOf(x.Runs)
	}
	r.reviewRails()
}

func (r *Report) reviewRails() {
	for _, x := range r.Results {
		if counted, others := meteredRuns(x.Runs); len(others) > 0 {
			r.Warnings.Add(warning.RailsChanged.With(x.Subject, warning.Rails{x.EnergyRails}, warning.Runs(len(counted)), warning.Runs(len(others))))
		}
	}
	if sets := r.RailSets(); len(sets) > 1 {
		r.Warnings.Add(warning.RailsDiffer.With(warning.Rails(sets)))
	}
}
