package workload

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"asiai-proxy/internal/text"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/recording"
)

const (
	// linePrefix starts the name of a request's run.
	linePrefix = "line "
	// A recorded prompt may have been counted by another model's tokenizer and template, so only one under this share was cut.
	wholeReplayedPrompt = 0.6
	// A shorter prompt fits any context, so only the template can have changed its count.
	shortestCutPrompt = 512
)

var totalTime = timeForSameWork("total_ms", "Total time", lo.Sum[float64])

func anyRun(*result.Run) bool { return true }

// replay sends a recording's requests once a round: one after another, or at their recorded times.
func replay() Workload {
	return Workload{
		Name: "replay", Title: "replay", Script: replayScript, Describe: describeReplay,
		isFor: func(p plan.Plan) bool { return p.Recording != nil },
		made: func(at result.Point, first *result.Run) bool {
			return at == result.Point{} && strings.HasPrefix(first.Prompt, linePrefix)
		},
		Metrics: []result.Metric{totalTime, meanTTFT, speed}, IsLong: true,
		Reconsider: dropCutPrompts, Drops: []result.Check{{Warning: warning.ReplayCut, Facts: factsOfCut}},
		Summarize: func(r *result.Report, x *result.Result) *float64 {
			x.Work = result.WorkFiguresOf(x, r.AllResults(), anyRun)
			if r.Paced { // the mean watts hold the pauses too
				return nil
			}
			return x.MedianTokPerSec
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
	measure := func(ctx context.Context, t Trial) error {
		// One opening for the whole trial: requests share prefixes with each other as they did, and with nothing older.
		var opening string
		if p.Cold || t.Round > 1 || t.IsRepeat {
			opening = Fresh()
		}
		return Dispatch(ctx, len(requests), streams, func(i int) time.Duration { return due[i] }, func(ctx context.Context, i int) error {
			q := requests[i]
			run := newRun(q.Name(), q.Digest, limit(q), t.Round)
			run.ExpectedPromptTokens, run.RecordedClient = q.PromptTokens, text.Name(q.Client)
			return t.Measure(ctx, run, Request{Call: q.Body.Resend(q.Path, t.Kind.Speaks, t.Model, run.MaxTokens, opening)})
		})
	}
	prepare := func(context.Context, Trial) (Measure, error) { return measure, nil }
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

// dropCutPrompts keeps an engine from gaining by reading less. A prompt's length is the most that it counted anywhere.
func dropCutPrompts(r *result.Report) {
	lengths := map[string]int{}
	for _, run := range result.RunsOf(r.AllResults()...) {
		lengths[run.Prompt] = max(lengths[run.Prompt], run.ExpectedPromptTokens, record.Or(run.PromptTokens, 0))
	}
	for _, x := range r.AllResults() {
		for _, run := range x.Runs {
			// What fits the context was not cut, however few tokens this model makes of it.
			length := lengths[run.Prompt]
			if length >= max(shortestCutPrompt, x.Settings.ContextLength) && float64(record.Or(run.PromptTokens, length)) < wholeReplayedPrompt*float64(length) {
				run.ExpectedPromptTokens, run.Dropped = length, warning.ReplayCut.Code()
			}
		}
	}
}

func factsOfCut(_ *result.Result, first *result.Run) []any {
	setting := engine.Kind(first.EngineKind).Traits().ContextSetting
	if setting != "" {
		setting = " (" + setting + ")"
	}
	return []any{first.Prompt, *first.PromptTokens, first.ExpectedPromptTokens, setting}
}
