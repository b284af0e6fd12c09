package workload

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

const (
	cacheContext = 4 * result.Kilo
	turnTokens   = 48
	// turnRoom is kept free for each turn: its question, its reply and the template around them.
	turnRoom = 160
	// turnPrefix and its number name a turn's run.
	turnPrefix = "turn_"
)

var questions = []string{"What do the notes say about the ferry?", "And about the bridge?", "What happened at the market?", "Sum up your answers."}

// cache holds conversations as an agent does: a long system prompt, and each turn sent with all
// before it. Every run is a new conversation, so its first turn is cold.
func cache() Workload {
	cachedTTFT := result.Metric{Name: "cached_ttft_ms", Title: "Cached TTFT", IsTime: true, Sample: func(runs, _ []*result.Run) result.Sample {
		_, later := result.SplitTurns(runs)
		return result.SampleOf(later, result.ClientTTFT)
	}}
	coldTTFT := result.Metric{Name: "cold_ttft_ms", Title: "Cold TTFT", IsTime: true, Sample: func(runs, _ []*result.Run) result.Sample {
		cold, _ := result.SplitTurns(runs)
		return result.SampleOf(cold, result.ClientTTFT)
	}}
	return Workload{
		Name: "cache", Title: "prefix cache", PointTitle: "Context", Script: cacheScript, Describe: describeCache,
		isFor: func(p plan.Plan) bool { return p.Cache },
		made: func(at result.Point, first *result.Run) bool {
			return at.ContextSize > 0 && strings.HasPrefix(first.Prompt, turnPrefix)
		},
		Metrics: []result.Metric{cachedTTFT, coldTTFT, speed}, Drops: []result.Check{cut}, Doubts: []result.Check{uncounted},
		Summarize: func(_ *result.Report, x *result.Result) *float64 {
			x.Cache = result.CacheFiguresOf(x.Runs)
			return x.MedianTokPerSec
		},
	}
}

func cacheScript(p plan.Plan) Script {
	points, maxTokens := steps(p.ContextSizes, ofContext), p.Limit(turnTokens)
	if len(points) == 0 {
		points = append(points, ofContext(cacheContext))
	}
	prepare := func(ctx context.Context, t Trial) (Measure, error) {
		notes, err := t.fill(ctx, (len(questions)-1)*turnRoom+turnTokens, opening)
		return func(ctx context.Context, t Trial) error { return t.converse(ctx, notes, maxTokens) }, err
	}
	return Script{Points: points, Tokens: func(result.Point) int { return len(questions) * maxTokens }, Prepare: prepare}
}

func opening(notes string) []dialect.Message {
	return []dialect.Message{{Role: "system", Content: Fresh() + "Answer from these notes. " + notes}, dialect.User(questions[0])}
}

func (t Trial) converse(ctx context.Context, notes passage, maxTokens int) error {
	messages := opening(notes.anew(t.Seed))
	// The engine's own reply goes back to it: a cache that cannot be rewound is of use for no other.
	var reply strings.Builder
	for i, question := range questions {
		if i > 0 {
			messages = append(messages, dialect.Message{Role: "assistant", Content: cmp.Or(reply.String(), "I cannot say.")}, dialect.User(question))
		}
		run := newRun(fmt.Sprint(turnPrefix, i+1), question, maxTokens, t.Round)
		run.ExpectedPromptTokens = notes.promptTokens
		reply.Reset()
		if err := t.Measure(ctx, run, Request{Call: t.chat(maxTokens, messages...), Cold: i == 0, Reply: &reply}); err != nil {
			return err
		}
	}
	return nil
}

func describeCache(s *sheet.Sheet) {
	s.Add(s.Overview(sheet.PromptTokens,
		report.Right("Cold TTFT", func(x *result.Result) string { return sheet.Millis(x.Cache.ColdTTFTMs) }),
		report.Right("Cached TTFT", func(x *result.Result) string { return sheet.Millis(x.Cache.CachedTTFTMs) }),
		report.Right("Reused", func(x *result.Result) string {
			return report.About(report.Optional(x.Cache.ReusedShare, report.Share), x.Cache.ReusedSource)
		}),
		report.Left("Cache works", func(x *result.Result) string { return x.Cache.Verdict }), sheet.TokPerSec, sheet.Drafts,
	))
	does := map[string]string{"yes": "reuses its prompt cache", "partial": "reuses only part of the prompt", "no": "reads the whole prompt again on each turn"}
	chart := sheet.Times("Time to first token")
	for _, x := range s.Results {
		name := s.Label(x)
		if len(s.ByPoint()) > 1 {
			name += " at " + x.Point.String()
		}
		cold, later := result.SplitTurns(x.Runs)
		chart.AddBar(name+", cold", "cold", result.ValuesOf(cold, result.ClientTTFT))
		chart.AddBar(name+", later turns", "later", result.ValuesOf(later, result.ClientTTFT))
		if x.Cache.Verdict != "" {
			s.Doc.Verdicts = append(s.Doc.Verdicts, fmt.Sprintf("%s %s: the first turn starts after %s, later ones after %s.",
				name+lo.Ternary(x.Cache.ReusedSource == record.FromEstimate, " is timed as if it", ""), does[x.Cache.Verdict], sheet.Millis(x.Cache.ColdTTFTMs), sheet.Millis(x.Cache.CachedTTFTMs)))
		}
	}
	s.Draw(chart)
	s.Note("Each run is a new conversation on a long system prompt. ~ marks a share judged from TTFT, where the engine counts no cached tokens.")
}
