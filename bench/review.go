package bench

import (
	"cmp"
	"slices"
	"strings"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stats"
	"asiai-proxy/probes/sensor"
)

// The reasons for dropping a run, which are also the codes of their warnings.
const (
	runFailed  = "run_failed"
	noRate     = "no_rate"
	contextCut = "context_cut"
)

const (
	longestTTFTMs = 60_000
	mostTokPerSec = 500
	// A prompt that counts less than this share of what it was sized to was cut. A replayed one may
	// have been counted by another model's tokenizer and template, and gets more room.
	wholePrompt, wholeReplayedPrompt = 0.95, 0.6
	// A shorter prompt fits any context, so only the template can have changed its count.
	shortestCutPrompt = 512
	// A reply shorter than this share of its limit stopped early.
	fullReply = 0.5
)

func (w Workload) reasonToDrop(run *Run) string {
	switch {
	case run.Outcome != record.OK:
		return runFailed
	case w != Replay && run.countsUnder(wholePrompt):
		return contextCut
	case (w == Standard || w == Depth) && record.Or(run.TokPerSec, 0) <= 0:
		return noRate
	}
	return ""
}

func (r *Run) countsUnder(share float64) bool {
	return r.PromptTokens != nil && float64(*r.PromptTokens) < share*float64(r.ExpectedPromptTokens)
}

// review adds the warnings that the runs give cause for.
func (r *Report) review() {
	for _, result := range slices.Concat(r.Results, r.Failed) {
		if result.Error != "" {
			r.warn("engine_failed", "%s could not be measured in full: %s. %s", result.Subject, result.Error, advice(result.Error))
		}
		r.reviewDropped(result)
	}
	// A sweep has the same trouble at most of its points; once is enough.
	for _, results := range r.byContender() {
		var runs []*Run
		for _, result := range results {
			runs = append(runs, result.Runs...)
		}
		r.reviewRuns(results[0].Contender, runs)
		r.reviewMachine(results[0].Contender, runs)
	}
	for _, result := range r.Results {
		r.reviewNoise(result)
	}
	if r.Workload == Replay {
		r.reviewReplay()
	}
}

func advice(problem string) string {
	switch {
	case strings.Contains(problem, errSilent.Error()):
		return "If it is only slow, raise --timeout."
	case strings.Contains(problem, "context"):
		return "Start the engine with a larger context, or ask for less."
	}
	return "See the engine's log."
}

func (r *Report) reviewDropped(result *Result) {
	for _, runs := range groupBy(result.Dropped, func(run *Run) string { return run.Dropped }) {
		first, count := runs[0], report.Count(len(runs), "run")
		switch first.Dropped {
		case runFailed:
			problem := problemOf(&first.Record)
			r.warn(runFailed, "%s: dropped %s that failed, the first (%s) with: %s. %s", result.Subject, count, first.Prompt, problem, advice(problem))
		case contextCut:
			r.warn(contextCut, "%s: dropped %s in which the engine read only %d of about %d prompt tokens. Start it with a context of at least %d.",
				result.Subject, count, *first.PromptTokens, first.ExpectedPromptTokens, result.ContextSize)
		case noRate:
			r.warn(noRate, "%s: dropped %s without a speed, since the reply had under two tokens or came all at once. Use a prompt with a longer answer, and an engine that streams.",
				result.Subject, count)
		}
	}
}

