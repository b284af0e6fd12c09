package workload

import (
	"cmp"
	"context"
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

// load keeps several requests with the engine: a fixed number at once, or as many as a schedule of arrivals brings.
func load() Workload {
	// Requests that run together are not independent, so a whole run counts as one value.
	total := result.Metric{Name: "total_tok_per_sec", Title: "Total tok/s", Sample: func(runs []*result.Run) stats.Groups {
		groups := stats.Groups{}
		for _, rate := range result.TotalRates(runs) {
			groups.Add(runs[0].PromptDigest, rate)
		}
		return groups
	}}
	return Workload{
		Name: "concurrency", Title: "concurrency", PointTitle: "Load", Script: loadScript, Describe: describeLoad, isFor: plan.Plan.UnderLoad,
		made: func(at result.Point, _ *result.Run) bool { return at.Concurrency > 0 || at.Rate > 0 },
		Rules: result.Rules{
			Metrics: []result.Metric{total}, Together: true, Doubts: []result.Check{earlyStop},
			Summarize: func(r *result.Report, x *result.Result) *float64 {
				x.Load = result.LoadFiguresOf(x, r.SLO)
				return x.Load.TotalTokPerSec
			},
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
			return p.Runs * lo.Sum(lo.Times(requests(at), func(i int) int { return prompts[i%len(prompts)].MaxTokens }))
		},
		Prepare: func(_ context.Context, t Trial) (Measure, error) {
			return t.load(p.Runs, requests(t.Point), prompts), nil
		},
	}
}

func (t Trial) load(runs, requests int, prompts []plan.Prompt) Measure {
	mix := text.Digest(prompts, requests) // a run's total speed depends on all of it
	due := func(int) time.Duration { return 0 }
	if t.Rate > 0 {
		due = func(i int) time.Duration { return time.Duration(float64(i) / t.Rate * float64(time.Second)) }
	}
	return func(ctx context.Context) (err error) {
		for number := 1; number <= runs && err == nil; number++ {
			err = Dispatch(ctx, requests, t.Concurrency, due, func(ctx context.Context, i int) error {
				prompt := prompts[i%len(prompts)]
				run := &result.Run{Prompt: prompt.Name, PromptDigest: mix, Run: number, MaxTokens: prompt.MaxTokens}
				return t.Measure(ctx, run, t.coldChat(prompt.MaxTokens, prompt.Text))
			})
		}
		return err
	}
}

func describeLoad(s *sheet.Sheet) {
	s.Add(s.Table("",
		report.Right("Total tok/s", func(x *result.Result) string { return sheet.Speed(x, x.Load.TotalTokPerSec) }),
		report.Right("tok/s a stream", sheet.TokPerSec.Cell),
		report.Right("tok/J", func(x *result.Result) string { return sheet.Speed(x, x.TokensPerJoule) }),
		report.Right("Requests", func(x *result.Result) string { return strconv.Itoa(x.Load.Requests) }),
		report.Right("Failed", func(x *result.Result) string {
			return report.Optional(lo.EmptyableToPtr(x.Load.FailedRequests), strconv.Itoa)
		}),
		report.Right("Within SLO", func(x *result.Result) string { return report.Optional(x.Load.SLOShare, report.Share) }),
	))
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
