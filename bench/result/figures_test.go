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

func TestCacheVerdicts(t *testing.T) {
	for _, test := range []struct {
		cached *int
		ttftMs float64
		want   string
	}{
		{new(950), 900, "yes engine 0.95"}, {new(200), 100, "partial engine 0.20"}, {new(0), 100, "no engine 0.00"},
		{nil, 100, "yes estimate 0.90"}, {nil, 400, "partial estimate 0.60"}, {nil, 1100, "no estimate 0.00"},
	} {
		cold, later := &result.Run{Prompt: result.ColdTurn}, &result.Run{Prompt: "turn_2"}
		cold.TTFTClientMs, later.TTFTClientMs, later.CachedTokens, later.PromptTokens = new(1000.0), &test.ttftMs, test.cached, new(1000)
		f := result.CacheFiguresOf([]*result.Run{cold, later})
		want.Equal(t, "verdict", fmt.Sprintf("%s %s %.2f", f.Verdict, f.ReusedSource, *f.ReusedShare), test.want)
	}
}

func TestLoadFigures(t *testing.T) {
	// Each load is one run of ten requests, sent a second apart, each 100 tokens in 2 s.
	load := func(streams, slow, failed int) *result.Result {
		x := &result.Result{Engine: "e", Model: "m", Concurrency: streams}
		for i := range 10 {
			run := &result.Run{Prompt: "p", Run: 1}
			run.Time, run.DurationMs, run.CompletionTokens = time.Unix(int64(i), 0), 2000, new(100)
			run.TokPerSec, run.TTFTClientMs, run.TokensSource = new(50.0), new(100*float64(i+1)), record.FromEngine
			if i < slow {
				run.TokPerSec = new(19.0)
			} else if i < slow+failed {
				run.Dropped = warning.RunFailed.Code()
			}
			x.Add(run)
		}
		return x
	}
	r := &result.Report{Workload: "concurrency", SLO: result.SLO{TTFTMs: 1000, TokPerSec: 20}, Results: []*result.Result{load(1, 0, 0), load(2, 1, 0), load(4, 1, 1)}}
	benchtest.Finish(r)
	want.Near(t, "total", r.Results[0].Load.TotalTokPerSec, 1000.0/11, 1e-9)
	want.Near(t, "total with a failure", r.Results[2].Load.TotalTokPerSec, 900.0/11, 1e-9)
	want.Near(t, "p90", r.Results[0].Load.TTFTMs.P90, 910, 1e-9)
	want.Equal(t, "p90 of nine", r.Results[2].Load.TTFTMs.P90, nil)
	want.Near(t, "share", r.Results[2].Load.SLOShare, 0.8, 1e-9)
	want.Equal(t, "highest load", r.Capacities[0].Concurrency, 2)
	want.Says(t, benchtest.Text(r), "e meets the SLO up to 2 at once.", "Total tok/s", "90% of its requests have TTFT up to 1.00 s and at least 20.0 tok/s a stream")
	r.SLO.TTFTMs = 50
	benchtest.Finish(r)
	want.Says(t, r.Capacities[0].Message, "at no load tried")
}
