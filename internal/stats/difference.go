package stats

import (
	"math"

	moremath "github.com/aclements/go-moremath/stats"
)

// A Difference says how far one set of positive measurements lies above another, and how surely.
// It works on logarithms, because the noise of a speed grows with the speed.
type Difference struct {
	Log       float64 // the mean of ln(a/b)
	Error     float64 // the standard error of Log
	Deviation float64 // of one value, or of one pair
	Freedom   float64 // 0 when the noise is not known
}

// Paired is the paired t-test, for non-empty samples whose values were measured side by side.
func Paired(a, b []float64) Difference {
	gaps, n := logs(a), float64(len(a))
	for i, value := range b {
		gaps[i] -= math.Log(value)
	}
	deviation := math.Sqrt(moremath.Variance(gaps))
	return Difference{Mean(gaps), deviation / math.Sqrt(n), deviation, n - 1}
}

// Unpaired is Student's t-test, for non-empty samples that were measured at different times.
// It takes them to be equally noisy, so one of them may be a single value.
func Unpaired(a, b []float64) Difference {
	a, b = logs(a), logs(b)
	deviation, freedom := Groups{"a": a, "b": b}.Pooled()
	return Difference{Mean(a) - Mean(b), deviation * math.Sqrt(1/float64(len(a))+1/float64(len(b))), deviation, float64(freedom)}
}

// GeoMean returns the geometric mean of a non-empty sample of positive values.
func GeoMean(values []float64) float64 { return math.Exp(Mean(logs(values))) }

func logs(values []float64) []float64 {
	logs := make([]float64, len(values))
	for i, value := range values {
		logs[i] = math.Log(value)
	}
	return logs
}

// Margin returns how far from Log the truth lies at most, but for the given chance. It is infinite if the noise is not known.
func (d Difference) Margin(chance float64) float64 {
	if d.Freedom == 0 {
		return math.Inf(1)
	}
	return d.Error * moremath.InvCDF(moremath.TDist{V: d.Freedom})(1-chance/2)
}

// NormalMargin is Margin for an error that is taken as known.
func NormalMargin(standardError, chance float64) float64 {
	return standardError * moremath.StdNormal.InvCDF(1-chance/2)
}

// PairsFor returns how many pairs as noisy as these would narrow the margin to the given one, or 0 if most would not.
func (d Difference) PairsFor(margin, chance float64, most int) int {
	for n := d.Freedom + 2; n <= float64(most) && d.Freedom > 0; n++ {
		if (Difference{Error: d.Error * math.Sqrt((d.Freedom+1)/n), Freedom: n - 1}).Margin(chance) < margin {
			return int(n)
		}
	}
	return 0
}
