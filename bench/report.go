// Package bench runs benchmarks and keeps, checks and words their results. It is a client of the
// relay like any other, and every figure of a run comes from that run's record.
// docs/methodology.md has the formulas.
package bench

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
)

// A Workload is a kind of benchmark.
type Workload string

// The workloads. Standard is the methodology's.
const (
	Standard    Workload = "standard"
	Depth       Workload = "depth"
	PrefixCache Workload = "cache"
	Concurrency Workload = "concurrency"
	Replay      Workload = "replay"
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
	State          State       `json:"state"`
	Simulated      bool        `json:"simulated,omitempty"`
	Version        string      `json:"version,omitempty"` // of this program
	MetricsVersion int         `json:"metrics_version"`
	TraceID        string      `json:"trace_id,omitempty"`
	Host           probes.Host `json:"host"`
	RunsPerPrompt  int         `json:"runs_per_prompt"`
	SLO            SLO         `json:"slo,omitzero"`
	Paced          bool        `json:"paced,omitempty"` // a replay at the recorded pace

	Results     []*Result    `json:"results"`
	Failed      []*Result    `json:"failed,omitempty"` // those without one usable run
	Winner      *Winner      `json:"winner,omitempty"`
	Verdicts    []Verdict    `json:"verdicts,omitempty"`
	Capacities  []Capacity   `json:"capacities,omitempty"`
	Warnings    []Warning    `json:"warnings"`
	Regressions []Regression `json:"regressions"`
}

// A Warning says what was seen and what to do about it. Its code is stable.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// A Contender is one model on one engine.
type Contender struct {
	Engine string `json:"engine"`
	Model  string `json:"model"`
}

func (c Contender) String() string { return c.Engine + " " + c.Model }

// A Point is one step of a sweep. It is zero in a workload that sweeps nothing.
type Point struct {
	ContextSize int     `json:"context_size,omitempty"` // tokens, prompt and reply together
	Concurrency int     `json:"concurrency,omitempty"`
	Rate        float64 `json:"rate,omitempty"` // arrivals a second
}

func (p Point) String() string {
	switch {
	case p.Concurrency > 0:
		return fmt.Sprintf("%d at once", p.Concurrency)
	case p.Rate > 0:
		return strconv.FormatFloat(p.Rate, 'f', -1, 64) + " req/s"
	case p.ContextSize == 0:
		return ""
	case p.ContextSize%kilo == 0:
		return fmt.Sprintf("%dk", p.ContextSize/kilo)
	}
	return strconv.Itoa(p.ContextSize)
}

// kilo is the k of a context size.
const kilo = 1024

// x returns the point's place on a chart's axis.
func (p Point) x() float64 { return float64(p.ContextSize+p.Concurrency) + p.Rate }

// A Subject is what one result is about.
type Subject struct {
	Contender
	Point
}

func (s Subject) String() string {
	if s.Point == (Point{}) {
		return s.Contender.String()
	}
	return s.Contender.String() + " (" + s.Point.String() + ")"
}

// A Result holds the runs of one contender at one point, and what they come to.
type Result struct {
	Subject
	Setup
	Figures
	probes.Power // over the whole time that the runs took

	EngineHost   string        `json:"engine_host,omitempty"` // set when that is not this machine
	Forced       bool          `json:"forced,omitempty"`      // run although the pre-flight check refused
	LoadMs       *float64      `json:"load_ms,omitempty"`     // absent if the model was loaded already
	LoadSource   record.Source `json:"load_source,omitempty"`
	PowerMetrics *PowerCheck   `json:"powermetrics,omitempty"`
	Error        string        `json:"error,omitempty"` // why it ended early

	Runs    []*Run `json:"runs,omitempty"`
	Dropped []*Run `json:"dropped_runs,omitempty"`
}

// A Setup is what a result was measured on, beyond its subject.
type Setup struct {
	EngineKind        string `json:"engine_kind,omitempty"`
	EngineVersion     string `json:"engine_version,omitempty"`
	Runner            string `json:"runner,omitempty"`
	ModelFormat       string `json:"model_format,omitempty"`
	ModelQuantization string `json:"model_quantization,omitempty"`
	HWChip            string `json:"hw_chip,omitempty"`
	OSVersion         string `json:"os_version,omitempty"`
	PowerMode         string `json:"power_mode,omitempty"`
	OnBattery         *bool  `json:"on_battery,omitempty"`
	MetricsVersion    int    `json:"metrics_version"`
}

// A PowerCheck is a second reading of the same stretch of time, by powermetrics.
type PowerCheck struct {
	PowerWatts        *float64           `json:"power_watts,omitempty"`
	WattsByRail       map[string]float64 `json:"watts_by_rail"`
	DifferencePercent *float64           `json:"difference_percent,omitempty"` // of the result's GPU watts from these
}

// A Run is one measured request.
type Run struct {
	record.Record
	Prompt string `json:"prompt"`
	// PromptDigest changes with the prompt's text and its token limit, which the name may outlast.
	PromptDigest string `json:"prompt_digest"`
	Run          int    `json:"run"` // from 1
	MaxTokens    int    `json:"max_tokens,omitempty"`
	// ExpectedPromptTokens is what the prompt should have counted, where that is known.
	ExpectedPromptTokens int    `json:"expected_prompt_tokens,omitempty"`
	Dropped              string `json:"dropped,omitempty"` // the code of the warning that says why
}

func (r *Result) add(run *Run) {
	if run.Dropped == "" {
		r.Runs = append(r.Runs, run)
	} else {
		r.Dropped = append(r.Dropped, run)
	}
}

// all returns the runs, dropped or not, in the order they were sent.
func (r *Result) all() []*Run { return inOrder(slices.Concat(r.Runs, r.Dropped)) }

func inOrder(runs []*Run) []*Run {
	slices.SortStableFunc(runs, func(a, b *Run) int { return a.Time.Compare(b.Time) })
	return runs
}

func (r *Report) warn(code, format string, args ...any) {
	if w := (Warning{code, fmt.Sprintf(format, args...)}); !slices.Contains(r.Warnings, w) {
		r.Warnings = append(r.Warnings, w)
	}
}

// groupBy splits items by a key, keeping the order in which keys and items come.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		at, known := places[k]
		if !known {
			at, groups = len(groups), append(groups, nil)
			places[k] = at
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

func (r *Report) byContender() [][]*Result {
	return groupBy(r.Results, func(result *Result) Contender { return result.Contender })
}

func (r *Report) byPoint() [][]*Result {
	return groupBy(r.Results, func(result *Result) Point { return result.Point })
}

// label names a contender by just what tells it from the others.
func (r *Report) label(c Contender) string {
	var sameEngine, otherEngine bool
	for _, other := range r.Results {
		sameEngine = sameEngine || other.Engine == c.Engine && other.Model != c.Model
		otherEngine = otherEngine || other.Engine != c.Engine
	}
	switch {
	case !sameEngine:
		return c.Engine
	case !otherEngine:
		return c.Model
	}
	return c.String()
}
