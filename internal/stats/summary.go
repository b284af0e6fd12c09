package stats

import (
	"maps"
	"math"
	"slices"

	moremath "github.com/aclements/go-moremath/stats"
)

// Median returns the middle of a non-empty sample, which it leaves in its order.
func Median(values []float64) float64 { return Quantile(slices.Sorted(slices.Values(values)), 0.5) }

// Mean returns the mean of a non-empty sample.
func Mean(values []float64) float64 { return moremath.Mean(values) }

// Supported returns the quantile only if at least one value is expected to lie beyond it:
// p50 needs 2 values, p90 needs 10 and p99 needs 100.
func Supported(values []float64, q float64) *float64 {
	if float64(len(values)) < math.Round(1/(1-q)) {
		return nil
	}
	return new(Quantile(slices.Sorted(slices.Values(values)), q))
}

// Groups holds repeated measurements by what was measured, such as a prompt.
type Groups map[string][]float64

// Add appends a value to a group.
func (g Groups) Add(group string, value float64) { g[group] = append(g[group], value) }

func (g Groups) names() []string { return slices.Sorted(maps.Keys(g)) }

// All returns the values of every group.
func (g Groups) All() (values []float64) {
	for _, name := range g.names() {
		values = append(values, g[name]...)
	}
	return values
}

// Pooled returns the standard deviation within groups, with Bessel's correction, and its degrees
// of freedom. They are 0 when nothing was repeated.
func (g Groups) Pooled() (deviation float64, freedom int) {
	var squares float64
	for _, name := range g.names() {
		if n := len(g[name]); n > 1 {
			squares, freedom = squares+moremath.Variance(g[name])*float64(n-1), freedom+n-1
		}
	}
	return math.Sqrt(squares / float64(max(freedom, 1))), freedom
}

// The methodology's thresholds.
const (
	variableCV, unstableCV = 5, 10 // percent
	leastDrift             = 0.05
	fewestForDrift         = 3 // two values fall half of the time
)

// Stability classes a coefficient of variation, given in percent.
func Stability(cvPercent float64) string {
	switch {
	case cvPercent < variableCV:
		return "stable"
	case cvPercent < unstableCV:
		return "variable"
	}
	return "unstable"
}

// Drift returns the share by which three or more values fell, if each is below the one before
// and the whole fall is at least 5%. Otherwise it returns 0.
func Drift(values []float64) float64 {
	if len(values) < fewestForDrift {
		return 0
	}
	for i := 1; i < len(values); i++ {
		if values[i] >= values[i-1] {
			return 0
		}
	}
	if fall := (values[0] - values[len(values)-1]) / values[0]; fall >= leastDrift {
		return fall
	}
	return 0
}

// Scatter estimates the standard deviation of a series around its own course. It works on the
// steps between neighbours, and on medians, so that neither a trend nor a jump counts as noise.
// Too few values give 0.
func Scatter(series []float64) float64 {
	const fewest = 5 // with fewer, one jump is too large a part of the steps
	if len(series) < fewest {
		return 0
	}
	steps := make([]float64, len(series)-1)
	for i := range steps {
		steps[i] = series[i+1] - series[i]
	}
	trend := Median(steps)
	for i := range steps {
		steps[i] = math.Abs(steps[i] - trend)
	}
	return Median(steps) * MADToDeviation / math.Sqrt2
}

// MADToDeviation turns a median absolute deviation into a standard one, for a normal distribution.
const MADToDeviation = 1.4826
