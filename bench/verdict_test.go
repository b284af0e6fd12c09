package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"asiai-proxy/internal/record"
)

// resultOf makes a result from speeds by prompt.
func resultOf(engine string, speeds map[string][]float64) *Result {
	result := &Result{Subject: Subject{Contender: Contender{engine, "model"}}}
	for prompt, values := range speeds {
		for i, speed := range values {
			run := &Run{Prompt: prompt, Run: i + 1}
			run.Time, run.TokPerSec, run.TokensSource, run.Outcome = time.Unix(int64(i), 0), &speed, record.FromEngine, record.OK
			result.add(run)
		}
	}
	return result
}

func reportOf(results ...*Result) *Report {
	r := &Report{Workload: Standard, State: Complete, RunsPerPrompt: DefaultRuns, Results: results}
	r.conclude()
	return r
}

// A simulation draws benchmarks with the default prompts and runs, and 3% noise on speed and TTFT.
type simulation struct{ *rand.Rand }

func (s simulation) result(engine string, speed float64) *Result {
	noisy := func(value float64) float64 { return value * (1 + 0.03*s.NormFloat64()) }
	speeds := map[string][]float64{}
	prompts := standardPrompts()
	for i, prompt := range prompts {
		for range DefaultRuns {
			speeds[prompt.Name] = append(speeds[prompt.Name], noisy(speed*(1-0.04*float64(i))))
		}
	}
	result := resultOf(engine, speeds)
	for _, prompt := range prompts { // in a fixed order, to keep to the seed
		for _, run := range keep(result.Runs, func(run *Run) bool { return run.Prompt == prompt.Name }) {
			run.TTFTClientMs = new(noisy(1000))
		}
	}
	return result
}

func (s simulation) baseline(speed float64) *baseline {
	return (&Report{Workload: Standard}).baselineOf(s.result("e", speed))
}

func (s simulation) history(length int, speed func(i int) float64) (history []*baseline) {
	for i := range length {
		history = append(history, s.baseline(speed(i)))
	}
	return history
}

func regresses(now *baseline, history []*baseline) bool {
	found, _ := Standard.regressions(Subject{}, now, history)
	return len(found) > 0
}

func TestErrorRatesInSimulation(t *testing.T) {
	t.Parallel()
	const trials = 500
	s := simulation{rand.New(rand.NewPCG(4, 9))}
	rate := func(what string, least, most float64, happens func() bool) {
		hits := 0
		for range trials {
			if happens() {
				hits++
			}
		}
		got := 100 * float64(hits) / trials
		if t.Logf("%s: %.1f%%", what, got); got < least || got > most {
			t.Errorf("%s: want %v%% to %v%%", what, least, most)
		}
	}
	steady := func(int) float64 { return 100 }
	rate("false winners of 2", 0, 5, func() bool { return reportOf(s.result("a", 100), s.result("b", 100)).Winner != nil })
	rate("false winners of 4", 0, 5, func() bool {
		return reportOf(s.result("a", 100), s.result("b", 100), s.result("c", 100), s.result("d", 100)).Winner != nil
	})
	rate("a lead over one 15% slower found", 95, 100, func() bool {
		winner := reportOf(s.result("a", 85), s.result("b", 100)).Winner
		return winner != nil && winner.Engine == "b"
	})
	for _, length := range []int{1, 5, 20} {
		rate(fmt.Sprint("false regressions after ", length), 0, 5, func() bool { return regresses(s.baseline(100), s.history(length, steady)) })
		rate(fmt.Sprint("a 15% loss caught after ", length), 95, 100, func() bool { return regresses(s.baseline(85), s.history(length, steady)) })
	}
	rate("a decline of 1% a benchmark caught at 15%", 95, 100, func() bool {
		return regresses(s.baseline(85), s.history(15, func(i int) float64 { return 100 - float64(i) }))
	})
}

func TestDayToDayNoiseIsLearnt(t *testing.T) {
	t.Parallel()
	s := simulation{rand.New(rand.NewPCG(1, 1))}
	day := func(int) float64 { return 100 * (1 + 0.04*s.NormFloat64()) }
	alarms := 0
	for range 200 {
		if regresses(s.baseline(day(0)), s.history(20, day)) {
			alarms++
		}
	}
	if t.Logf("%d alarms in 200", alarms); alarms > 20 {
		t.Error("more than 10% are false")
	}
}

