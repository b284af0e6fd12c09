package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// widestTie is the percentage beyond which two medians are no tie, however great the noise.
	widestTie = 10.0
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
	scope  string // names the prompts, if the medians are not those of the whole samples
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
	g := gap{test: test, a: record.Or(median(valuesA), 1), b: record.Or(median(valuesB), 1), isTime: m.isTime}
	switch {
	case len(prompts) == 0 || len(prompts) == max(len(a), len(b)):
	case len(prompts) == 1:
		g.scope = " on the prompt " + promptName(prompts[0])
	default:
		g.scope = fmt.Sprintf(" on the %d prompts in common", len(prompts))
	}
	return g
}

func promptName(group string) string {
	name, _, _ := strings.Cut(group, digestMark)
	return name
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

// apart returns by how many percent the greater median exceeds the lesser.
func (g gap) apart() float64 { return 100 * (max(g.a, g.b)/min(g.a, g.b) - 1) }

// isTie reports whether the two are known to be close, which is more than that neither is clearly faster.
func (g gap) isTie() bool {
	margin := g.test.NoisePercent(chance)
	return margin != nil && g.apart() <= min(max(*margin, leastLead), widestTie)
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
	Winner       *Winner  `json:"winner,omitempty"` // absent on a tie, and if it is too soon to tell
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
	topic += g.scope
	switch {
	case best.TokensSource != rival.TokensSource && !m.isTime && g.lead() < estimateError:
		v.Message = fmt.Sprintf("%s: cannot tell between %s and %s, since estimated token counts can be %d%% wrong.", topic, first, second, estimateError)
	case g.isClear():
		v.Winner = &Winner{best.Contender, m.name, g.lead()}
		v.Message = fmt.Sprintf("%s: %s wins, %s %s%s.", topic, first, faster(g.lead()), second, noiseRemark(v.NoisePercent))
	case g.isTie():
		v.Message = fmt.Sprintf("%s: a tie between %s and %s. %s", topic, first, second, r.explainNoWinner(v, g))
	default:
		v.Message = fmt.Sprintf("%s: cannot tell yet between %s and %s. %s", topic, first, second, r.explainNoWinner(v, g))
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

func noise(percent float64) string {
	if percent < 0.095 {
		return fmt.Sprintf("±%.2f%%", percent)
	}
	return fmt.Sprintf("±%.1f%%", percent)
}

func noiseRemark(percent *float64) string {
	if percent == nil {
		return ""
	}
	return " (noise " + noise(*percent) + ")"
}

// explainNoWinner says what was seen and what more runs would show, and notes their number in v.
func (r *Report) explainNoWinner(v *Verdict, g gap) string {
	if g.test.Groups == 0 {
		return "They finished no prompt in common."
	}
	apart := g.apart()
	seen := "The medians are " + percent(apart) + " apart" + noiseRemark(v.NoisePercent)
	switch {
	case v.NoisePercent == nil && r.Workload == Replay:
		return fmt.Sprintf("%s, but with %s there are too few to tell that from noise; replay more.", seen, report.Count(g.test.Groups, "request"))
	case g.test.Freedom == 0:
		v.RunsToSettle = min(max(DefaultRuns, r.RunsPerPrompt+1), MaxRuns)
		return fmt.Sprintf("%s, but one run is too few to tell that from noise; use --runs %d.", seen, v.RunsToSettle)
	case v.NoisePercent == nil:
		seen += ", but the runs are too few to tell that from noise"
	case apart < leastLead && *v.NoisePercent < leastLead:
		return fmt.Sprintf("%s, and a lead must reach %.0f%%.", seen, leastLead)
	case apart > *v.NoisePercent:
		return seen + ", but a comparison prompt by prompt does not bear that lead out."
	}
	if r.Workload == Replay {
		return seen + "; more requests would narrow the noise."
	}
	aim := "whether that lead is real"
	if apart < leastLead {
		aim = fmt.Sprintf("a lead of %.0f%%, the least that counts", leastLead)
	}
	runs := g.test.RunsToSettle(r.RunsPerPrompt, max(apart, leastLead), chance, MaxRuns)
	if runs == 0 {
		return fmt.Sprintf("%s; even --runs %d would not show %s.", seen, MaxRuns, aim)
	}
	v.RunsToSettle = min(max(runs, r.RunsPerPrompt+1), MaxRuns)
	return fmt.Sprintf("%s; about --runs %d would show %s.", seen, v.RunsToSettle, aim)
}

// DefaultRuns is the methodology's number of runs a prompt.
const DefaultRuns = 3
