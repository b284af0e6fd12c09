package result_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/warning"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
)

func of(speeds ...float64) benchtest.Speeds { return benchtest.Speeds{"p": speeds} }

func duel(a, b *result.Result) result.Verdict { return benchtest.Report(a, b).Verdicts[0] }

func TestVerdicts(t *testing.T) {
	for message, sides := range map[string][2]benchtest.Speeds{
		"a wins, 2.00 times as fast as b (95% interval 1.95 to 2.05, 3 rounds)":                                {of(100, 101, 99), of(50, 50, 50)},
		"b wins, 10.0% faster than a (95% interval +10.0% to +10.0%":                                           {of(100, 80, 60), of(110, 88, 66)},
		"cannot tell yet. a was 3.26 times as fast as b (1 round), and a verdict takes 3":                      {of(218), of(66.9)},
		"cannot tell yet. a was 2.00 times as fast as b (2 rounds)":                                            {of(100, 100), of(50, 50)},
		"a tie, within ±5%. a was 1.0% faster than b":                                                          {of(101, 101.01, 100.99), of(100, 100, 100)},
		"cannot tell yet. a was 0.5% faster than b (95% interval -17.5% to +22.5%, 3 rounds); about --runs 22": {of(100.7, 108.7, 92.7), of(100, 100, 100)},
		"even --runs 100 would hardly settle it":                                                               {of(101, 150, 70), of(100, 100, 100)},
		"tok/s on the prompt p: a tie":                                                                         {of(100, 101, 99), {"p": {100, 101, 99}, "q": {10, 11, 9}}},
		"No round has a usable run of the same prompt":                                                         {of(100, 101), {"q": {50, 51}}},
	} {
		r := benchtest.Report(benchtest.Result("a", sides[0]), benchtest.Result("b", sides[1]))
		want.Says(t, r.Verdicts[0].Message, message)
		want.Equal(t, message+": has a winner", r.Winner != nil, message[1:6] == " wins")
	}
	single := benchtest.Report(benchtest.Result("a", of(50))).Results[0]
	if single.Stability != "" || single.CVPercent != nil || single.StddevTokPerSec != nil {
		t.Errorf("one run has a stability: %+v", single.Figures)
	}

	// The leader must beat a noisy third as well as the runner-up.
	r := benchtest.Report(benchtest.Result("a", of(100, 101, 99)), benchtest.Result("b", of(90, 91, 89)), benchtest.Result("c", of(85, 130, 50)))
	want.Says(t, r.Verdicts[0].Message, "cannot tell yet", "faster than c")
}

func TestAWinnersIntervalExcludesZeroAndATiesLiesWithinFivePercent(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(3, 3)), map[string]int{}
	for range 500 {
		rounds, noise := 1+random.IntN(8), 0.1*random.Float64()
		side := func(name string) *result.Result {
			level := 100 + 20*random.Float64()
			return benchtest.Result(name, of(lo.Times(rounds, func(int) float64 { return level * math.Exp(noise*random.NormFloat64()) })...))
		}
		switch v := duel(side("a"), side("b")); {
		case v.Winner != nil:
			seen["wins"]++
			want.Equal(t, v.Message, v.Winner.Interval.Low > 0 && v.Rounds >= 3 && !v.IsTie, true)
		case v.IsTie:
			seen["ties"]++
			want.Equal(t, v.Message, v.Interval.Low >= -5 && v.Interval.High <= 5 && v.Rounds >= 3, true)
		}
	}
	want.Equal(t, "both kinds came up", min(seen["wins"], seen["ties"]) > 10, true)
}

func TestALeadThatIsNoMeritWinsNothing(t *testing.T) {
	for message, change := range map[string]func(leader, rival *result.Result){
		"only estimated token counts": func(leader, _ *result.Result) { leader.Runs[0].TokensSource = record.FromEstimate },
		"failed more often":           func(leader, _ *result.Result) { leader.Add(&result.Run{Prompt: "q", Run: 1, Dropped: "run_failed"}) },
		"slowed one more than the other": func(_, rival *result.Result) {
			for _, run := range rival.Runs {
				run.Disturbed = result.OtherPrograms
			}
		},
		"replies were recalled":      func(leader, _ *result.Result) { leader.Runs[1].Recalled = true },
		"the machine had other work": func(_, rival *result.Result) { rival.Runs[1].Disturbed = result.OtherPrograms },
		// 4 tokens in 3 intervals read a third too fast, and 16 a fifteenth.
		"a tie": func(leader, rival *result.Result) {
			for i := range leader.Runs {
				leader.Runs[i].CompletionTokens, leader.Runs[i].MaxTokens = new(4), 16
				rival.Runs[i].CompletionTokens, rival.Runs[i].MaxTokens = new(16), 16
			}
		},
	} {
		leader, rival := benchtest.Result("a", of(125, 125, 125)), benchtest.Result("b", of(100, 100, 100))
		change(leader, rival)
		v := duel(leader, rival)
		want.Equal(t, message, v.Winner, nil)
		want.Says(t, v.Message, message)
	}
}

