package wording

import (
	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// describeMachine adds what every workload shows of the machine, as far as it has sensors.
func describeMachine(s *sheet.Sheet) {
	for _, table := range []report.Table{powerTable(s), stateTable(s)} {
		if len(table.Columns) > len(s.Table("").Columns) {
			s.Add(table)
		}
	}
}

func powerTable(s *sheet.Sheet) report.Table {
	watts := []sheet.Field{
		report.Right("GPU W", func(x *result.Result) string { return sheet.Number(x.GPUWatts) }),
		report.Right("powermetrics W", func(x *result.Result) string {
			check := record.Or(x.PowerMetrics, result.PowerCheck{})
			if check.DifferencePercent == nil {
				return sheet.Number(check.PowerWatts)
			}
			return sheet.Number(check.PowerWatts) + " (" + report.SignedPercent(*check.DifferencePercent) + ")"
		}),
		report.Right("System W", func(x *result.Result) string { return sheet.Number(x.SystemWatts) }),
		report.Right("tok/s/W (GPU)", func(x *result.Result) string { return sheet.Speed(x, x.TokPerSecPerWatt) }),
	}
	energy := s.EnergyFields("J/token", func(x *result.Result) string { return sheet.Speed(x, x.JoulesPerToken) })
	return s.Table("Power", append(watts, energy...)...)
}

func stateTable(s *sheet.Sheet) report.Table {
	// A column of zeros would only be in the way.
	swapped := func(title string, pick func(*result.Result) *int64) sheet.Field {
		some := lo.SomeBy(s.Results, func(x *result.Result) bool { return lo.FromPtr(pick(x)) > 0 })
		return report.Right(title, func(x *result.Result) string { return lo.Ternary(some, report.Optional(pick(x), report.Bytes), "") })
	}
	return s.Table("Memory and heat",
		report.Right("VRAM", func(x *result.Result) string {
			if x.VRAMSource == record.FromEstimate {
				return report.Optional(x.VRAMBytes, report.Bytes) + " (est.)"
			}
			return report.Optional(x.VRAMBytes, report.Bytes)
		}),
		report.Right("Resident", func(x *result.Result) string { return report.Optional(x.ResidentBytes, report.Bytes) }),
		swapped("Most swapped in", func(x *result.Result) *int64 { return x.SwapInBytes }),
		swapped("Most swapped out", func(x *result.Result) *int64 { return x.SwapOutBytes }),
		report.Right("GPU clock", func(x *result.Result) string { return report.Optional(x.GPUClockMHz, report.Clock) }),
		report.Left("Thermal", func(x *result.Result) string { return x.ThermalLevel }),
	)
}