func TestALossOnOnePromptOrOfTTFTIsFound(t *testing.T) {
	s := simulation{rand.New(rand.NewPCG(2, 2))}
	history := s.history(1, func(int) float64 { return 100 })
	scale := func(metric, prompt string, factor float64) []Regression {
		now := s.baseline(100)
		for name, values := range now.Samples[metric] {
			for i := range values {
				if prompt == "" || name == prompt+digestMark {
					values[i] *= factor
				}
			}
		}
		found, _ := Standard.regressions(Subject{}, now, history)
		if len(found) != 1 || found[0].Metric != metric || found[0].Prompt != prompt {
			t.Fatalf("for %s %s: %+v", metric, prompt, found)
		}
		return found
	}
	near(t, "change of TTFT", &scale("ttft_client_ms", "", 1.5)[0].ChangePercent, 50, 0.2)
	scale("tok_per_sec", "long_gen", 0.86)
}

func TestVerdicts(t *testing.T) {
	of := func(speeds ...float64) map[string][]float64 { return map[string][]float64{"p": speeds} }
	for want, sides := range map[string][2]map[string][]float64{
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
		r := reportOf(resultOf("a", sides[0]), resultOf("b", sides[1]))
		says(t, r.Verdicts[0].Message, want)
		equal(t, want+": has a winner", r.Winner != nil, want[1:6] == " wins")
	}
	single := reportOf(resultOf("a", of(50))).Results[0]
	if single.Stability != "" || single.CVPercent != nil || single.StddevTokPerSec != nil {
		t.Errorf("one run has a stability: %+v", single.Figures)
	}

	// The leader must beat a noisy third as well as the runner-up.
	r := reportOf(resultOf("a", of(100, 101, 99)), resultOf("b", of(90, 91, 89)), resultOf("c", of(85, 130, 50)))
	says(t, r.Verdicts[0].Message, "cannot tell yet between a and c")

	guessed := resultOf("b", of(110, 111, 109))
	guessed.Runs[0].TokensSource = record.FromEstimate
	says(t, reportOf(resultOf("a", of(100, 101, 99)), guessed).Verdicts[0].Message, "cannot tell", "estimated")
}

func TestTwoRequestsGiveNoNoiseFigure(t *testing.T) {
	r := &Report{Workload: Replay, Results: []*Result{
		resultOf("a", map[string][]float64{"line 1": {218}, "line 2": {150}}), resultOf("b", map[string][]float64{"line 1": {60}, "line 2": {90}}),
	}}
	r.conclude()
	equal(t, "noise", r.Verdicts[0].NoisePercent, nil)
	says(t, r.Verdicts[0].Message, "cannot tell yet", "145.3% apart", "2 requests", "too few to tell")
}

func TestAValidationSaysWhenItsRunsAreTooFew(t *testing.T) {
	v := &Validation{Results: []*CrossCheck{{ProxyRatePercent: new(3.0)}}}
	says(t, fmt.Sprint(v.Document().Verdicts), "+3.0% (too few runs to tell")
}

func TestABaselineNeedsRepeatsOfItsOwn(t *testing.T) {
	of := func(speeds map[string][]float64) *baseline { return reportOf().baselineOf(resultOf("e", speeds)) }
	now := of(map[string][]float64{"code": {50, 51, 49}, "reasoning": {80, 81, 79}})
	if found, checked := Standard.regressions(Subject{}, now, []*baseline{of(map[string][]float64{"code": {100}})}); checked || len(found) > 0 {
		t.Errorf("one run served as a baseline: %v", found)
	}
	found, _ := Standard.regressions(Subject{}, now, []*baseline{of(map[string][]float64{"code": {100, 101, 99}})})
	says(t, asJSON(t, found), "tok/s on the prompt code is -50.0%", "now 50.0 tok/s")
}

func TestASweepHasAWinnerOnlyIfItWinsThroughout(t *testing.T) {
	at := func(engine string, size int, speed float64) *Result {
		result := resultOf(engine, map[string][]float64{"p": {speed, speed * 1.01, speed * 0.99}})
		result.ContextSize = size
		return result
	}
	equal(t, "winner", reportOf(at("a", kilo, 100), at("a", 8*kilo, 40), at("b", kilo, 80), at("b", 8*kilo, 60)).Winner, nil)
	winner := reportOf(at("a", kilo, 100), at("a", 8*kilo, 66), at("b", kilo, 80), at("b", 8*kilo, 60)).Winner
	equal(t, "the smallest lead", math.Round(winner.LeadPercent), 10)
}
