package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

func TestDepthIsSizedByTheEngineAndVerified(t *testing.T) {
	l := newLab(t)
	whole, cutting, uncounted := ollama("whole", 50), plain("cutting"), plain("uncounted")
	cutting.context, uncounted.noUsage = 4000, true
	plan := l.plan()
	plan.ContextSizes, plan.Runs = []int{128 * kilo, kilo}, 1
	r := l.run(plan, whole, cutting, uncounted)
	for _, x := range r.Results[:2] {
		if tokens, size := *x.MedianPromptTokens, float64(x.ContextSize); tokens < 0.94*size || tokens > size-12 {
			t.Errorf("%s has %v prompt tokens", x.Subject, tokens)
		}
	}
	requests := whole.seen()
	equal(t, "first context", requests[0].Options.NumCtx, kilo)
	says(t, requests[len(requests)-1].raw, `"num_ctx":131072`, `"truncate":false`)
	equal(t, "failed", r.Failed[0].String(), "cutting m-1b (128k)")
	warned(t, r.Warnings, contextCut, "read only 4000 of about", "at least 131072")
	warned(t, r.Warnings, "context_unverified", "uncounted")
	says(t, r.Document().Text(report.Terminal{}), "Prefill speed", "whole, 128k", "Energy for one request", "Memory")
}

func TestCacheConversation(t *testing.T) {
	l := newLab(t)
	f := plain("e")
	plan := l.plan()
	plan.Cache, plan.Runs = true, 2
	x := l.run(plan, f).Results[0]
	equal(t, "runs", len(x.Runs), 2*4)
	requests := f.seen()
	turns := requests[len(requests)-8:]
	for i := 1; i < len(turns); i++ {
		equal(t, fmt.Sprint("request ", i, " continues the one before with its reply"),
			strings.HasPrefix(turns[i].prompt, turns[i-1].prompt+strings.Repeat(" word", 12)), i != 4)
	}
	if turns[0].prompt[:9] == turns[4].prompt[:9] || *x.MedianPromptTokens < 3000 {
		t.Errorf("the conversations open alike, or are short: %v tokens", *x.MedianPromptTokens)
	}
}

func TestCacheVerdicts(t *testing.T) {
	for _, test := range []struct {
		cached *int
		ttftMs float64
		want   string
	}{
		{new(950), 900, "yes engine 0.95"}, {new(200), 100, "partial engine 0.20"}, {new(0), 100, "no engine 0.00"},
		{nil, 100, "yes estimate 0.90"}, {nil, 400, "partial estimate 0.60"}, {nil, 1100, "no estimate 0.00"},
	} {
		cold, later := &Run{Prompt: coldTurn}, &Run{Prompt: "turn_2"}
		cold.TTFTClientMs, later.TTFTClientMs, later.CachedTokens, later.PromptTokens = new(1000.0), &test.ttftMs, test.cached, new(1000)
		f := cacheFigures([]*Run{cold, later})
		equal(t, "verdict", fmt.Sprintf("%s %s %.2f", f.Verdict, f.ReusedSource, *f.ReusedShare), test.want)
	}
}

func TestConcurrencyKeepsThatManyRequestsWithTheEngine(t *testing.T) {
	l := newLab(t)
	f := ollama("e", 50)
	// Requests pass only in fours, so fewer at once would hang.
	var gates [6]sync.WaitGroup
	for i := range gates {
		gates[i].Add(4)
	}
	f.before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		if request > 0 {
			gates[(request-1)/4].Done()
			gates[(request-1)/4].Wait()
		}
		return false
	}
	plan := l.plan()
	plan.Concurrency, plan.SLO = []int{4}, SLO{TokPerSec: 20}
	r := l.run(plan, f)
	x := r.Results[0]
	equal(t, "requests", x.Load.Requests, 3*8)
	for _, run := range x.Runs {
		if run.Concurrency > 4 {
			t.Errorf("%d ran at once", run.Concurrency)
		}
	}
	near(t, "ITL", x.Load.ITLMs.P90, 12.0/11*20, 1e-6)
	equal(t, "p99 of 24", x.Load.TTFTMs.P99, nil)
	says(t, r.Document().Text(report.Terminal{}), "e meets the SLO up to 4 at once", "tok/J", "Total tok/s")
}

