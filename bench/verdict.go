package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stats"
)

const (
	// chance is how often noise alone may pass for a difference.
	chance = 0.01
	// leastLead is the percentage below which nobody wins, however steady the runs: engines are
	// timed by different clocks, which agree no better.
	leastLead = 2.0
	// MaxRuns is the most runs a prompt.
	MaxRuns = 100
)

// A metric is something by which results are ranked and checked.
type metric struct {
	name, title string
	isTime      bool // lower is better
	sample      func([]*Run) stats.Groups
}

func metricOf(name, title string, isTime bool, pick figure) metric {
	return metric{name, title, isTime, func(runs []*Run) stats.Groups { return byPrompt(runs, pick) }}
}

// metrics returns what matters in a workload. The first decides the winner.
func (w Workload) metrics() []metric {
	speed, ttft := metricOf("tok_per_sec", "tok/s", false, tokPerSec), metricOf("ttft_client_ms", "TTFT", true, clientTTFT)
	switch w {
	case PrefixCache:
		return []metric{{"cached_ttft_ms", "cached TTFT", true, func(runs []*Run) stats.Groups {
			_, later := splitTurns(runs)
			return byPrompt(later, clientTTFT)
		}}}
	case Concurrency:
		// Requests that run together are not independent, so a whole run counts as one value.
		return []metric{{"total_tok_per_sec", "total tok/s", false, func(runs []*Run) stats.Groups {
			groups := stats.Groups{}
			for _, rate := range totalRates(runs) {
				groups.Add(runs[0].PromptDigest, rate)
			}
			return groups
		}}}
	case Standard, Depth, Replay:
	}
	return []metric{speed, ttft}
}

func (m metric) format(value float64) string {
	if m.isTime {
		return report.Millis(value)
	}
	return report.Number(value) + " tok/s"
}

// lead returns how much better a is than b. A replay has many requests and no repeats.
func (w Workload) lead(m metric, a, b stats.Groups) stats.Difference {
	if m.isTime {
		a, b = b, a
	}
	if w == Replay {
		return stats.ComparePairs(a, b)
	}
	return stats.Compare(a, b)
}

func isClear(lead stats.Difference) bool {
	return lead.Chance() < chance && lead.Percent() >= leastLead
}

// A Winner leads every other contender by more than the noise.
type Winner struct {
	Contender
	Metric      string  `json:"metric"`
	LeadPercent float64 `json:"lead_percent"` // over the next best, prompt for prompt; in a sweep, the smallest
}

// A Verdict ranks the contenders at one point by one metric.
type Verdict struct {
	Point
	Metric       string   `json:"metric"`
	Winner       *Winner  `json:"winner,omitempty"` // absent on a tie
	NoisePercent *float64 `json:"noise_percent,omitempty"`
	RunsToSettle int      `json:"runs_to_settle,omitempty"`
	Message      string   `json:"message"`
}

// judge ranks the contenders. The report has a winner only if one of them wins at every point.
func (r *Report) judge() {
	r.Verdicts, r.Winner, r.Capacities = nil, nil, r.capacities()
	for i, m := range r.Workload.metrics() {
		var winners []*Winner
		for _, rivals := range r.byPoint() {
			if verdict := r.rank(m, rivals); verdict != nil {
				r.Verdicts, winners = append(r.Verdicts, *verdict), append(winners, verdict.Winner)
			}
		}
		disputed := slices.ContainsFunc(winners, func(w *Winner) bool { return w == nil || w.Contender != winners[0].Contender })
		if i == 0 && len(winners) > 0 && !disputed {
			r.Winner = slices.MinFunc(winners, func(a, b *Winner) int { return cmp.Compare(a.LeadPercent, b.LeadPercent) })
		}
	}
}

func (r *Report) rank(m metric, rivals []*Result) *Verdict {
	type entry struct {
		*Result
		sample stats.Groups
		score  float64
	}
	var entries []entry
	for _, rival := range rivals {
		sample := m.sample(rival.Runs)
		if middle := median(sample.All()); middle != nil {
			if m.isTime {
				*middle = -*middle
			}
			entries = append(entries, entry{rival, sample, *middle})
		}
	}
	if len(entries) < 2 {
		return nil
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.score, a.score) })
	// The rival is the best one that the leader does not clearly beat, or else the runner-up.
	best, rival := entries[0], entries[1]
	if at := slices.IndexFunc(entries[1:], func(e entry) bool { return !isClear(r.Workload.lead(m, best.sample, e.sample)) }); at >= 0 {
		rival = entries[1+at]
	}
	lead := r.Workload.lead(m, best.sample, rival.sample)
	v := &Verdict{Point: best.Point, Metric: m.name, NoisePercent: lead.NoisePercent(chance)}
	topic, first, second := m.title, r.label(best.Contender), r.label(rival.Contender)
	if v.Point != (Point{}) {
		topic += ", " + v.Point.String()
	}
	switch {
	case best.TokensSource != rival.TokensSource && !m.isTime && lead.Percent() < estimateError:
		v.Message = fmt.Sprintf("%s: a tie between %s and %s, since estimated token counts can be %d%% wrong.", topic, first, second, estimateError)
	case isClear(lead):
		v.Winner = &Winner{best.Contender, m.name, lead.Percent()}
		v.Message = fmt.Sprintf("%s: %s wins, %s %s (noise ±%.1f%%).", topic, first, faster(lead), second, *v.NoisePercent)
	default:
		v.Message = fmt.Sprintf("%s: a tie between %s and %s. %s", topic, first, second, r.explainTie(v, lead))
	}
	return v
}

// estimateError is how wrong, in percent, a count made from characters can be.
const estimateError = 25

func faster(lead stats.Difference) string {
	if times := math.Exp(lead.Log); times >= 1.5 {
		return fmt.Sprintf("%.2f times as fast as", times)
	}
	return fmt.Sprintf("%.1f%% faster than", lead.Percent())
}

// explainTie says what would settle a tie, and notes that in v.
func (r *Report) explainTie(v *Verdict, lead stats.Difference) string {
	switch {
	case lead.Groups == 0:
		return "They finished no prompt in common."
	case v.NoisePercent == nil && r.Workload == Replay:
		return "One request does not show the noise; replay more."
	case v.NoisePercent == nil:
		v.RunsToSettle = DefaultRuns
		return fmt.Sprintf("One run does not show the noise, so no lead counts; use --runs %d.", DefaultRuns)
	}
	gap := 100 * math.Expm1(math.Abs(lead.Log))
	seen := fmt.Sprintf("They are %.1f%% apart (noise ±%.1f%%)", gap, *v.NoisePercent)
	if r.Workload == Replay {
		return seen + "; more requests would narrow the noise."
	}
	switch runs := lead.RunsToSettle(r.RunsPerPrompt, max(gap, leastLead), chance, MaxRuns); {
	case runs == 0:
		return fmt.Sprintf("%s; even --runs %d would not settle it.", seen, MaxRuns)
	case runs == r.RunsPerPrompt && gap < leastLead:
		return fmt.Sprintf("%s; more runs would not change that, as a lead must reach %.0f%%.", seen, leastLead)
	default:
		v.RunsToSettle = min(max(runs, r.RunsPerPrompt+1), MaxRuns)
		return fmt.Sprintf("%s; about --runs %d would settle it.", seen, v.RunsToSettle)
	}
}

// DefaultRuns is the methodology's number of runs a prompt.
const DefaultRuns = 3
