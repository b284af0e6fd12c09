package result

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
	"asiai-proxy/probes/sensor"
)

// The methodology's bounds on what is plausible.
const longestTTFTMs, mostTokPerSec = 60_000, 500

func commonDoubts() []Check {
	return []Check{
		{Warning: warning.SlowTTFT, Applies: func(run *Run) bool { return record.Or(run.TTFTClientMs, 0) > longestTTFTMs }},
		{Warning: warning.ImplausibleSpeed, Applies: func(run *Run) bool { return record.Or(run.TokPerSec, 0) > mostTokPerSec }},
		{Warning: warning.EstimatedTokens, Applies: func(run *Run) bool { return run.TokensSource == record.FromEstimate }},
	}
}

// Warn adds the warnings that the runs of a concluded report give cause for.
func (rules Rules) Warn(r *Report) {
	for _, result := range r.AllResults() {
		if result.Error != "" {
			r.Warnings.Add(warning.EngineFailed.Because(result.Cause).With(result.Subject, result.Error))
		}
		rules.reviewDropped(r, result)
		if result.Disturbed != "" {
			r.Warnings.Add(warning.NeverQuiet.With(result.Subject))
		}
	}
	// A sweep has the same trouble at most of its points; once is enough.
	for _, results := range r.ByContender() {
		c, runs := results[0].Contender, RunsOf(results...)
		for _, doubt := range append(commonDoubts(), rules.Doubts...) {
			if n := lo.CountBy(runs, doubt.Applies); n > 0 {
				r.Warnings.Add(doubt.Warning.With(c, n, warning.Runs(len(runs))))
			}
		}
		r.reviewMachine(c, runs)
	}
	for _, results := range r.Steps() {
		all := lo.FlatMap(results, func(x *Result, _ int) []*Run { return x.All() })
		if n := lo.CountBy(all, func(run *Run) bool { return run.Recalled && run.IsAside }); n > 0 {
			r.Warnings.Add(warning.Recalled.With(results[0].Contender, n, warning.Runs(len(all))))
		}
	}
	for _, result := range r.Results {
		if rules.Review != nil {
			rules.Review(r, result)
		}
	}
	r.reviewRails()
}

func (rules Rules) reviewDropped(r *Report, result *Result) {
	for _, runs := range lo.PartitionBy(result.Dropped, func(run *Run) string { return run.Dropped }) {
		first, count := runs[0], warning.Runs(len(runs))
		drop, isOwn := lo.Find(rules.Drops, func(c Check) bool { return c.Warning.Code() == first.Dropped })
		if !isOwn {
			r.Warnings.Add(warning.RunFailed.Because(first.Cause).With(result.Subject, count, first.Prompt, Problem(&first.Record)))
			continue
		}
		facts := []any{result.Subject, count}
		if drop.Facts != nil {
			facts = append(facts, drop.Facts(result, first)...)
		}
		r.Warnings.Add(drop.Warning.With(facts...))
	}
}

func (r *Report) reviewMachine(c Contender, runs []*Run) {
	if hot := lo.Filter(runs, func(run *Run, _ int) bool { return run.Throttled() }); len(hot) > 0 {
		worst := slices.MinFunc(hot, func(a, b *Run) int { return cmp.Compare(*a.ThermalSpeedLimit, *b.ThermalSpeedLimit) })
		r.Warnings.Add(warning.Throttled.With(c, warning.Runs(len(hot)), worst.ThermalLevel, *worst.ThermalSpeedLimit))
	}
	if slices.ContainsFunc(runs, func(run *Run) bool {
		return run.MemoryPressure != "" && run.MemoryPressure != string(sensor.PressureNormal)
	}) {
		r.Warnings.Add(warning.MemoryPressure.With(c))
	}
	if slices.ContainsFunc(runs, func(run *Run) bool { return run.PowerMode == string(sensor.LowPower) }) {
		r.Warnings.Add(warning.LowPowerMode.With())
	}
}

// ReviewNoise is the Review of a workload whose runs of one prompt should all be alike.
func ReviewNoise(r *Report, result *Result) {
	if result.Stability == "unstable" {
		r.Warnings.Add(warning.Unstable.With(result.Subject, warning.Percent(*result.CVPercent)))
	}
	fall := func(runs []*Run) float64 { return stats.Drift(ValuesOf(runs, TokPerSec)) }
	byPrompt := lo.PartitionBy(result.Runs, func(run *Run) string { return run.Prompt })
	steepest := slices.MaxFunc(byPrompt, func(a, b []*Run) int { return cmp.Compare(fall(a), fall(b)) })
	if fall(steepest) == 0 {
		return
	}
	drift := warning.Drift
	if slices.ContainsFunc(steepest, (*Run).Throttled) {
		drift = warning.DriftWhileHot
	} else if steepest[0].ThermalLevel != "" {
		drift = warning.DriftWhileCool
	}
	r.Warnings.Add(drift.With(result.Subject, len(steepest), steepest[0].Prompt, warning.Share(fall(steepest))))
}
