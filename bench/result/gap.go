package result

import (
	"maps"
	"slices"
	"strings"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

const (
	// Chance is how often noise alone may pass for a difference.
	Chance = 0.01
	// LeastLead is the percentage below which nobody wins, however steady the runs: engines are
	// timed by different clocks, which agree no better.
	LeastLead = 2.0
	// widestTie is the percentage beyond which two medians are no tie, however great the noise.
	widestTie = 10.0
)

// A Scope is the prompts on which two samples were compared.
type Scope struct {
	Prompts []string // their names
	IsWhole bool     // neither sample has another
}

// A gap lies between two samples, on the prompts that they share. Its size is that between the
// medians, which are what a reader sees; the test only says whether it is real.
type gap struct {
	test   stats.Difference // positive where a is better
	a, b   float64          // the medians
	isTime bool
	scope  Scope
}

func (rules Rules) gap(m Metric, a, b stats.Groups) gap {
	compare := stats.Compare
	if rules.Unrepeated {
		compare = stats.ComparePairs
	}
	return m.gapOn(a, b, compare(a, b), sharedPrompts(a, b)...)
}

func (m Metric) gapOn(a, b stats.Groups, test stats.Difference, prompts ...string) gap {
	var valuesA, valuesB []float64
	scope := Scope{IsWhole: len(prompts) == max(len(a), len(b))}
	for _, prompt := range prompts {
		name, _, _ := strings.Cut(prompt, digestMark)
		valuesA, valuesB, scope.Prompts = append(valuesA, a[prompt]...), append(valuesB, b[prompt]...), append(scope.Prompts, name)
	}
	if m.IsTime {
		test.Log = -test.Log
	}
	return gap{test, record.Or(Median(valuesA), 1), record.Or(Median(valuesB), 1), m.IsTime, scope}
}

func sharedPrompts(a, b stats.Groups) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(prompt string) bool { return len(b[prompt]) == 0 })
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
	return g.test.Log > 0 && g.test.Chance() < Chance && g.lead() >= LeastLead
}

// apart returns by how many percent the greater median exceeds the lesser.
func (g gap) apart() float64 { return 100 * (max(g.a, g.b)/min(g.a, g.b) - 1) }

// isTie reports whether the two are known to be close, which is more than that neither is clearly faster.
func (g gap) isTie() bool {
	margin := g.test.NoisePercent(Chance)
	return margin != nil && g.apart() <= min(max(*margin, LeastLead), widestTie)
}
