package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"asiai-proxy/bench/history"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
)

func TestReplay(t *testing.T) {
	l := newLab(t)
	var lines string
	for i, second := range []int{0, 30, 59} {
		lines += fmt.Sprintf(`{"time":"2027-01-01T10:00:%02dZ","path":"/api/generate","model":"m:1b","prompt_tokens":%d,"completion_tokens":%d,`+
			`"body":{"prompt":"PRIVATE words %d","options":{"num_ctx":8192}}}`+"\n", second, 3+1000*(i/2), 5+i, i)
	}
	fast, slow := fakeengine.Ollama("fast", 100), fakeengine.Ollama("slow", 50)
	fast.Models = append(fast.Models, fakeengine.Model{Name: "a:1b"})
	p := l.replayPlan(lines + `{"time":"20`)
	p.Runs = 3
	r := l.run(p, fast, slow)
	want.Equal(t, "the warm-up's context", fast.Seen()[0].Options.NumCtx, 8192)
	for i, q := range fast.Seen()[1:4] {
		want.Equal(t, "request", fmt.Sprint(q.Model, q.Prompt, q.Options.NumPredict), fmt.Sprintf("m:1bPRIVATE words %d%d", i, 5+i))
	}
	want.Equal(t, "what decides", r.Verdicts[0].Metric, "total_ms")
	benchtest.Warned(t, r.Warnings, warning.TornLine, "Line 4")
	benchtest.Warned(t, r.Warnings, warning.ContextCut, "line 3", "OLLAMA_CONTEXT_LENGTH")
	want.Says(t, benchtest.Text(r), "Request by request", "line 2   slow", "6 of 9", "tok/s: fast wins", "Waiting")
	database, _ := os.ReadFile(l.db().Path)
	want.Equal(t, "a prompt is stored", strings.Contains(string(database), "PRIVATE"), false)
}

func TestWhichCachedTokensAReplayCanAccountFor(t *testing.T) {
	for name, test := range map[string]struct {
		requests [][2]int // prompt tokens, and how many were cached
		want     string
	}{
		"the warm-up's template":        {[][2]int{{35, 24}, {38, 24}}, ""},
		"a growing conversation":        {[][2]int{{900, 0}, {1300, 1100}, {1600, 1500}}, ""},
		"a retry":                       {[][2]int{{900, 0}, {40, 3}, {900, 899}}, ""},
		"only the start-of-text token":  {[][2]int{{2, 1}}, ""},
		"a short prompt known in full":  {[][2]int{{38, 24}, {35, 34}}, "2"},
		"a system prompt from before":   {[][2]int{{900, 800}}, "1"},
		"more than any earlier request": {[][2]int{{40, 0}, {5000, 4096}}, "2"},
	} {
		var runs []*result.Run
		for i, request := range test.requests {
			run := &result.Run{Prompt: fmt.Sprint(i + 1)}
			run.PromptTokens, run.CachedTokens, run.CompletionTokens = &request[0], &request[1], new(200)
			runs = append(runs, run)
		}
		audit, got := new(cacheAudit), ""
		for _, run := range runs {
			audit.expect(run)
		}
		for _, run := range slices.Backward(runs) { // records come in any order
			if warm := audit.admit(run); warm != nil {
				got = warm.Prompt
			}
		}
		want.Equal(t, name, got, test.want)
	}
}

func TestAReplayThatFindsAWarmCacheStartsAgainCold(t *testing.T) {
	l := newLab(t)
	p := l.replayPlan(`{"prompt":"one two three"}`, `{"prompt":"one two three four"}`)
	first, second := fakeengine.Plain("first"), fakeengine.Plain("second")
	second.Cached = "one two three four"
	r := l.run(p, first, second)
	benchtest.Warned(t, r.Warnings, warning.CacheFound, "second m-1b", "line 2")
	want.Equal(t, "state", fmt.Sprint(r.State, len(r.Results), len(r.Failed)), "complete2 0")
	for _, x := range r.Results {
		want.Equal(t, "runs", len(x.All()), 2)
		for _, run := range x.Runs {
			want.Equal(t, "cached tokens", run.CachedTokens, nil)
		}
	}
	for _, f := range []*fakeengine.Engine{first, second} {
		requests := f.Seen()
		want.Equal(t, "the last prompt, after its opening", requests[len(requests)-1].Prompt[len(workload.Fresh()):], second.Cached)
	}
	stored, err := history.Load(l.db(), r.ID)
	want.NoError(t, err)
	want.Equal(t, "the stored report", want.JSON(t, stored), want.JSON(t, r))
}

func TestAReplayUnloadsTheModelFirstAndKeepsTheText(t *testing.T) {
	l := newLab(t)
	used := fakeengine.Ollama("used", 100)
	used.Models[0].Loaded = true
	r := l.run(l.replayPlan(`{"path":"/api/generate","prompt_tokens":35,"body":{"prompt":"one two"}}`), used)
	requests := used.Seen()
	want.Equal(t, "unloaded before the warm-up", used.Unloads()[0].Before(requests[0].At), true)
	want.Equal(t, "prompt", requests[1].Prompt, "one two")
	want.Equal(t, "warnings, though another template counted 35 tokens", fmt.Sprint(r.Warnings), "[]")
}

func TestAModelThatLMStudioHoldsIsReplayedColdWithItsSettings(t *testing.T) {
	l := newLab(t)
	studio := fakeengine.Plain("studio")
	studio.Pages = fakeengine.Pages{
		"/v1/models":     `{"data":[{"id":"m","owned_by":"organization_owner"}]}`,
		"/api/v1/models": `{"models":[{"key":"m","loaded_instances":[{"id":"m","config":{"context_length":32768}}]}]}`,
	}
	r := l.run(l.replayPlan(`{"prompt":"one two"}`), studio)
	benchtest.Warned(t, r.Warnings, warning.CacheFound, "LM Studio")
	want.Equal(t, "the prompt, after its opening", studio.Seen()[1].Prompt[len(workload.Fresh()):], "one two")

	l.run(l.plan("code"), studio, fakeengine.Plain("after"))
	for _, request := range studio.Seen() {
		want.Equal(t, request.Path+" loads or unloads", strings.HasPrefix(request.Path, "/api/v1/models/"), false)
	}
}

func TestAnEngineThatHidesItsCacheIsReplayedColdOnceItHasMetThePrompts(t *testing.T) {
	l := newLab(t)
	replay := func(f *fakeengine.Engine, line string) (sent string) {
		l.run(l.replayPlan(line), f)
		return f.Seen()[len(f.Seen())-1].Prompt
	}
	recordedOn, other := fakeengine.Plain("recorded"), fakeengine.Plain("other")
	want.Equal(t, "recorded there", replay(recordedOn, `{"engine":"openai","model":"m-1b","body":{"prompt":"one two"}}`)[len(workload.Fresh()):], "one two")
	want.Equal(t, "new to it", replay(other, `{"prompt":"one two"}`), "one two")
	want.Equal(t, "replayed before", replay(other, `{"prompt":"one two"}`)[len(workload.Fresh()):], "one two")
}
