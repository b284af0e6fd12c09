package result_test

import (
	"math"
	"testing"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
)

func TestVerdicts(t *testing.T) {
	of := func(speeds ...float64) benchtest.Speeds { return benchtest.Speeds{"p": speeds} }
	for message, sides := range map[string][2]benchtest.Speeds{
		"a wins, 2.00 times as fast as b": {of(100, 101, 99), of(50, 50.5, 49.5)},
		"b wins, 10.0% faster than a":     {of(100, 101, 99), of(110, 111.1, 108.9)},
		"cannot tell yet between a and b. The medians are 225.9% apart, but one run is too few": {of(218), of(66.9)},
		"a tie between a and b. The medians are 4.0% apart (noise ±11.7%)":                      {of(104, 107, 101), of(100, 103, 97)},
		"about --runs 10 would show whether that lead is real":                                  {of(104, 107, 101), of(100, 103, 97)},
		"would show a lead of 2%, the least that counts":                                        {of(100.3, 103, 97), of(100, 103, 97)},
		"cannot tell yet between a and b. The medians are 20.0% apart (noise":                   {of(120, 130, 110), of(100, 108, 92)},
		"a lead must reach 2%": {of(101, 101.01, 100.99), of(100, 100.01, 99.99)},
		"1.0% apart, but the runs are too few to tell that from noise; even --runs 100 would not": {of(101, 140, 70), of(100, 140, 70)},
		"a wins, 100.00 times as fast as b.":                                                      {of(100, 140, 70), of(1, 1.4, 0.7)},
		"tok/s on the prompt p: a tie":                                                            {of(100, 101, 99), {"p": {100, 101, 99}, "q": {10, 11, 9}}},
		"prompt by prompt does not bear that lead out": {
			{"p": {50, 50.1}, "q": {110, 110.1}, "r": {200, 200.1}}, {"p": {55, 55.1}, "q": {100, 100.1}, "r": {200, 200.1}},
		},
		"no prompt in common": {of(100, 101), {"q": {50, 51}}},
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
	want.Says(t, r.Verdicts[0].Message, "cannot tell yet between a and c")

	guessed := benchtest.Result("b", of(110, 111, 109))
	guessed.Runs[0].TokensSource = record.FromEstimate
	want.Says(t, benchtest.Report(benchtest.Result("a", of(100, 101, 99)), guessed).Verdicts[0].Message, "cannot tell", "estimated")
}

func TestTwoRequestsGiveNoNoiseFigure(t *testing.T) {
	r := &result.Report{Workload: "replay", Results: []*result.Result{
		benchtest.Result("a", benchtest.Speeds{"line 1": {218}, "line 2": {150}}), benchtest.Result("b", benchtest.Speeds{"line 1": {60}, "line 2": {90}}),
	}}
	benchtest.Finish(r)
	want.Equal(t, "noise", r.Verdicts[0].NoisePercent, nil)
	want.Says(t, r.Verdicts[0].Message, "cannot tell yet", "145.3% apart", "2 requests", "too few to tell")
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
}
