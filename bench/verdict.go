package bench

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"asiai-proxy/internal/record"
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
		return []metric{{"cached_ttft_ms", "Cached TTFT", true, func(runs []*Run) stats.Groups {
			_, later := splitTurns(runs)
			return byPrompt(later, clientTTFT)
		}}}
	case Concurrency:
		// Requests that run together are not independent, so a whole run counts as one value.
		return []metric{{"total_tok_per_sec", "Total tok/s", false, func(runs []*Run) stats.Groups {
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

// A gap lies between two samples, on the prompts that they share. Its size is that between the
// medians, which are what a reader sees; the test only says whether it is real.
type gap struct {
	test   stats.Difference // positive where a is better
	a, b   float64          // the medians
	isTime bool
}

// gap compares two samples. A replay has many requests and no repeats.
func (w Workload) gap(m metric, a, b stats.Groups) gap {
	compare := stats.Compare
	if w == Replay {
		compare = stats.ComparePairs
	}
	return m.gapOn(a, b, compare(a, b), sharedPrompts(a, b)...)
}

func (m metric) gapOn(a, b stats.Groups, test stats.Difference, prompts ...string) gap {
	var valuesA, valuesB []float64
	for _, prompt := range prompts {
		valuesA, valuesB = append(valuesA, a[prompt]...), append(valuesB, b[prompt]...)
	}
	if m.isTime {
		test.Log = -test.Log
	}
	return gap{test, record.Or(median(valuesA), 1), record.Or(median(valuesB), 1), m.isTime}
}

func sharedPrompts(a, b stats.Groups) []string {
	return keep(slices.Sorted(maps.Keys(a)), func(prompt string) bool { return len(b[prompt]) > 0 })
}

// lead returns by how many percent a is faster than b.
func (g gap) lead() float64 {
	if g.isTime {
		return g.change()
	}
	return 100 * (g.a/g.b - 1)
}

// change returns by how many percent b's figure is above a's.
func (g gap) change() float64 { return 100 * (g.b/g.a - 1) }

// isClear reports whether a is faster than b beyond the noise.
func (g gap) isClear() bool {
	return g.test.Log > 0 && g.test.Chance() < chance && g.lead() >= leastLead
}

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
	if at := slices.IndexFunc(entries[1:], func(e entry) bool { return !r.Workload.gap(m, best.sample, e.sample).isClear() }); at >= 0 {
		rival = entries[1+at]
	}
	g := r.Workload.gap(m, best.sample, rival.sample)
	v := &Verdict{Point: best.Point, Metric: m.name, NoisePercent: g.test.NoisePercent(chance)}
	topic, first, second := m.title, r.label(best.Contender), r.label(rival.Contender)
	if v.Point != (Point{}) {
		topic += ", " + v.String()
	}
	switch {
	case best.TokensSource != rival.TokensSource && !m.isTime && g.lead() < estimateError:
		v.Message = fmt.Sprintf("%s: a tie between %s and %s, since estimated token counts can be %d%% wrong.", topic, first, second, estimateError)
	case g.isClear():
		v.Winner = &Winner{best.Contender, m.name, g.lead()}
		v.Message = fmt.Sprintf("%s: %s wins, %s %s (noise %s).", topic, first, faster(g.lead()), second, noise(*v.NoisePercent))
	default:
		v.Message = fmt.Sprintf("%s: a tie between %s and %s. %s", topic, first, second, r.explainTie(v, g.test))
	}
	return v
}

// estimateError is how wrong, in percent, a count made from characters can be.
const estimateError = 25

func faster(lead float64) string {
	if times := 1 + lead/100; times >= 1.5 {
		return fmt.Sprintf("%.2f times as fast as", times)
	}
	return fmt.Sprintf("%.1f%% faster than", lead)
}

// noise words a margin. It is a ratio, which a large percentage either way would misstate.
func noise(percent float64) string {
	switch {
	case percent >= 50:
		return report.Number(1+percent/100) + "-fold"
	case percent < 0.095:
		return fmt.Sprintf("±%.2f%%", percent)
	}
	return fmt.Sprintf("±%.1f%%", percent)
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
	apart := 100 * math.Expm1(math.Abs(lead.Log))
	seen := fmt.Sprintf("On average they are %.1f%% apart (noise %s)", apart, noise(*v.NoisePercent))
	if r.Workload == Replay {
		return seen + "; more requests would narrow the noise."
	}
	switch runs := lead.RunsToSettle(r.RunsPerPrompt, max(apart, leastLead), chance, MaxRuns); {
	case runs == 0:
		return fmt.Sprintf("%s; even --runs %d would not settle it.", seen, MaxRuns)
	case runs == r.RunsPerPrompt && apart < leastLead:
		return fmt.Sprintf("%s; more runs would not change that, as a lead must reach %.0f%%.", seen, leastLead)
	default:
		v.RunsToSettle = min(max(runs, r.RunsPerPrompt+1), MaxRuns)
		return fmt.Sprintf("%s; about --runs %d would settle it.", seen, v.RunsToSettle)
	}
}

// DefaultRuns is the methodology's number of runs a prompt.
const DefaultRuns = 3