func TestASlowEngineCannotDelayArrivals(t *testing.T) {
	l := newLab(t)
	f := ollama("e", 50)
	var all sync.WaitGroup // nothing is answered until everything has arrived
	all.Add(6)
	f.before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		if request > 0 {
			all.Done()
			all.Wait()
		}
		return false
	}
	plan := l.plan()
	plan.Rates, plan.Requests, plan.Runs = []float64{20}, 6, 1
	equal(t, "runs", len(l.run(plan, f).Results[0].Runs), 6)
	if requests := f.seen(); requests[6].at.Sub(requests[0].at) < 250*time.Millisecond {
		t.Errorf("six arrivals at 20 a second took %v", requests[6].at.Sub(requests[0].at))
	}
}

func TestAScheduleEndsWhenTheEngineFallsHopelesslyBehind(t *testing.T) {
	var sent atomic.Int32
	err := dispatch(t.Context(), 10*maxConcurrency, 0, func(int) time.Duration { return 0 }, func(ctx context.Context, _ int) error {
		sent.Add(1)
		<-ctx.Done()
		return errors.New("cancelled")
	})
	equal(t, "outcome", fmt.Sprint(sent.Load(), " ", err), "512 it fell 512 requests behind")
}

func TestLoadFigures(t *testing.T) {
	// Each load is one run of ten requests, sent a second apart, each 100 tokens in 2 s.
	load := func(streams, slow, failed int) *Result {
		result := &Result{Subject: Subject{Contender{"e", "m"}, Point{Concurrency: streams}}}
		for i := range 10 {
			run := &Run{Prompt: "p", Run: 1}
			run.Time, run.DurationMs, run.CompletionTokens = time.Unix(int64(i), 0), 2000, new(100)
			run.TokPerSec, run.TTFTClientMs, run.TokensSource = new(50.0), new(100*float64(i+1)), record.FromEngine
			if i < slow {
				run.TokPerSec = new(19.0)
			} else if i < slow+failed {
				run.Dropped = runFailed
			}
			result.add(run)
		}
		return result
	}
	r := &Report{Workload: Concurrency, SLO: SLO{TTFTMs: 1000, TokPerSec: 20}, Results: []*Result{load(1, 0, 0), load(2, 1, 0), load(4, 1, 1)}}
	r.conclude()
	near(t, "total", r.Results[0].Load.TotalTokPerSec, 1000.0/11, 1e-9)
	near(t, "total with a failure", r.Results[2].Load.TotalTokPerSec, 900.0/11, 1e-9)
	near(t, "p90", r.Results[0].Load.TTFTMs.P90, 910, 1e-9)
	equal(t, "p90 of nine", r.Results[2].Load.TTFTMs.P90, nil)
	near(t, "share", r.Results[2].Load.SLOShare, 0.8, 1e-9)
	equal(t, "highest load", r.Capacities[0].Concurrency, 2)
	r.SLO.TTFTMs = 50
	r.conclude()
	says(t, r.Capacities[0].Message, "at no load tried")
}

func TestValidateAgainstTheReference(t *testing.T) {
	l := newLab(t)
	l.options.Demo = true
	s := l.open()
	defer s.Close(t.Context())
	options := l.plan().Options
	options.Runs, options.MaxTokens = 2, 40
	v, err := Validate(t.Context(), s, options)
	l.succeed(err)
	if len(v.Results) != 1 || len(v.Results[0].Methods) != 3 || len(v.Accuracy) != 2 {
		t.Fatal(v.Warnings, asJSON(t, v))
	}
	// How close they come is for a quiet machine to say; here they must measure the same thing.
	for _, m := range v.Results[0].Methods {
		equal(t, m.Method+" runs", len(m.Rates), 2)
		near(t, m.Method, m.MedianRate, 400, 0.75)
	}
	for i, a := range v.Accuracy {
		if a.Streams != []int{1, 200}[i] || a.Tokens != 256 || a.Unmeasured < a.Requests && (*a.TTFTErrorMs <= 0 || *a.DecodeRateErrorPercent <= 0) {
			t.Error(asJSON(t, a))
		}
	}
	equal(t, "one stream's rate is within 25%", record.Or(v.Accuracy[0].DecodeRateErrorPercent, 100) < 25, true)
	says(t, v.Document().Text(report.Terminal{}), "engine's own timings", "direct stream", "proxied stream", "true timings")
	equal(t, "a database", l.db().Exists(), false)
}
