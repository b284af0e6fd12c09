package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/recording"
	"asiai-proxy/internal/report"
)

const (
	// linePrefix and its line number name a request's run.
	linePrefix = "line "
	// A recorded prompt may have been counted by another model's tokenizer and template, so only one under this share was cut.
	wholeReplayedPrompt = 0.6
	// A shorter prompt fits any context, so only the template can have changed its count.
	shortestCutPrompt = 512
	// mostRequestsShown keeps the table of a long replay readable. JSON and CSV have every request.
	mostRequestsShown = 50
)

// replay sends a recording's requests once each: one after another, or at their recorded times.
func replay() Workload {
	return Workload{
		Name: "replay", Title: "replay", Script: replayScript, Describe: describeReplay,
		isFor: func(p plan.Plan) bool { return p.Recording != nil },
		made: func(at result.Point, first *result.Run) bool {
			return at == result.Point{} && strings.HasPrefix(first.Prompt, linePrefix)
		},
		Rules: result.Rules{
			Metrics: speedAndTTFT(), Unrepeated: true, Review: reviewReplay,
			Summarize: func(r *result.Report, x *result.Result) *float64 {
				if r.Paced { // the mean watts hold the pauses too
					return nil
				}
				return x.MedianTokPerSec
			},
		},
	}
}

func replayScript(p plan.Plan) Script {
	requests := p.Recording.Requests
	limit := func(q recording.Request) int {
		return p.Limit(min(cmp.Or(q.MaxTokens, plan.DefaultMaxTokens), plan.MaxContext))
	}
	streams, due := 1, make([]time.Duration, len(requests))
	if p.Paced {
		streams = 0
		for i := 1; i < len(requests); i++ {
			due[i] = due[i-1] + min(requests[i].Time.Sub(requests[i-1].Time), p.MaxGap)
		}
	}
	prepare := func(_ context.Context, t Trial) (Measure, error) {
		// One opening for the whole pass: requests share prefixes with each other as they did, and with nothing older.
		var opening string
		if p.Cold {
			opening = Fresh()
		}
		return func(ctx context.Context) error {
			return Dispatch(ctx, len(requests), streams, func(i int) time.Duration { return due[i] }, func(ctx context.Context, i int) error {
				q := requests[i]
				run := newRun(linePrefix+strconv.Itoa(q.Number), q.Digest, limit(q), 1)
				run.ExpectedPromptTokens = q.PromptTokens
				return t.Measure(ctx, run, Request{Call: q.Body.Resend(q.Path, t.Kind.Speaks, t.Model, run.MaxTokens, opening)})
			})
		}, nil
	}
	tokens := lo.SumBy(requests, limit)
	s := Script{
		Points: []result.Point{{}}, Tokens: func(result.Point) int { return tokens }, Prepare: prepare,
		Model: p.Recording.Model(), ContextLength: requests[0].ContextLength, Warnings: linesLeftOut(p.Recording),
	}
	if !p.Cold {
		s.ReadBy = func(model string) bool {
			return slices.ContainsFunc(requests, func(q recording.Request) bool { return q.Engine != "" && q.Model == model })
		}
	}
	return s
}

func linesLeftOut(r *recording.Recording) (warnings warning.List) {
	for _, line := range r.Torn {
		warnings.Add(warning.TornLine.With(line))
	}
	if len(r.Embeddings) > 0 {
		warnings.Add(warning.EmbeddingsSkipped.With(warning.Requests(len(r.Embeddings)), r.Embeddings[0]))
	}
	return warnings
}

func reviewReplay(r *result.Report, x *result.Result) {
	cut := lo.Filter(x.Runs, func(run *result.Run, _ int) bool {
		return run.ExpectedPromptTokens >= shortestCutPrompt && run.CountsUnder(wholeReplayedPrompt)
	})
	if len(cut) == 0 {
		return
	}
	setting := engine.Kind(x.EngineKind).Traits().ContextSetting
	if setting != "" {
		setting = " (" + setting + ")"
	}
	r.Warnings.Add(warning.ReplayCut.With(x.Subject, warning.Requests(len(cut)), cut[0].Prompt, *cut[0].PromptTokens, cut[0].ExpectedPromptTokens, setting))
}

func describeReplay(s *sheet.Sheet) {
	s.Add(s.Table("", sheet.TokPerSec, sheet.TTFT,
		report.Right("Answered", func(x *result.Result) string { return fmt.Sprintf("%d of %d", len(x.Runs), len(x.Runs)+len(x.Dropped)) }),
		report.Right("Tokens out", func(x *result.Result) string {
			return strconv.Itoa(lo.SumBy(x.Runs, func(run *result.Run) int { return record.Or(run.CompletionTokens, 0) }))
		}),
		report.Right("Time in all", func(x *result.Result) string {
			return report.Millis(lo.SumBy(x.Runs, func(run *result.Run) float64 { return run.DurationMs }))
		}),
	))
	describeRequests(s)
	s.DrawBars(speedAndTTFT())
	s.Note("tok/s and TTFT are medians. An engine may stop before the recorded length, so read its time beside its tokens.")
	if s.Paced {
		s.Note("Requests may have overlapped. An engine that queues them shows that in TTFT, and not in tok/s.")
	}
}

func describeRequests(s *sheet.Sheet) {
	type row struct {
		*result.Run
		of *result.Result
	}
	var rows []row
	for _, x := range s.Results {
		for _, run := range x.All() {
			rows = append(rows, row{run, x})
		}
	}
	requests := lo.PartitionBy(rows, func(x row) string { return x.Prompt })
	if len(requests) > mostRequestsShown {
		s.Note("The table shows the first %d of %d requests; --json and a .csv export have them all.", mostRequestsShown, len(requests))
	}
	count := func(n *int) string { return report.Optional(n, strconv.Itoa) }
	s.Add(report.TableOf("Request by request", slices.Concat(requests[:min(len(requests), mostRequestsShown)]...),
		report.Left("Request", func(x row) string { return x.Prompt }),
		report.Left(s.LabelTitle(), func(x row) string { return s.Label(x.of) }),
		report.Right("In", func(x row) string { return count(x.PromptTokens) }),
		report.Right("Cached", func(x row) string { return count(x.CachedTokens) }),
		report.Right("Out", func(x row) string { return count(x.CompletionTokens) }),
		report.Right("TTFT", func(x row) string { return sheet.Millis(x.TTFTClientMs) }),
		report.Right("tok/s", func(x row) string { return sheet.Speed(x.of, x.TokPerSec) }),
		report.Right("Time", func(x row) string { return report.Millis(x.DurationMs) }),
		report.Left("Problem", func(x row) string { return x.Dropped }),
	))
}
