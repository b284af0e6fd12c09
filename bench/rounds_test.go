package bench

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/history"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/live"
	"asiai-proxy/probes"
)

// turns returns the engines' names in the order of their warm-ups.
func turns(engines ...*fakeengine.Engine) string {
	began := map[time.Time]string{}
	for _, f := range engines {
		for _, q := range lo.Filter(f.Seen(), func(q fakeengine.Request, _ int) bool { return isWarmUp(q) }) {
			began[q.At] = f.Name
		}
	}
	return strings.Join(lo.Map(slices.SortedFunc(maps.Keys(began), time.Time.Compare), func(at time.Time, _ int) string { return began[at] }), "")
}

// wavering returns an engine whose speed is higher and lower by turns, when a turn has one prompt.
func wavering(name string, speed, by float64) *fakeengine.Engine {
	f := fakeengine.Ollama(name, 0)
	f.Speed = func(request int) float64 { return speed + by*float64(1-request/2%2*2) }
	return f
}

func TestRoundsAreAddedOnlyWhileTheyCanSettleSomething(t *testing.T) {
	for name, test := range map[string]struct {
		speed, by   float64
		most        int
		turns, says string
	}{
		"a clear lead":   {130, 3, 8, "abbaab", "b wins"},
		"a clear tie":    {100, 1, 8, "abbaab", "a tie"},
		"a close result": {108, 3, 8, "abbaabbaab", "b wins"},
		"the cap":        {100, 20, 5, "abbaabbaab", "cannot tell yet"},
		"--runs":         {108, 3, 0, "abbaab", "cannot tell yet"},
	} {
		t.Run(name, func(t *testing.T) {
			l, a, b := newLab(t), fakeengine.Ollama("a", 100), wavering("b", test.speed, test.by)
			p := l.plan("code")
			p.MostRuns = test.most
			r := l.run(p, a, b)
			want.Equal(t, "turns", turns(a, b), test.turns)
			want.Equal(t, "rounds", r.RunsPerPrompt, len(test.turns)/2)
			want.Says(t, r.Verdicts[0].Message, test.says)
			for i, q := range a.Seen() {
				want.Equal(t, "both get the same words", q.Prompt[len(workload.Fresh()):], b.Seen()[i].Prompt[len(workload.Fresh()):])
			}
		})
	}
}

func TestALoneEngineReplaysOnceUnlessAsked(t *testing.T) {
	l := newLab(t)
	p := l.replayPlan(`{"prompt":"one"}`)
	p.Runs, p.MostRuns = result.LeastRounds, result.MostRounds
	want.Equal(t, "by default", l.run(p, fakeengine.Ollama("a", 50)).Results[0].RunCount, 1)
	p.MostRuns = 0
	want.Equal(t, "with --runs", l.run(p, fakeengine.Ollama("b", 50)).Results[0].RunCount, 3)
}

// sharing returns an engine that has half its speed in the requests during which another program is busy.
func (l *lab) sharing(isBusy func(request int) bool) *fakeengine.Engine {
	f := fakeengine.Ollama("o", 0)
	f.Before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		l.machine.SetOthers(lo.Ternary(isBusy(request), probes.Others{GPU: new(0.5), Busiest: "game"}, probes.Others{}))
		return false
	}
	f.Speed = func(request int) float64 {
		if !isBusy(-1) { // it is busy for good
			l.machine.SetOthers(probes.Others{})
		}
		return lo.Ternary(isBusy(request), 50.0, 100)
	}
	return f
}

func TestADisturbedTurnIsTakenAgain(t *testing.T) {
	l := newLab(t)
	r := l.run(l.plan("code"), l.sharing(func(request int) bool { return request == 3 }))
	x := r.Results[0]
	want.Equal(t, "speeds", fmt.Sprint(result.ValuesOf(x.Runs, result.TokPerSec), result.ValuesOf(x.SetAside, result.TokPerSec)), "[100 100 100] [50]")
	benchtest.Warned(t, r.Warnings, warning.OtherPrograms, "50% of the GPU", "game")
	stored, err := history.Load(l.db(), r.ID)
	want.NoError(t, err)
	want.Equal(t, "the stored report", want.JSON(t, stored), want.JSON(t, r))
}

