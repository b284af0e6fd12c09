package result

import (
	"math"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/stats"
)

const (
	// Chance is how often the truth may lie outside an interval.
	Chance = 0.05
	// laterChance is for a verdict after more than the least rounds, each of which was another try at a lucky one.
	laterChance = 0.02
	// LeastLead is the percentage that a winner's whole interval must clear: engines are timed by different clocks, which agree no better.
	LeastLead = 2.0
	// Matters is the percentage from which a difference matters. A tie lies within it, and a regression beyond.
	Matters = 5.0
	// An estimate from characters can be this many times too high or too low.
	estimateFactor = 2
)

// An Interval holds the true difference, in percent, as often as its confidence says.
type Interval struct {
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	Confidence float64 `json:"confidence"` // from 0 to 1
}

// A Scope is the prompts on which two samples were compared.
type Scope struct {
	Prompts []string // their names
	IsWhole bool     // neither sample has another
}

// A Gap lies between two sides, a and b. The round is its unit, since the runs of one turn share their luck.
type Gap struct {
	test   stats.Difference // positive where a is better
	chance float64
	// wander is the standard error that the machine adds between two benchmarks, which no number of rounds averages out.
	wander  float64
	slack   float64 // for estimated token counts, and a change of the machine's pace
	a, b    float64 // the geometric means over the rounds
	rounds  int     // of the side that has fewer
	favours int     // the side that the lengths of the replies flatter: 1 for a, -1 for b
	isTime  bool
	scope   Scope
}

// SideBySide returns the gap between speeds that were measured in the same rounds. A 0 stands for none.
func SideBySide(a, b []float64) Gap {
	both := lo.Filter(lo.Zip2(a, b), func(pair lo.Tuple2[float64, float64], _ int) bool { return pair.A > 0 && pair.B > 0 })
	a, b = lo.Unzip2(both)
	g := gapOf(stats.Paired, a, b)
	if g.rounds < LeastRounds {
		g.test.Freedom = 0
	} else if g.rounds > LeastRounds {
		g.chance = laterChance
	}
	return g
}

// apart is SideBySide for speeds from two benchmarks. Each as a whole may be off by as much as one of its rounds is.
func apart(a, b []float64) Gap {
	g := gapOf(stats.Unpaired, lo.Compact(a), lo.Compact(b))
	g.wander = math.Sqrt2 * g.test.Deviation
	return g
}

func gapOf(test func(a, b []float64) stats.Difference, a, b []float64) Gap {
	g := Gap{chance: Chance, a: 1, b: 1, rounds: min(len(a), len(b))}
	if g.rounds > 0 {
		g.test, g.a, g.b = test(a, b), stats.GeoMean(a), stats.GeoMean(b)
	}
	return g
}

func (m Metric) gap(between func(a, b []float64) Gap, a, b Sample, prompts []string) Gap {
	g := between(m.levels(a, b, prompts))
	g.isTime, g.scope.IsWhole = m.IsTime, len(prompts) == max(len(a), len(b))
	// A few rounds often agree by luck. They cannot truly be steadier than the noise of their prompts allows.
	var variance, weights float64
	for _, prompt := range prompts {
		name, _, _ := strings.Cut(prompt, digestMark)
		alone := between(a[prompt], b[prompt])
		weight := lo.Ternary(m.Total == nil, 1, alone.a+alone.b)
		variance, weights = variance+math.Pow(weight*alone.test.Error, 2), weights+weight
		g.scope.Prompts = append(g.scope.Prompts, name)
	}
	if weights > 0 {
		g.test.Error = max(g.test.Error, math.Sqrt(variance)/weights)
	}
	if m.IsTime {
		g.test.Log = -g.test.Log
	}
	return g
}

// margin is that of test.Log. It is infinite if the rounds are too few.
func (g Gap) margin() float64 {
	return max(g.test.Margin(g.chance), stats.NormalMargin(g.wander, g.chance)) + g.slack
}

// gapBetween widens the margin where only one side has exact counts.
func (m Metric) gapBetween(between func(a, b []float64) Gap, a, b entry) Gap {
	g := m.gap(between, a.sample, b.sample, sharedPrompts(a.sample, b.sample))
	g.favours = m.favours(outputOf(a.Runs), outputOf(b.Runs))
	if m.mixesCounts(a.Result, b.Result) {
		g.slack = math.Log(estimateFactor) + lo.Ternary(m.IsTime, 0, miscount(RunsOf(a.Result, b.Result)))
	}
	return g
}

func (m Metric) mixesCounts(a, b *Result) bool {
	return m.CountsTokens && a.TokensSource != b.TokensSource
}

func percentOf(log float64) float64 { return 100 * math.Expm1(log) }

func logOf(percent float64) float64 { return math.Log1p(percent / 100) }

// Lead returns by how many percent a is faster than b.
func (g Gap) Lead() float64 { return percentOf(g.test.Log) }

// LeadInterval is nil if the rounds are too few.
func (g Gap) LeadInterval() *Interval { return g.around(g.test.Log) }

// change returns by how many percent b's figure is above a's.
func (g Gap) change() float64 { return 100 * (g.b/g.a - 1) }

func (g Gap) changeInterval() *Interval { return g.around(math.Log(g.b / g.a)) }

func (g Gap) around(log float64) *Interval {
	if !g.isBounded() {
		return nil
	}
	return &Interval{percentOf(log - g.margin()), percentOf(log + g.margin()), 1 - g.chance}
}

// Noise returns by how many percent the interval reaches above its middle.
func (g Gap) Noise() *float64 { return lo.Ternary(g.isBounded(), new(percentOf(g.margin())), nil) }

func (g Gap) isBounded() bool { return g.test.Freedom > 0 }

func (g Gap) reversed() Gap {
	g.test.Log, g.favours, g.a, g.b = -g.test.Log, -g.favours, g.b, g.a
	return g
}

// leadsBy reports whether the rounds show a to be faster by more than a percentage, and that is more than the machine wanders by.
func (g Gap) leadsBy(percent float64) bool {
	return g.favours <= 0 && g.test.Log-g.test.Margin(g.chance)-g.slack > logOf(percent) && g.test.Log > g.margin()
}

// IsClear reports whether either side is surely faster.
func (g Gap) IsClear() bool { return g.leadsBy(LeastLead) || g.reversed().leadsBy(LeastLead) }

// IsTie reports whether the two are known to be close, which is more than that neither is clearly faster.
func (g Gap) IsTie() bool { return g.favours == 0 && g.isClose() }

func (g Gap) isClose() bool { return math.Abs(g.test.Log)+g.margin() <= logOf(Matters) }

// restsOnLength reports whether the lengths of the replies may be what makes the lead, or the lack of one.
func (g Gap) restsOnLength() bool {
	return g.favours != 0 && (float64(g.favours)*g.test.Log >= 0 || g.isClose())
}

// roundsToSettle returns how many rounds like these would give a winner or a tie, or 0 if not even MaxRuns would.
func (g Gap) roundsToSettle() int {
	size := math.Abs(g.test.Log)
	return g.test.PairsFor(max(size-logOf(LeastLead), logOf(Matters)-size), laterChance, MaxRuns)
}