func TestTheSameWorkDecidesAReplay(t *testing.T) {
	// Each waits so long for its first token, and then writes that many at that speed.
	replayed := func(engine string, waitMs float64, tokens int, speed float64) *result.Result {
		x := benchtest.Result(engine, benchtest.Speeds{"line 1": {speed, speed, speed}, "line 2": {speed, speed, speed}})
		for i, run := range x.Runs {
			run.Time = time.Unix(60*int64(i), 0) // one after another
			run.TTFTClientMs, run.CompletionTokens, run.DecodeTokPerSec, run.MaxTokens = &waitMs, &tokens, &speed, 101
			run.DurationMs = waitMs + float64(tokens-1)/speed*1e3
		}
		return x
	}
	judge := func(results ...*result.Result) *result.Report {
		return benchtest.Finish(&result.Report{Workload: "replay", Results: results})
	}
	r := judge(replayed("reads", 4000, 101, 100), replayed("caches", 500, 101, 50))
	want.Says(t, r.Verdicts[0].Message, "Total time: caches wins, 2.00 times as fast")
	want.Equal(t, "work", *r.Results[1].Work, result.WorkFigures{Requests: 2, TotalMs: 5000, WaitingMs: 1000, WritingMs: 4000})
	want.Says(t, judge(replayed("stops", 500, 4, 50), replayed("goes on", 500, 101, 50)).Verdicts[0].Message, "a tie")

	cutting, whole := replayed("cuts", 100, 101, 50), replayed("whole", 500, 101, 50)
	for i := range whole.Runs {
		cutting.Runs[i].PromptTokens, whole.Runs[i].PromptTokens = new(2000), new(8000)
	}
	cutting.Settings.ContextLength = 16000
	want.Equal(t, "a thrifty tokenizer wins", judge(cutting, whole).Winner.Engine, "cuts")
	cutting.Settings.ContextLength = 2048
	r = judge(cutting, whole)
	want.Equal(t, "winner", r.Winner, nil)
	benchtest.Warned(t, r.Warnings, warning.ReplayCut, "cuts model: dropped 6 runs", "2000 for 8000")
}

func TestASweepHasAWinnerOnlyIfItWinsThroughout(t *testing.T) {
	at := func(engine string, size int, speed float64) *result.Result {
		x := benchtest.Result(engine, benchtest.Speeds{"p": {speed, speed * 1.01, speed * 0.99}})
		x.ContextSize = size
		return x
	}
	want.Equal(t, "winner", benchtest.Report(at("a", result.Kilo, 100), at("a", 8*result.Kilo, 40), at("b", result.Kilo, 80), at("b", 8*result.Kilo, 60)).Winner, nil)
	winner := benchtest.Report(at("a", result.Kilo, 100), at("a", 8*result.Kilo, 66), at("b", result.Kilo, 80), at("b", 8*result.Kilo, 60)).Winner
	want.Equal(t, "the smallest lead", math.Round(winner.LeadPercent), 10)

	failed, steady := at("a", 8*result.Kilo, 100), at("b", 8*result.Kilo, 60)
	for _, run := range failed.Runs {
		run.Dropped = "run_failed"
	}
	r := benchtest.Finish(&result.Report{Workload: "depth", Results: []*result.Result{at("a", result.Kilo, 100), failed, at("b", result.Kilo, 80), steady}})
	want.Equal(t, "a winner that failed a step", r.Winner, nil)
	want.Says(t, benchtest.Text(r), "3 requests, none usable")
}

func TestRoundsThatAgreeByLuckWinNothing(t *testing.T) {
	even := benchtest.Speeds{"p": {100, 100, 100}, "q": {100, 100, 100}}
	wild := benchtest.Speeds{"p": {160, 80, 120}, "q": {80, 160, 120}}
	want.Says(t, duel(benchtest.Result("a", wild), benchtest.Result("b", even)).Message, "cannot tell yet")
	steady := benchtest.Speeds{"p": {160, 160, 160, 160}, "q": {80, 80, 80, 80}}
	even = benchtest.Speeds{"p": {100, 100, 100, 100}, "q": {100, 100, 100, 100}}
	want.Says(t, duel(benchtest.Result("a", steady), benchtest.Result("b", even)).Message, "a wins", "98% interval")
}
