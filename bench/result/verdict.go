package result

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/stats"
)

const (
	// DefaultRuns is the methodology's number of runs a prompt.
	DefaultRuns = 3
	MaxRuns     = 100
	// EstimateError is how wrong, in percent, a count made from characters can be.
	EstimateError = 25
)

// A Winner leads every other contender by more than the noise.
type Winner struct {
	Contender
	Metric      string  `json:"metric"`
	LeadPercent float64 `json:"lead_percent"` // of its median over the next best's; in a sweep, the smallest
}

// A Verdict ranks the contenders at one point by one metric.
type Verdict struct {
	Point
	Metric       string   `json:"metric"`
	Winner       *Winner  `json:"winner,omitempty"` // absent on a tie, and if it is too soon to tell
	NoisePercent *float64 `json:"noise_percent,omitempty"`
	RunsToSettle int      `json:"runs_to_settle,omitempty"`
	Message      string   `json:"message"`
	Grounds      `json:"-"`
}

// Grounds are what a verdict's message is worded from.
type Grounds struct {
	By            Metric
	Scope         Scope
	Leader, Rival Contender
	ApartPercent  float64 // their medians
	IsTie         bool
	Doubt         Doubt
}

// A Doubt is what keeps the leader from winning.
type Doubt uint8

// The doubts.
const (
	NoDoubt         Doubt = iota
	Estimated             // the lead is within the error of an estimated count
	NoSharedPrompt        // there is nothing to compare
	OneRun                // which shows no noise
	BelowLeastLead        // however many runs were made
	NotOnEachPrompt       // the medians differ, but the prompts disagree
	NeedsRequests         // more prompts would tell
	NeedsRuns             // RunsToSettle would tell; if that is 0, not even MaxRuns
)

// judge ranks the contenders. The report has a winner only if one of them wins at every point.
func (rules Rules) judge(r *Report) {
	r.Verdicts, r.Winner, r.Capacities = nil, nil, r.capacities()
	for i, m := range rules.Metrics {
		var winners []*Winner
		for _, rivals := range r.ByPoint() {
			if verdict := rules.rank(m, rivals, r.RunsPerPrompt); verdict != nil {
				r.Verdicts, winners = append(r.Verdicts, *verdict), append(winners, verdict.Winner)
			}
		}
		disputed := slices.ContainsFunc(winners, func(w *Winner) bool { return w == nil || w.Contender != winners[0].Contender })
		if i == 0 && len(winners) > 0 && !disputed {
			r.Winner = slices.MinFunc(winners, func(a, b *Winner) int { return cmp.Compare(a.LeadPercent, b.LeadPercent) })
		}
	}
}

// An entry is a result with its sample of one metric.
type entry struct {
	*Result
	sample stats.Groups
	score  float64
}

// standings returns the results that have the metric, the best first.
func (m Metric) standings(results []*Result) (entries []entry) {
	for _, result := range results {
		sample := m.Sample(result.Runs)
		if middle := Median(sample.All()); middle != nil {
			if m.IsTime {
				*middle = -*middle
			}
			entries = append(entries, entry{result, sample, *middle})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.score, a.score) })
	return entries
}

func (rules Rules) rank(m Metric, rivals []*Result, runs int) *Verdict {
	entries := m.standings(rivals)
	if len(entries) < 2 {
		return nil
	}
	// The rival is the best one that the leader does not clearly beat, or else the runner-up.
	best := entries[0]
	rival := lo.FindOrElse(entries[1:], entries[1], func(e entry) bool { return !rules.gap(m, best.sample, e.sample).isClear() })
	g := rules.gap(m, best.sample, rival.sample)
	v := &Verdict{Point: best.Point, Metric: m.Name, NoisePercent: g.test.NoisePercent(Chance)}
	v.Grounds = Grounds{By: m, Scope: g.scope, Leader: best.Contender, Rival: rival.Contender, ApartPercent: g.apart()}
	switch {
	case best.TokensSource != rival.TokensSource && !m.IsTime && g.lead() < EstimateError:
		v.Doubt = Estimated
	case g.isClear():
		v.Winner = &Winner{best.Contender, m.Name, g.lead()}
	default:
		v.IsTie = g.isTie()
		v.Doubt, v.RunsToSettle = rules.doubt(g, runs)
	}
	return v
}

// doubt says why a gap is not clear, and how many runs would settle that.
func (rules Rules) doubt(g gap, runs int) (_ Doubt, runsToSettle int) {
	noise, apart := g.test.NoisePercent(Chance), g.apart()
	switch {
	case g.test.Groups == 0:
		return NoSharedPrompt, 0
	case noise != nil && apart < LeastLead && *noise < LeastLead:
		return BelowLeastLead, 0
	case noise != nil && apart > *noise:
		return NotOnEachPrompt, 0
	case rules.Unrepeated:
		return NeedsRequests, 0
	case g.test.Freedom == 0:
		return OneRun, min(max(DefaultRuns, runs+1), MaxRuns)
	}
	if needed := g.test.RunsToSettle(runs, max(apart, LeastLead), Chance, MaxRuns); needed > 0 {
		runsToSettle = min(max(needed, runs+1), MaxRuns)
	}
	return NeedsRuns, runsToSettle
}
