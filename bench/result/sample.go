package result

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

// A Metric is something by which results are ranked and checked.
type Metric struct {
	Name, Title string
	IsTime      bool // in milliseconds, and lower is better; otherwise in tok/s
	// Sample takes the runs to sample, and the field: those of all that they are compared with, themselves included.
	Sample func(runs, field []*Run) Sample
	// Total, if set, adds the prompts of a round up, so that each weighs as much as it takes. Otherwise the middle one counts.
	Total func([]float64) float64
	// CountsTokens says that the figure is only as good as the token counts.
	CountsTokens bool
	// NeedsField says that the figure means nothing without its rivals, so that history cannot keep it.
	NeedsField bool
	// CountsFailures says that its Sample takes the dropped runs too.
	CountsFailures bool
	// GrowsWithLength says that longer replies raise the figure at the same speed.
	GrowsWithLength bool
	IsShare         bool // in percent
}

// sampleOf takes all attempts, in order.
func (m Metric) sampleOf(attempts, field []*Run) Sample {
	return m.Sample(lo.Filter(attempts, func(r *Run, _ int) bool { return m.CountsFailures || r.isKept() }), field)
}

// A Sample holds a figure for each prompt, round by round. It is 0 where a round has none.
type Sample map[string][]float64

// digestMark parts a prompt's name from its digest; no name holds a control character.
const digestMark = "\t"

// promptKey is the same only for runs of the very same prompt.
func (r *Run) promptKey() string { return r.Prompt + digestMark + r.PromptDigest }

// SampleOf takes the mean where a round sent a prompt several times.
func SampleOf(runs []*Run, pick Figure) Sample {
	type cell struct {
		prompt string
		round  int
	}
	measured := lo.Filter(runs, func(r *Run, _ int) bool { return record.Or(pick(r), 0) > 0 })
	sample := Sample{}
	for at, alike := range lo.GroupBy(measured, func(r *Run) cell { return cell{r.promptKey(), r.Run} }) {
		sample.Put(at.prompt, at.round, stats.Mean(ValuesOf(alike, pick)))
	}
	return sample
}

// Each returns the Sample of a metric that is one figure of a run.
func Each(pick Figure) func(runs, _ []*Run) Sample {
	return func(runs, _ []*Run) Sample { return SampleOf(runs, pick) }
}

// Put sets the value of a round, which counts from 1.
func (s Sample) Put(prompt string, round int, value float64) {
	s[prompt] = append(s[prompt], make([]float64, max(round-len(s[prompt]), 0))...)
	s[prompt][round-1] = value
}

// Values returns all that was measured.
func (s Sample) Values() []float64 { return lo.Compact(lo.Flatten(lo.Values(s))) }

func (s Sample) rounds() int {
	return lo.Max(lo.MapToSlice(s, func(_ string, values []float64) int { return len(values) }))
}

func sharedPrompts(a, b Sample) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(prompt string) bool { return len(b[prompt]) == 0 })
}

// levels reduces each round of two samples to one value, or to 0 if it has none of the prompts. Every value is set
// against what is usual for its prompt, so that a round that lacks a slow prompt does not look fast.
func (m Metric) levels(a, b Sample, prompts []string) (ofA, ofB []float64) {
	usual := lo.Map(prompts, func(prompt string, _ int) float64 {
		return stats.GeoMean(lo.Compact(slices.Concat(a[prompt], b[prompt])))
	})
	of := func(s Sample) []float64 {
		return lo.Times(s.rounds(), func(round int) float64 {
			var ratios []float64
			var sum, usualSum float64
			for i, prompt := range prompts {
				if value := lo.NthOrEmpty(s[prompt], round); value > 0 {
					ratios, sum, usualSum = append(ratios, value/usual[i]), sum+value, usualSum+usual[i]
				}
			}
			switch {
			case ratios == nil:
				return 0
			case m.Total != nil:
				return m.Total(usual) * sum / usualSum
			}
			return stats.Median(usual) * stats.Median(ratios)
		})
	}
	return of(a), of(b)
}
