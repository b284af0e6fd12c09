package sheet

import (
	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// Energy figures over different rails do not compare, so they share no column and no chart.

// EnergyFields returns a column of an energy figure for each set of rails.
func (s *Sheet) EnergyFields(title string, cell func(*result.Result) string) []Field {
	return lo.Map(s.RailSets(), func(rails record.Rails, _ int) Field {
		return report.Right(report.Covering(title, rails), func(x *result.Result) string { return lo.Ternary(x.EnergyRails == rails, cell(x), "") })
	})
}

// DrawEnergy is DrawLines for joules, with a chart for each set of rails.
func (s *Sheet) DrawEnergy(title, axis string, pick func(*result.Result) *float64) {
	for _, rails := range s.RailSets() {
		s.DrawLines(Costs(report.Covering(title, rails), "J"), axis, func(x *result.Result) *float64 { return lo.Ternary(x.EnergyRails == rails, pick(x), nil) })
	}
}