func TestABusyMachineIsNeitherBaselineNorRegression(t *testing.T) {
	l := newLab(t)
	p := l.plan("code")
	p.NeedBaseline = true
	busy := func() *result.Report { return l.run(p, l.sharing(func(int) bool { return true })) }
	quiet := func() *result.Report { return l.run(p, l.sharing(func(int) bool { return false })) }
	want.Says(t, benchtest.Text(busy()), "disturbed", "no turn with the machine to itself")
	benchtest.Warned(t, quiet().Warnings, warning.NoBaseline)
	r := busy()
	want.Equal(t, "regressions and runs", fmt.Sprint(len(r.Regressions), len(r.Results[0].All())), "0 3")
}

func TestLiveTrafficDisturbs(t *testing.T) {
	l, f := newLab(t), fakeengine.Ollama("o", 50)
	var last atomic.Int64
	stop, err := live.Announce(l.options.DataDir, func() []live.Use { return []live.Use{{Local: true, Client: "aider", Last: time.Unix(0, last.Load())}} })
	want.NoError(t, err)
	defer stop()
	f.Before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		if request == 1 {
			last.Store(time.Now().UnixNano())
		}
		return false
	}
	r := l.run(l.plan("code"), f)
	benchtest.Warned(t, r.Warnings, warning.LiveTraffic, "aider")
	want.Equal(t, "runs kept and set aside", fmt.Sprint(len(r.Results[0].Runs), len(r.Results[0].SetAside)), "3 1")
}

func TestASlowSpellThatPassesIsNoRegression(t *testing.T) {
	l, f := newLab(t), fakeengine.Ollama("o", 0)
	l.run(l.plan("code"), fakeengine.Ollama("o", 100))
	f.Speed = func(request int) float64 { return lo.Ternary(request < 2*result.LeastRounds, 50.0, 100) }
	r := l.run(l.plan("code"), f)
	want.Equal(t, "rounds, and regressions of speed", fmt.Sprint(r.RunsPerPrompt, len(ofSpeed(r))), "6 0")
}

func TestASlowerMachineIsNoRegression(t *testing.T) {
	l := newLab(t)
	at := func(pace, speed float64) *result.Report {
		l.options.Sensors.Pace = func() float64 { return pace }
		return l.run(l.plan("code"), fakeengine.Ollama("o", speed))
	}
	before, slowMachine := at(20, 100), at(10, 60)
	want.Equal(t, "regressions of speed", len(ofSpeed(slowMachine)), 0)
	benchtest.Warned(t, slowMachine.Warnings, warning.MachineSlower, "benchmark 1")
	stored, err := history.Load(l.db(), slowMachine.ID)
	want.NoError(t, err)
	want.Equal(t, "compare", workload.For(l.plan()).Compare(before, stored).Changes[0].Verdict, result.Undecided)
	want.Equal(t, "regressions beyond what the pace explains", len(ofSpeed(at(10, 30))), 1)
}

// remembering returns an engine that drafts, and so writes four times as fast, a reply that it has given before.
func remembering() *fakeengine.Engine {
	f, known := fakeengine.Plain("drafter"), map[string]bool{}
	f.Before = func(w http.ResponseWriter, _ *http.Request, request int) bool {
		task := f.Seen()[request].Prompt[len(workload.Fresh()):]
		timings := lo.Ternary(known[task], `"predicted_ms":50,"draft_n":10,"draft_n_accepted":9`, `"predicted_ms":200`)
		known[task] = true
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"delta":{"content":" word"}}]}`+"\n\n", 10))
		fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":"length"}],"timings":{"predicted_n":10,%s}}`+"\n\ndata: [DONE]\n\n", timings)
		return true
	}
	return f
}

func TestRecalledRepliesStayOutOfTheHeadline(t *testing.T) {
	l, f := newLab(t), remembering()
	want.Equal(t, "runs of a standard prompt", l.run(l.plan("code"), f).Results[0].RunCount, 3)

	p := l.plan()
	p.Prompts = []plan.Prompt{{Name: "mine", Text: "Say the same.", MaxTokens: 10}}
	r := l.run(p, f)
	want.Equal(t, "runs of the user's prompt", r.Results[0].RunCount, 1)
	want.Equal(t, "acceptance in the run that counts", r.Results[0].DraftAcceptance, nil)
	benchtest.Warned(t, r.Warnings, warning.Recalled, "in 2 of 3 runs")

	r = l.run(p, f)
	want.Equal(t, "results once it knows every reply", len(r.Results), 0)
	benchtest.Warned(t, r.Warnings, warning.Recalled, "in 3 of 3 runs")
}
