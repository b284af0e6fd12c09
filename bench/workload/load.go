package workload

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stats"
	"asiai-proxy/internal/text"
)

const (
	loadTokens = 128
	// A run at a given rate lasts this long unless --requests says otherwise.
	rateSeconds = 10
	// With the default runs, so many requests in each give a p90.
	fewestRequests = 4
)

var totalSpeed = result.Metric{
	Name: "total_tok_per_sec", Title: "Total tok/s", CountsTokens: true, CountsFailures: true, GrowsWithLength: true,
	Sample: func(runs, _ []*result.Run) result.Sample { return result.TotalRates(runs) },
}

// concurrency keeps a fixed number of requests with the engine.
func concurrency() Workload {
	w := underLoad(totalSpeed)
	w.Name, w.Title = result.Concurrency, "concurrency"
	w.isFor, w.made = plan.Plan.UnderLoad, func(at result.Point, _ *result.Run) bool { return at.Concurrency > 0 }
	return w
}

// arrivals sends requests on a schedule. Until the engine falls behind, that fixes its total speed, so their time decides.
func arrivals() Workload {
	w := underLoad(timeForSameWork("request_ms", "Time a request", stats.Mean), totalSpeed)
	w.Name, w.Title = result.Rate, "arrival rate"
	w.isFor, w.made = func(p plan.Plan) bool { return len(p.Rates) > 0 }, func(at result.Point, _ *result.Run) bool { return at.Rate > 0 }
	return w
}

func underLoad(metrics ...result.Metric) Workload {
	streamSpeed := speed
	streamSpeed.Title = "tok/s a stream"
	return Workload{
		PointTitle: "Load", Script: loadScript, Describe: describeLoad,
		Metrics: append(metrics, meanTTFT, streamSpeed), Together: true, Doubts: []result.Check{earlyStop},
		Summarize: func(r *result.Report, x *result.Result) *float64 {
			x.Load = result.LoadFiguresOf(x, r.SLO)
			return x.Load.TotalTokPerSec
		},
	}
}

func loadScript(p plan.Plan) Script {
	prompts := promptsOr(p, plan.StandardPrompts(), loadTokens)
	// Each stream makes two requests, so that one starts while others are under way.
	requests := func(at result.Point) int {
		return cmp.Or(p.Requests, max(fewestRequests, 2*at.Concurrency, int(at.Rate*rateSeconds)))
	}
	return Script{
		Points: append(steps(p.Concurrency, func(n int) result.Point { return result.Point{Concurrency: n} }),
			steps(p.Rates, func(rate float64) result.Point { return result.Point{Rate: rate} })...),
		Tokens: func(at result.Point) int {
			return lo.Sum(lo.Times(requests(at), func(i int) int { return prompts[i%len(prompts)].MaxTokens }))
		},
		Prepare: func(context.Context, Trial) (Measure, error) {
			return func(ctx context.Context, t Trial) error { return t.load(ctx, requests(t.Point), prompts) }, nil
		},
	}
}

func (t Trial) load(ctx context.Context, requests int, prompts []plan.Prompt) error {
	mix := text.Digest(prompts, requests) // a round's total speed depends on all of it
	due := func(int) time.Duration { return 0 }
	if t.Rate > 0 {
		due = func(i int) time.Duration { return time.Duration(float64(i) / t.Rate * float64(time.Second)) }
	}
	timesEach := (requests + len(prompts) - 1) / len(prompts)
	return Dispatch(ctx, requests, t.Concurrency, due, func(ctx context.Context, i int) error {
		prompt, seed := prompts[i%len(prompts)], t.Seed*uint64(timesEach)+uint64(i/len(prompts))
		run := &result.Run{Prompt: prompt.Name, PromptDigest: mix, Run: t.Round, MaxTokens: prompt.MaxTokens}
		return t.Measure(ctx, run, t.coldChat(prompt.MaxTokens, Reword(prompt.Text, seed)))
	})
}

func describeLoad(s *sheet.Sheet) {
	speeds := []sheet.Field{
		report.Right("Total tok/s", func(x *result.Result) string { return sheet.Speed(x, x.Load.TotalTokPerSec) }),
		report.Right("tok/s a stream", sheet.TokPerSec.Cell), sheet.Drafts,
	}
	energy := s.EnergyFields("tok/J", func(x *result.Result) string { return sheet.Speed(x, x.TokensPerJoule) })
	counts := []sheet.Field{
		report.Right("Requests", func(x *result.Result) string { return strconv.Itoa(x.Load.Requests) }),
		report.Right("Failed", func(x *result.Result) string {
			return report.Optional(lo.EmptyableToPtr(x.Load.FailedRequests), strconv.Itoa)
		}),
		report.Right("Within SLO", func(x *result.Result) string { return report.Optional(x.Load.SLOShare, report.Share) }),
	}
	s.Add(s.Overview(slices.Concat(speeds, energy, counts)...))
	wait := func(title string, pick func(*result.LoadFigures) *float64) sheet.Field {
		return report.Right(title, func(x *result.Result) string { return sheet.Millis(pick(x.Load)) })
	}
	s.Add(s.Table("Waiting",
		wait("TTFT p50", func(f *result.LoadFigures) *float64 { return f.TTFTMs.P50 }),
		wait("p90", func(f *result.LoadFigures) *float64 { return f.TTFTMs.P90 }),
		wait("p99", func(f *result.LoadFigures) *float64 { return f.TTFTMs.P99 }),
		wait("ITL p50", func(f *result.LoadFigures) *float64 { return f.ITLMs.P50 }),
		wait("p90", func(f *result.LoadFigures) *float64 { return f.ITLMs.P90 }),
		wait("p99", func(f *result.LoadFigures) *float64 { return f.ITLMs.P99 }),
		wait("Longest gap", func(f *result.LoadFigures) *float64 { return f.ITLMaxMs }),
	))
	axis := "Requests at once"
	if s.Results[0].Rate > 0 {
		axis = "Requests a second"
	}
	s.DrawLines(sheet.Speeds("Total speed"), axis, func(x *result.Result) *float64 { return x.Load.TotalTokPerSec })
	s.DrawLines(sheet.Speeds("Speed of one stream"), axis, func(x *result.Result) *float64 { return x.MedianTokPerSec })
	s.DrawLines(sheet.Times("Time to first token"), axis, func(x *result.Result) *float64 { return x.MedianTTFTClientMs })
	s.Note("ITL is a request's mean time between tokens. A p90 needs 10 requests and a p99 needs 100; --requests sends more.")
	var terms []string
	if s.SLO.TTFTMs > 0 {
		terms = append(terms, "TTFT up to "+report.Millis(s.SLO.TTFTMs))
	}
	if s.SLO.TokPerSec > 0 {
		terms = append(terms, "at least "+report.Number(s.SLO.TokPerSec)+" tok/s a stream")
	}
	if terms != nil {
		s.Note("A load meets the SLO if %s of its requests have %s.", report.Share(result.SLOShare), strings.Join(terms, " and "))
	}
}
