package result_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/wording"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/want"
)

var standard = workload.For(plan.Plan{})

// A simulation draws benchmarks with the default prompts and runs, and 3% noise on speed and TTFT.
type simulation struct{ *rand.Rand }

func (s simulation) result(engine string, speed float64) *result.Result {
	noisy := func(value float64) float64 { return value * (1 + 0.03*s.NormFloat64()) }
	speeds := benchtest.Speeds{}
	prompts := plan.StandardPrompts()
	for i, prompt := range prompts {
		for range result.DefaultRuns {
			speeds[prompt.Name] = append(speeds[prompt.Name], noisy(speed*(1-0.04*float64(i))))
		}
	}
	x := benchtest.Result(engine, speeds)
	for _, prompt := range prompts { // in a fixed order, to keep to the seed
		for _, run := range lo.Filter(x.Runs, func(run *result.Run, _ int) bool { return run.Prompt == prompt.Name }) {
			run.TTFTClientMs = new(noisy(1000))
		}
	}
	return x
}

func (s simulation) baseline(speed float64) *result.Baseline {
	return standard.BaselineOf(&result.Report{}, s.result("e", speed))
}

func (s simulation) history(length int, speed func(i int) float64) (history []*result.Baseline) {
	for i := range length {
		history = append(history, s.baseline(speed(i)))
	}
	return history
}

func regresses(now *result.Baseline, history []*result.Baseline) bool {
	found, _ := standard.Regressions(result.Subject{}, now, history)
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
		t.Logf("%s: %.1f%%", what, got)
		if got < least || got > most {
			t.Errorf("%s: want %v%% to %v%%", what, least, most)
		}
	}
	steady := func(int) float64 { return 100 }
	rate("false winners of 2", 0, 5, func() bool { return benchtest.Report(s.result("a", 100), s.result("b", 100)).Winner != nil })
	rate("false winners of 4", 0, 5, func() bool {
		return benchtest.Report(s.result("a", 100), s.result("b", 100), s.result("c", 100), s.result("d", 100)).Winner != nil
	})
	rate("a lead over one 15% slower found", 95, 100, func() bool {
		winner := benchtest.Report(s.result("a", 85), s.result("b", 100)).Winner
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
	t.Logf("%d alarms in 200", alarms)
	if alarms > 20 {
		t.Error("more than 10% are false")
	}
}

func TestALossOnOnePromptOrOfTTFTIsFound(t *testing.T) {
	s := simulation{rand.New(rand.NewPCG(2, 2))}
	history := s.history(1, func(int) float64 { return 100 })
	scale := func(metric, prompt string, factor float64) []result.Regression {
		now := s.baseline(100)
		for name, values := range now.Samples[metric] {
			for i := range values {
				if prompt == "" || name == prompt+"\t" {
					values[i] *= factor
				}
			}
		}
		found, _ := standard.Regressions(result.Subject{}, now, history)
		if len(found) != 1 || found[0].Metric != metric || found[0].Prompt != prompt {
			t.Fatalf("for %s %s: %+v", metric, prompt, found)
		}
		return found
	}
	want.Near(t, "change of TTFT", &scale("ttft_client_ms", "", 1.5)[0].ChangePercent, 50, 0.2)
	scale("tok_per_sec", "long_gen", 0.86)
}

func TestABaselineNeedsRepeatsOfItsOwn(t *testing.T) {
	of := func(speeds benchtest.Speeds) *result.Baseline {
		return standard.BaselineOf(&result.Report{}, benchtest.Result("e", speeds))
	}
	now := of(benchtest.Speeds{"code": {50, 51, 49}, "reasoning": {80, 81, 79}})
	if found, checked := standard.Regressions(result.Subject{}, now, []*result.Baseline{of(benchtest.Speeds{"code": {100}})}); checked || len(found) > 0 {
		t.Errorf("one run served as a baseline: %v", found)
	}
	found, _ := standard.Regressions(result.Subject{}, now, []*result.Baseline{of(benchtest.Speeds{"code": {100, 101, 99}})})
	want.Says(t, wording.Regression(found[0]).Message, "tok/s on the prompt code is -50.0%", "now 50.0 tok/s")
}

func TestWhatIsComparedWithWhat(t *testing.T) {
	of := func(speed float64, change func(*result.Report, *result.Result)) (string, *result.Baseline) {
		x := benchtest.Result("e", benchtest.Speeds{"code": {speed, speed, speed}})
		r := benchtest.Report(x)
		change(r, x)
		return r.Series(x), standard.BaselineOf(r, x)
	}
	same := func(*result.Report, *result.Result) {}
	series, before := of(100, same)
	regressed := func(speed float64, change func(*result.Report, *result.Result)) bool {
		in, now := of(speed, change)
		return in == series && now != nil && regresses(now, []*result.Baseline{before})
	}
	want.Equal(t, "a loss of 6%", regressed(94, same), true)
	want.Equal(t, "a loss of 4%", regressed(96, same), false)
	everyRun := func(change func(*result.Run)) func(*result.Report, *result.Result) {
		return func(_ *result.Report, x *result.Result) {
			lo.ForEach(x.Runs, func(run *result.Run, _ int) { change(run) })
		}
	}
	for what, change := range map[string]func(*result.Report, *result.Result){
		"another engine":          func(_ *result.Report, x *result.Result) { x.Engine = "other" },
		"another quantization":    func(_ *result.Report, x *result.Result) { x.ModelQuantization = "Q8_0" },
		"another context":         func(_ *result.Report, x *result.Result) { x.ContextSize = result.Kilo },
		"another metrics version": func(r *result.Report, _ *result.Result) { r.MetricsVersion++ },
		"a forced result":         func(_ *result.Report, x *result.Result) { x.Forced = true },
		"another prompt":          everyRun(func(run *result.Run) { run.PromptDigest = "edited" }),
		"throttled runs":          everyRun(func(run *result.Run) { run.ThermalSpeedLimit = new(80) }),
	} {
		want.Equal(t, what, regressed(50, change), false)
	}
}