func (r *Report) reviewRuns(c Contender, runs []*Run) {
	some := func(code string, applies func(*Run) bool, format string) {
		if n := len(keep(runs, applies)); n > 0 {
			r.warn(code, "%s: in %d of %s "+format, c, n, report.Count(len(runs), "run"))
		}
	}
	some("slow_ttft", func(run *Run) bool { return record.Or(run.TTFTClientMs, 0) > longestTTFTMs },
		"the first token took over 60 s. Unless the prompt is very long the machine may be swapping; try a smaller model or context.")
	some("implausible_speed", func(run *Run) bool { return record.Or(run.TokPerSec, 0) > mostTokPerSec },
		"the speed was over 500 tok/s. A very small model can do that; otherwise check the measuring with `asiai-proxy validate`.")
	some("estimated_tokens", func(run *Run) bool { return run.TokensSource == record.FromEstimate },
		"the engine gave no token count, so speeds (~) rest on characters / 4 and can be 25%% wrong. Use a version that reports usage.")
	if r.Workload != Replay && r.Workload != PrefixCache {
		some("early_stop", func(run *Run) bool {
			return run.FinishReason != "length" && float64(record.Or(run.CompletionTokens, 0)) < fullReply*float64(run.MaxTokens)
		}, "the model stopped before half of its token limit. Short replies read a little fast; use a prompt that it answers at length.")
	}
	if r.Workload == Depth || r.Workload == PrefixCache {
		some("context_unverified", func(run *Run) bool { return run.PromptTokens == nil },
			"the engine did not count the prompt, so its size is a guess and a cut would go unseen. Check the engine's context length.")
	}
}

func (r *Report) reviewMachine(c Contender, runs []*Run) {
	if hot := keep(runs, (*Run).throttled); len(hot) > 0 {
		worst := slices.MinFunc(hot, func(a, b *Run) int { return cmp.Compare(*a.ThermalSpeedLimit, *b.ThermalSpeedLimit) })
		r.warn("throttled", "%s: the machine was throttled in %s (thermal level %s, taken as a speed limit of %d%%). Let it cool, or raise --cooldown, and run again.",
			c, report.Count(len(hot), "run"), worst.ThermalLevel, *worst.ThermalSpeedLimit)
	}
	if slices.ContainsFunc(runs, func(run *Run) bool {
		return run.MemoryPressure != "" && run.MemoryPressure != string(sensor.PressureNormal)
	}) {
		r.warn("memory_pressure", "%s: the machine was short of memory, and may have swapped. Close other programs, or use a smaller model.", c)
	}
	if slices.ContainsFunc(runs, func(run *Run) bool { return run.PowerMode == string(sensor.LowPower) }) {
		r.warn("low_power_mode", "Low Power Mode was on, which slows every engine. Turn it off to measure the machine's full speed.")
	}
}

func (r *Report) reviewNoise(result *Result) {
	if r.Workload != Standard && r.Workload != Depth {
		return
	}
	if result.Stability == "unstable" {
		r.warn("unstable", "%s: speed varied by %s between runs. Close other programs, or raise --runs.", result.Subject, percent(*result.CVPercent))
	}
	var steepest []*Run
	var fall float64
	for _, runs := range groupBy(result.Runs, func(run *Run) string { return run.Prompt }) {
		if drift := stats.Drift(valuesOf(runs, tokPerSec)); drift > fall {
			steepest, fall = runs, drift
		}
	}
	if fall == 0 {
		return
	}
	cause := "There is no thermal reading to back this, and noise alone can do it; run again with more --runs."
	if slices.ContainsFunc(steepest, (*Run).throttled) {
		cause = "The thermal reading shows throttling; let the machine cool and run again."
	} else if steepest[0].ThermalLevel != "" {
		cause = "The thermal reading stayed nominal, so this may be noise; run again with more --runs."
	}
	r.warn("thermal_drift", "%s: tok/s fell with each of %d runs of %s, by %s in all. %s", result.Subject, len(steepest), steepest[0].Prompt, share(fall), cause)
}

func (r *Report) reviewReplay() {
	for _, result := range r.Results {
		cut := keep(result.Runs, func(run *Run) bool {
			return run.ExpectedPromptTokens >= shortestCutPrompt && run.countsUnder(wholeReplayedPrompt)
		})
		if len(cut) > 0 {
			setting := map[bool]string{true: " (OLLAMA_CONTEXT_LENGTH)"}[result.EngineKind == string(engine.Ollama)]
			r.warn(contextCut, "%s: %s counted far fewer prompt tokens than recorded, the first (%s) %d for %d. If the engine cut them, raise its context length%s.",
				result.Subject, report.Count(len(cut), "request"), cut[0].Prompt, *cut[0].PromptTokens, cut[0].ExpectedPromptTokens, setting)
		}
	}
}
