// Package result holds what a benchmark measured, and the functions from its runs to figures,
// verdicts and regressions. They do no I/O, read no clock and hold no sentence. docs/methodology.md has the formulas.
package result

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
)

// A Workload names a kind of benchmark.
type Workload string

// The two ways to load an engine.
const (
	Concurrency Workload = "concurrency"
	Rate        Workload = "rate"
)

// A State says how far a benchmark got.
type State string

// The states. One whose process was killed stays Unfinished.
const (
	Unfinished  State = "unfinished"
	Interrupted State = "interrupted"
	Complete    State = "complete"
	Rebuilt     State = "rebuilt" // from its runs, after damage
)

// A Report is one benchmark, as it is stored and as --json prints it.
type Report struct {
	ID             int64       `json:"id,omitempty"` // absent if it could not be stored
	Time           time.Time   `json:"time"`
	Workload       Workload    `json:"workload"`
	Label          string      `json:"label,omitempty"`
	State          State       `json:"state"`
	IsRunning      bool        `json:"running,omitempty"` // set when an unfinished one is read while its process lives
	Simulated      bool        `json:"simulated,omitempty"`
	Version        string      `json:"version,omitempty"` // of this program
	MetricsVersion int         `json:"metrics_version"`
	TraceID        string      `json:"trace_id,omitempty"`
	Host           probes.Host `json:"host"`
	RunsPerPrompt  int         `json:"runs_per_prompt"` // the rounds
	SLO            SLO         `json:"slo,omitzero"`
	Paced          bool        `json:"paced,omitempty"` // a replay at the recorded pace

	Results     []*Result    `json:"results"`
	Failed      []*Result    `json:"failed,omitempty"` // those without one usable run
	Winner      *Winner      `json:"winner,omitempty"`
	Verdicts    []Verdict    `json:"verdicts,omitempty"`
	Capacities  []Capacity   `json:"capacities,omitempty"`
	Warnings    warning.List `json:"warnings"`
	Regressions []Regression `json:"regressions"`
}

// A Result holds the runs of one contender at one point, and what they come to.
type Result struct {
	Subject
	record.Setup
	Figures
	probes.Power          // over the time that its turns took
	Settings     Settings `json:"settings,omitzero"`

	EngineHost   string        `json:"engine_host,omitempty"` // set when that is not this machine
	Forced       bool          `json:"forced,omitempty"`      // run although the pre-flight check refused
	LoadMs       *float64      `json:"load_ms,omitempty"`     // absent if the model was loaded already
	LoadSource   record.Source `json:"load_source,omitempty"`
	PowerMetrics *PowerCheck   `json:"powermetrics,omitempty"`
	Error        string        `json:"error,omitempty"` // why it ended early
	Cause        warning.Cause `json:"-"`

	Runs     []*Run `json:"runs,omitempty"`
	Dropped  []*Run `json:"dropped_runs,omitempty"`
	SetAside []*Run `json:"set_aside_runs,omitempty"` // through no fault of the engine's
}

// A PowerCheck is a second reading of the same stretch of time, by powermetrics.
type PowerCheck struct {
	PowerWatts        *float64           `json:"power_watts,omitempty"`
	WattsByRail       map[string]float64 `json:"watts_by_rail"`
	DifferencePercent *float64           `json:"difference_percent,omitempty"` // of the result's GPU watts from these
}

// Add files a run as kept, dropped or set aside.
func (r *Result) Add(run *Run) {
	switch {
	case run.IsAside:
		r.SetAside = append(r.SetAside, run)
	case run.Dropped != "":
		r.Dropped = append(r.Dropped, run)
	default:
		r.Runs = append(r.Runs, run)
	}
}

// All returns the runs of every kind, in the order they were sent.
func (r *Result) All() []*Run { return InOrder(slices.Concat(r.Runs, r.Dropped, r.SetAside)) }

// Attempts returns the runs that were not set aside, in the order they were sent.
func (r *Result) Attempts() []*Run { return InOrder(slices.Concat(r.Runs, r.Dropped)) }

func (r *Result) failedShare() float64 {
	if len(r.Runs) == 0 {
		return 1
	}
	return float64(len(r.Dropped)) / float64(len(r.Runs)+len(r.Dropped))
}

// Kind is the workload, also of a stored report that has arrival rates under the name Concurrency.
func (r *Report) Kind() Workload {
	return lo.Ternary(slices.ContainsFunc(r.AllResults(), func(x *Result) bool { return x.Rate > 0 }), Rate, r.Workload)
}

func (r *Report) ByContender() [][]*Result {
	return lo.PartitionBy(r.Results, func(result *Result) Contender { return result.Contender })
}

func (r *Report) ByPoint() [][]*Result {
	return lo.PartitionBy(r.Results, func(result *Result) Point { return result.Point })
}

// AllResults returns those that failed too.
func (r *Report) AllResults() []*Result { return slices.Concat(r.Results, r.Failed) }

// WithoutRuns returns the report as it is stored and listed.
func (r *Report) WithoutRuns() *Report {
	strip := func(results []*Result) []*Result {
		stripped := make([]*Result, len(results))
		for i, result := range results {
			stripped[i] = new(*result)
			stripped[i].Runs, stripped[i].Dropped, stripped[i].SetAside = nil, nil, nil
		}
		return stripped
	}
	light := *r
	light.Results, light.Failed = strip(r.Results), strip(r.Failed)
	return &light
}

// Steps returns all results of each contender, those that failed too, in the order of the sweep.
func (r *Report) Steps() [][]*Result {
	byContender := lo.PartitionBy(r.AllResults(), func(result *Result) Contender { return result.Contender })
	for _, results := range byContender {
		slices.SortStableFunc(results, func(a, b *Result) int { return cmp.Compare(a.Size(), b.Size()) })
	}
	return byContender
}
