package result_test

import (
	"testing"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/wording"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
)

// A slot is an engine that serves one request at a time, each with a limit of 32 tokens.
type slot struct {
	speed  float64
	tokens int
}

// served returns six rounds of eight requests, which arrive at a rate.
func (s slot) served(engine string, rate float64) *result.Result {
	x := benchtest.Result(engine, nil)
	for round := range confirmed {
		var free float64
		for i := range 8 {
			run, arrival := &result.Run{Prompt: "p", Run: round + 1, MaxTokens: 32}, 1e3*float64(i)/rate
			first := max(free, arrival) + 100
			free = first + 1e3*float64(s.tokens-1)/s.speed
			run.Time, run.TTFTClientMs, run.DurationMs = time.UnixMilli(int64(1e6*float64(round)+arrival)), new(first-arrival), free-arrival
			run.CompletionTokens, run.TokensSource, run.Outcome = &s.tokens, record.FromEngine, record.OK
			if s.tokens > 1 {
				run.DecodeTokPerSec, run.TokPerSec = &s.speed, new(s.speed*float64(s.tokens)/float64(s.tokens-1))
			}
			x.Add(run)
		}
	}
	return x
}

func under(kind result.Workload, results ...*result.Result) *result.Report {
	return benchtest.Finish(&result.Report{Workload: kind, Results: results})
}

func TestTheLengthOfRepliesWinsNothing(t *testing.T) {
	const unequal = "their replies differ in length"
	for name, c := range map[string]struct {
		kind result.Workload
		rate float64
		a, b slot
		says string
	}{
		"short replies build no queue":    {result.Rate, 4, slot{100, 32}, slot{70, 8}, unequal},
		"nor in a paced replay":           {"replay", 4, slot{100, 32}, slot{70, 8}, unequal},
		"without a queue it is made up":   {result.Rate, 1, slot{50, 32}, slot{100, 8}, "b wins"},
		"a lead in spite of long replies": {result.Rate, 4, slot{100, 32}, slot{10, 8}, "a wins"},
		"one token shows no speed":        {"replay", 1, slot{100, 32}, slot{100, 1}, unequal},
	} {
		t.Run(name, func(t *testing.T) {
			want.Says(t, under(c.kind, c.a.served("a", c.rate), c.b.served("b", c.rate)).Verdicts[0].Message, c.says)
		})
	}
	total := under(result.Rate, slot{100, 32}.served("a", 1), slot{120, 17}.served("b", 1)).Verdicts[1]
	want.Says(t, total.Message, "Total tok/s", unequal)
}

func regressionsBetween(before, after *result.Report) []result.Regression {
	w := workload.Of(after)
	found, _ := w.Regressions(result.Subject{}, w.BaselineOf(after, after.Results[0]), []*result.Baseline{w.BaselineOf(before, before.Results[0])}, result.LeastRounds+1)
	return found
}

func TestShorterRepliesAreNoLossOfSpeed(t *testing.T) {
	before, after := under(result.Rate, slot{100, 32}.served("a", 1)), under(result.Rate, slot{100, 16}.served("a", 1))
	want.Equal(t, "regressions", len(regressionsBetween(before, after)), 0)
	want.Says(t, wording.Comparison(workload.Of(before).Compare(before, after)).Summary, "no sure change")
}

func TestFailingWhatWasAnsweredIsARegression(t *testing.T) {
	failing := func(fails func(i int) bool) []result.Regression {
		x := slot{100, 32}.served("a", 1)
		for i, run := range x.Runs {
			run.Dropped = lo.Ternary(fails(i), "run_failed", "")
		}
		return regressionsBetween(under("replay", slot{100, 32}.served("a", 1)), under("replay", x))
	}
	want.Equal(t, "regressions after one failure", len(failing(func(i int) bool { return i == 30 })), 0)
	found := failing(func(i int) bool { return i%4 == 0 })
	want.Equal(t, "regressions", len(found), 1)
	want.Says(t, wording.Regression(found[0]).Message, "The share answered is -25.0%")
}

func TestAnUncountedReplyThatReachedItsLimitIsThatLong(t *testing.T) {
	uncounted := slot{100, 32}.served("b", 1)
	for _, run := range uncounted.Runs {
		run.CompletionTokens, run.TokensSource, run.FinishReason = new(8), record.FromEstimate, "length"
	}
	r := under("replay", slot{100, 32}.served("a", 1), uncounted)
	want.Equal(t, "work", *r.Results[1].Work, *r.Results[0].Work)

	// Its tokens have one character each, so the estimate of its speed is a quarter of the truth.
	for _, run := range uncounted.Runs {
		*run.TokPerSec /= 4
	}
	want.Says(t, under(workload.Standard, slot{100, 32}.served("a", 1), uncounted).Verdicts[0].Message, "only estimated token counts")
}
