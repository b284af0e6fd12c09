// Package benchtest makes benchmark results from bare numbers.
package benchtest

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/wording"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// Speeds are tok/s by prompt.
type Speeds = map[string][]float64

// Result makes a result with a run for each speed.
func Result(engine string, speeds Speeds) *result.Result {
	x := &result.Result{Engine: engine, Model: "model"}
	for _, prompt := range slices.Sorted(maps.Keys(speeds)) {
		for i, speed := range speeds[prompt] {
			run := &result.Run{Prompt: prompt, Run: i + 1}
			run.Time, run.TokPerSec, run.TokensSource, run.Outcome = time.Unix(int64(i), 0), &speed, record.FromEngine, record.OK
			x.Add(run)
		}
	}
	return x
}

// Report makes a finished standard benchmark.
func Report(results ...*result.Result) *result.Report {
	return Finish(&result.Report{Workload: workload.Standard, Results: results})
}

// Finish works out the figures, verdicts and warnings of a report, and words them.
func Finish(r *result.Report) *result.Report {
	r.State, r.RunsPerPrompt, r.Warnings = result.Complete, result.LeastRounds, nil
	workload.Of(r).Conclude(r)
	workload.Of(r).Warn(r)
	wording.Conclusions(r)
	return r
}

// Text returns a report as a pipe gets it.
func Text(r *result.Report) string { return wording.Benchmark(r).Text(report.Terminal{}) }

// Warned requires a warning of the kind, which says each of said.
func Warned(t testing.TB, warnings warning.List, kind warning.Kind, said ...string) {
	t.Helper()
	WellFormed(t, warnings)
	at := slices.IndexFunc(warnings, func(w warning.Warning) bool { return w.Code == kind.Code() })
	if at < 0 {
		t.Fatalf("no warning %s in %v", kind.Code(), warnings)
	}
	want.Says(t, warnings[at].Message, said...)
}

// WellFormed requires that each warning was given the facts that its text asks for.
func WellFormed(t testing.TB, warnings warning.List) {
	t.Helper()
	for _, w := range warnings {
		if strings.Contains(w.Message, "%!") {
			t.Errorf("%s: %s", w.Code, w.Message)
		}
	}
}
