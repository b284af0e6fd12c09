package result_test

import (
	"math/rand/v2"
	"slices"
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

// A simulation draws benchmarks with the default prompts, and noise on speed and TTFT: 2% a turn and 2% a run.
// It checks the arithmetic; `make verdicts` measures real error rates.
type simulation struct{ *rand.Rand }

const confirmed = 2 * result.LeastRounds

func (s simulation) baseline(rounds int, speed float64) *result.Baseline {
	noisy := func(value float64) float64 { return value * (1 + 0.02*s.NormFloat64()) }
	x := &result.Result{}
	for round := range rounds {
		turn := noisy(1)
		for i, prompt := range plan.StandardPrompts() {
			run := &result.Run{Prompt: prompt.Name, Run: round + 1}
			run.TokPerSec, run.TTFTClientMs = new(noisy(turn*speed*(1-0.04*float64(i)))), new(noisy(1000/turn))
			x.Add(run)
		}
	}
	return standard.BaselineOf(&result.Report{}, x)
}

func (s simulation) history(length int, speed func(i int) float64) []*result.Baseline {
	return lo.Times(length, func(i int) *result.Baseline { return s.baseline(result.LeastRounds, speed(i)) })
}

// regressions takes the rounds after the third for the confirming ones.
func regressions(now *result.Baseline, history ...*result.Baseline) []result.Regression {
	found, _ := standard.Regressions(result.Subject{}, now, history, result.LeastRounds+1)
	return found
}

func TestRegressionsInSimulation(t *testing.T) {
	t.Parallel()
	s := simulation{rand.New(rand.NewPCG(4, 9))}
	percent := func(what string, least, most int, speed func(i int) float64, length int) {
		found := lo.Times(100, func(int) bool {
			return len(regressions(s.baseline(confirmed, speed(length)), s.history(length, speed)...)) > 0
		})
		if got := lo.Count(found, true); got < least || got > most {
			t.Errorf("%s after %d benchmarks: %d%%, want %d%% to %d%%", what, length, got, least, most)
		}
	}
	for _, length := range []int{1, 5, 20} {
		percent("false alarms", 0, 2, func(int) float64 { return 100 }, length)
		percent("a loss of 20%", 99, 100, func(i int) float64 { return lo.Ternary(i < length, 100.0, 80) }, length)
	}
	percent("a decline of 1% a benchmark", 99, 100, func(i int) float64 { return 100 - float64(i) }, 20)
	percent("false alarms with 4% from day to day", 0, 8, func(int) float64 { return 100 * (1 + 0.04*s.NormFloat64()) }, 20)
}

func TestALossOnOnePromptOrOfTTFTIsFound(t *testing.T) {
	s := simulation{rand.New(rand.NewPCG(2, 2))}
	history := s.history(1, func(int) float64 { return 100 })
	scale := func(metric, prompt string, factor float64) []result.Regression {
		now := s.baseline(confirmed, 100)
		for name, values := range now.Samples[metric] {
			for i := range values {
				if prompt == "" || name == prompt+"\t" {
					values[i] *= factor
				}
			}
		}
		found := regressions(now, history...)
		if len(found) != 1 || found[0].Metric != metric || found[0].Prompt != prompt {
			t.Fatalf("for %s %s: %+v", metric, prompt, found)
		}
		return found
	}
	want.Near(t, "change of TTFT", &scale("ttft_client_ms", "", 1.5)[0].ChangePercent, 50, 0.2)
	scale("tok_per_sec", "long_gen", 0.7)
}

func baselineOf(speeds benchtest.Speeds) *result.Baseline {
	return standard.BaselineOf(&result.Report{}, benchtest.Result("e", speeds))
}

func TestABaselineNeedsRepeatsOfItsOwn(t *testing.T) {
	now := baselineOf(benchtest.Speeds{"p": {50, 51, 49, 50, 51, 49}, "q": {80, 81, 79, 80, 81, 79}})
	if found, checked := standard.Regressions(result.Subject{}, now, []*result.Baseline{baselineOf(of(100))}, 4); checked || len(found) > 0 {
		t.Errorf("one run served as a baseline: %v", found)
	}
	want.Says(t, wording.Regression(regressions(now, baselineOf(of(100, 102, 98)))[0]).Message,
		"tok/s on the prompt p is -50.0%", "now 50.0 tok/s; 95% interval -52.5% to -47.4%")
}

func TestALossMustShowAgainInRoundsOfItsOwn(t *testing.T) {
	history := lo.Times(1, func(int) *result.Baseline { return baselineOf(of(slices.Repeat([]float64{100}, 30)...)) })
	slow := baselineOf(of(60, 60, 60))
	want.Equal(t, "suspect", standard.Suspects(slow, history), true)
	want.Equal(t, "reported before it is measured again", len(regressions(slow, history...)), 0)
	want.Equal(t, "reported though it passed", len(regressions(baselineOf(of(60, 60, 60, 99, 99, 99)), history...)), 0)
	want.Equal(t, "reported when it lasts", len(regressions(baselineOf(of(60, 60, 60, 60, 60, 60)), history...)), 1)
	want.Equal(t, "suspect though alike", standard.Suspects(baselineOf(of(99, 98, 100)), history), false)
}

func TestOnlyASureFallOfTheMachinesPaceExplainsALoss(t *testing.T) {
	regresses := func(powerMode string, paces ...float64) bool {
		before, now := baselineOf(of(100, 101, 99)), baselineOf(of(slices.Repeat([]float64{78}, confirmed)...))
		before.Paces, now.Paces, now.Setup.PowerMode = []float64{20, 20.2, 19.8}, paces, powerMode
		return len(regressions(now, before)) > 0
	}
	want.Equal(t, "at half the pace", regresses("", 10, 10.1, 9.9), false)
	want.Equal(t, "at the same pace", regresses("", 20, 20.1, 19.9), true)
	want.Equal(t, "at twice the pace", regresses("", 40, 40.1, 39.9), true)
	want.Equal(t, "at a pace that scatters", regresses("", 8, 16, 24), true)
	want.Equal(t, "with no pace", regresses(""), true)
	want.Equal(t, "in low power mode", regresses("low", 10, 10.1, 9.9), true)
}

func TestWhatIsComparedWithWhat(t *testing.T) {
	of := func(speed float64, change func(*result.Report, *result.Result)) (string, *result.Baseline) {
		x := benchtest.Result("e", benchtest.Speeds{"code": slices.Repeat([]float64{speed}, confirmed)})
		r := benchtest.Report(x)
		change(r, x)
		return r.Series(x), standard.BaselineOf(r, x)
	}
	same := func(*result.Report, *result.Result) {}
	series, before := of(100, same)
	regressed := func(speed float64, change func(*result.Report, *result.Result)) bool {
		in, now := of(speed, change)
		return in == series && now != nil && len(regressions(now, before)) > 0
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
		"disturbed runs":          everyRun(func(run *result.Run) { run.Disturbed = result.LiveTraffic }),
		"throttled runs":          everyRun(func(run *result.Run) { run.ThermalSpeedLimit = new(80) }),
	} {
		want.Equal(t, what, regressed(50, change), false)
	}
}

func TestManyRoundsDoNotAverageOutAWanderingMachine(t *testing.T) {
	wandering := func(level float64) *result.Baseline {
		return baselineOf(of(slices.Repeat([]float64{0.8 * level, 1.2 * level}, 20)...))
	}
	want.Equal(t, "a loss as large as the rounds vary by", len(regressions(wandering(70), wandering(100))), 0)
	want.Equal(t, "one far beyond that", len(regressions(wandering(40), wandering(100))), 1)
}
