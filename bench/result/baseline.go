package result

import (
	"fmt"
	"math"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/text"
)

// A Baseline is what later benchmarks need of a result.
type Baseline struct {
	ID       int64             `json:"id"`
	Time     time.Time         `json:"time"`
	Label    string            `json:"label,omitempty"`
	Setup    record.Setup      `json:"setup"`
	Settings Settings          `json:"settings,omitzero"`
	Samples  map[string]Sample `json:"samples"` // by metric
	Output   Output            `json:"output,omitzero"`
	Paces    []float64         `json:"paces,omitempty"` // the machine's, by round
	// FirstDrafts is set for an engine that drafts: the share of its first reply to each prompt that came from drafts.
	FirstDrafts map[string]float64 `json:"first_drafts,omitempty"`
}

func (b *Baseline) changesTo(setup record.Setup, settings Settings) []record.Change {
	return append(b.Setup.ChangesTo(setup), b.Settings.ChangesTo(settings)...)
}

// Series names the results that compare with this one. The machine is known by its hardware,
// because a Mac's host name changes with the network. Prompts are matched within a series.
func (r *Report) Series(result *Result) string {
	machine := result.EngineHost
	if machine == "" {
		machine = fmt.Sprint(r.Host.Chip, r.Host.Arch, math.Round(float64(r.Host.MemoryBytes)/(1<<30)))
	}
	// Stored series of both kinds of load have the one name.
	workload := lo.Ternary(r.Workload == Rate, Concurrency, r.Workload)
	return text.Digest(machine, result.Engine+result.Variant, result.Model, result.ModelQuantization, workload, r.Paced,
		result.ContextSize, result.Concurrency, result.Rate, result.TokensSource, r.MetricsVersion)
}

// BaselineOf leaves out the runs that say more about the machine's state than about the engine. It is nil if none is left.
func (rules Rules) BaselineOf(r *Report, result *Result) *Baseline {
	spoilt := map[int]bool{}
	for _, run := range result.Runs {
		// Under load the requests of a round make one value, so one that is throttled spoils the rest.
		spoilt[run.Run] = spoilt[run.Run] || run.Throttled() && rules.Together
	}
	fair := lo.Filter(result.Attempts(), func(run *Run, _ int) bool { return !run.Throttled() && !spoilt[run.Run] && run.Disturbed == "" })
	kept := lo.Filter(fair, func(run *Run, _ int) bool { return run.isKept() })
	if result.Forced || len(kept) == 0 {
		return nil
	}
	b := &Baseline{ID: r.ID, Time: r.Time, Label: r.Label, Setup: result.Setup, Settings: result.Settings, Samples: map[string]Sample{}, Output: outputOf(kept)}
	b.Paces = pacesOf(kept)
	if result.hasDrafter() {
		b.FirstDrafts = result.firstDrafts()
	}
	for _, m := range rules.checked() {
		b.Samples[m.Name] = m.sampleOf(fair, kept)
	}
	return b
}
