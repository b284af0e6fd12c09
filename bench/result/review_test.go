package result_test

import (
	"fmt"
	"testing"
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
)

// judged returns a standard benchmark of these speeds, in which each run has been changed and then kept or dropped.
func judged(speeds []float64, change func(*result.Run)) *result.Report {
	x := benchtest.Result("e", benchtest.Speeds{"p": speeds})
	runs := x.Runs
	x.Runs = nil
	for _, run := range runs {
		change(run)
		run.Dropped = standard.ReasonToDrop(run)
		x.Add(run)
	}
	return benchtest.Report(x)
}

func TestSanityWarnings(t *testing.T) {
	steady, falling := []float64{100, 101, 99}, []float64{90, 80, 70}
	hot := func(run *result.Run) { run.ThermalLevel, run.ThermalSpeedLimit = "fair", new(80) }
	for _, test := range []struct {
		speeds []float64
		change func(*result.Run)
		kind   warning.Kind
		says   string
	}{
		{steady, hot, warning.Throttled, "in 3 runs (thermal level fair, taken as a speed limit of 80%)"},
		{falling, hot, warning.Drift, "each of 3 runs of p, by 22% in all. The thermal reading shows throttling"},
		{falling, func(run *result.Run) { run.ThermalLevel = "nominal" }, warning.Drift, "stayed nominal"},
		{falling, func(*result.Run) {}, warning.Drift, "no thermal reading"},
		{falling, func(*result.Run) {}, warning.Unstable, "varied by 12.5%"},
		{[]float64{501, 499, 502}, func(*result.Run) {}, warning.ImplausibleSpeed, "in 2 of 3 runs"},
		{steady, func(run *result.Run) { run.TTFTClientMs = new(59_998.0 + float64(run.Run)) }, warning.SlowTTFT, "in 1 of 3 runs"},
		{steady, func(run *result.Run) { run.CompletionTokens, run.MaxTokens = new(5), 12 }, warning.EarlyStop, "in 3 of 3 runs"},
		{steady, func(run *result.Run) { run.TokensSource = record.FromEstimate }, warning.EstimatedTokens, "can be far off"},
		{steady, func(run *result.Run) { run.TokPerSec = nil }, warning.NoRate, "dropped 3 runs"},
		{steady, func(run *result.Run) { run.MemoryPressure = "warn" }, warning.MemoryPressure, "e model"},
		{steady, func(run *result.Run) { run.PowerMode = "low" }, warning.LowPowerMode, "Turn it off"},
	} {
		benchtest.Warned(t, judged(test.speeds, test.change).Warnings, test.kind, test.says)
	}
	want.Equal(t, "warnings of a sound result", fmt.Sprint(judged(steady, func(*result.Run) {}).Warnings), "[]")
}

func TestAdviceFollowsTheCauseAndNotTheWords(t *testing.T) {
	for cause, advice := range map[warning.Cause]string{
		warning.Unknown: "See the engine's log.", warning.Silence: "raise --timeout.", warning.SmallContext: "with a larger context",
	} {
		r := judged([]float64{1}, func(run *result.Run) { run.Outcome, run.Error, run.Cause = record.Cancelled, "context canceled", cause })
		benchtest.Warned(t, r.Warnings, warning.RunFailed, advice)
		want.Equal(t, "results without a run", len(r.Failed), 1)
	}
}

func TestTheFirstFailureIsTheFirstSent(t *testing.T) {
	r := judged([]float64{1, 1}, func(run *result.Run) { // as their records arrive
		run.Outcome, run.Error, run.Time = record.Truncated, fmt.Sprint("problem ", run.Run), time.Unix(int64(10-run.Run), 0)
	})
	benchtest.Warned(t, r.Warnings, warning.RunFailed, "with: problem 2")
}
