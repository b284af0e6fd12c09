package workload

import (
	"context"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/report"
)

// standard is the methodology's: each prompt several times, one request at a time.
func standard() Workload {
	return Workload{
		Name: Standard, Script: standardScript, Describe: describeStandard, ShowsServerTTFT: true,
		Metrics: []result.Metric{speed, ttft}, Drops: []result.Check{noRate}, Doubts: []result.Check{earlyStop}, Review: result.ReviewNoise,
	}
}

func standardScript(p plan.Plan) Script {
	prompts := promptsOr(p, plan.StandardPrompts(), plan.MaxContext)
	return Script{Points: []result.Point{{}}, Tokens: tokensOf(prompts), Prepare: func(context.Context, Trial) (Measure, error) {
		return oneByOne(prompts, make([]passage, len(prompts))), nil
	}}
}

func describeStandard(s *sheet.Sheet) {
	s.Add(s.Overview(sheet.TokPerSec, sheet.Drafts,
		report.Right("Mean ± SD", func(x *result.Result) string {
			return report.Optional(x.StddevTokPerSec, func(sd float64) string { return sheet.Speed(x, x.MeanTokPerSec) + " ± " + report.Number(sd) })
		}),
		sheet.CV, report.Left("Stability", func(x *result.Result) string { return x.Stability }), sheet.TTFT, sheet.Prefill,
	))
	s.DrawBars(measuredSpeed, ttft)
	s.Note("tok/s, TTFT and prefill are medians. TTFT is the client's, on prompts that no cache has seen.")
}
