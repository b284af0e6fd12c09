package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"asiai-proxy/internal/store"
)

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
		var runs []*Run
		for i, request := range test.requests {
			run := &Run{Prompt: fmt.Sprint(i + 1)}
			run.PromptTokens, run.CachedTokens, run.CompletionTokens = &request[0], &request[1], new(200)
			runs = append(runs, run)
		}
		audit, got := newCacheAudit(runs), ""
		for _, run := range slices.Backward(runs) { // records come in any order
			if warm := audit.admit(run); warm != nil {
				got = warm.Prompt
			}
		}
		equal(t, name, got, test.want)
	}
}

func TestAReplayThatFindsAWarmCacheStartsAgainCold(t *testing.T) {
	l := newLab(t)
	plan := l.replayPlan(`{"prompt":"one two three"}`, `{"prompt":"one two three four"}`)
	first, second := plain("first"), plain("second")
	second.cached = "one two three four"
	r := l.run(plan, first, second)
	warned(t, r.Warnings, cacheWarm, "second m-1b", "line 2")
	equal(t, "state", fmt.Sprint(r.State, len(r.Results), len(r.Failed)), "complete2 0")
	measured := map[string]bool{}
	for _, result := range r.Results {
		equal(t, "runs", len(result.all()), 2)
		for _, run := range result.Runs {
			equal(t, "cached tokens", run.CachedTokens, nil)
			measured[run.ID] = true
		}
	}
	for _, f := range []*fakeEngine{first, second} {
		requests := f.seen()
		equal(t, "the last prompt, after its opening", requests[len(requests)-1].prompt[len(fresh()):], second.cached)
	}
	for stored, err := range store.BenchmarkRuns[storedRun](l.db(), r.ID) {
		l.succeed(err)
		equal(t, "a stored run is in the report", measured[stored.Run.ID], true)
		delete(measured, stored.Run.ID)
	}
	equal(t, "runs not stored", len(measured), 0)
}

func TestAReplayUnloadsTheModelFirstAndKeepsTheText(t *testing.T) {
	l := newLab(t)
	used := ollama("used", 100)
	used.loaded = "m:1b"
	r := l.run(l.replayPlan(`{"path":"/api/generate","prompt_tokens":35,"body":{"prompt":"one two"}}`), used)
	requests := used.seen()
	equal(t, "unloaded before the warm-up", used.unloads[0].Before(requests[0].at), true)
	equal(t, "prompt", requests[1].prompt, "one two")
	equal(t, "warnings, though another template counted 35 tokens", fmt.Sprint(r.Warnings), "[]")
}

func TestAModelThatLMStudioHoldsIsReplayedColdWithItsSettings(t *testing.T) {
	l := newLab(t)
	studio := plain("studio")
	studio.pages = map[string]any{
		"/v1/models":     json.RawMessage(`{"data":[{"id":"m","owned_by":"organization_owner"}]}`),
		"/api/v1/models": json.RawMessage(`{"models":[{"key":"m","loaded_instances":[{"id":"m","config":{"context_length":32768}}]}]}`),
	}
	r := l.run(l.replayPlan(`{"prompt":"one two"}`), studio)
	warned(t, r.Warnings, cacheWarm, "LM Studio")
	equal(t, "the prompt, after its opening", studio.seen()[1].prompt[len(fresh()):], "one two")

	l.run(l.plan("code"), studio, plain("after"))
	for _, request := range studio.seen() {
		equal(t, request.path+" loads or unloads", strings.HasPrefix(request.path, "/api/v1/models/"), false)
	}
}

func TestAnEngineThatHidesItsCacheIsReplayedColdOnceItHasMetThePrompts(t *testing.T) {
	l := newLab(t)
	replay := func(f *fakeEngine, line string) (sent string) {
		l.run(l.replayPlan(line), f)
		return f.seen()[len(f.seen())-1].prompt
	}
	recordedOn, other := plain("recorded"), plain("other")
	equal(t, "recorded there", replay(recordedOn, `{"engine":"openai","model":"m-1b","body":{"prompt":"one two"}}`)[len(fresh()):], "one two")
	equal(t, "new to it", replay(other, `{"prompt":"one two"}`), "one two")
	equal(t, "replayed before", replay(other, `{"prompt":"one two"}`)[len(fresh()):], "one two")
}

func (l *lab) replayPlan(lines ...string) *Plan {
	recording, err := ReadRecording(fileWith(l.T, "traffic.jsonl", strings.Join(lines, "\n")))
	l.succeed(err)
	plan := l.plan()
	plan.Recording, plan.Runs = recording, 1
	return plan
}
