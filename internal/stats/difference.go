package stats

import (
	"math"

	moremath "github.com/aclements/go-moremath/stats"
)

// A Difference says how far one set of positive measurements lies above another, and how surely.
// It works on logarithms, because the noise of a speed grows with the speed.
type Difference struct {
	Log     float64 // the mean over the shared groups of ln(a/b)
	Error   float64 // the standard error of Log
	Freedom float64 // 0 when the noise is not known
	Groups  int     // how many the two share
}

// Compare is Welch's t-test with groups as blocks: the noise is that between repeats, and what
// the groups differ by among themselves cancels out. A side without repeats is taken to be as
// noisy as the other.
func Compare(a, b Groups) Difference { return Contrast(a, b)(a.names()...) }

// Contrast returns Compare for the named groups alone. The noise still comes from all of them.
func Contrast(a, b Groups) func(names ...string) Difference {
	a, b = a.logs(), b.logs()
	deviationA, freedomA := a.Pooled()
	deviationB, freedomB := b.Pooled()
	if freedomA == 0 {
		deviationA = deviationB
	} else if freedomB == 0 {
		deviationB = deviationA
	}
	return func(names ...string) (d Difference) {
		var varianceA, varianceB float64
		for _, name := range names {
			if len(a[name]) > 0 && len(b[name]) > 0 {
				d.Groups++
				d.Log += Mean(a[name]) - Mean(b[name])
				varianceA += deviationA * deviationA / float64(len(a[name]))
				varianceB += deviationB * deviationB / float64(len(b[name]))
			}
		}
		if d.Groups == 0 {
			return d
		}
		variance := varianceA + varianceB
		d.Log, d.Error = d.Log/float64(d.Groups), math.Sqrt(variance)/float64(d.Groups)
		d.Freedom = float64(freedomA + freedomB)
		if freedomA > 0 && freedomB > 0 && d.Error > 0 {
			d.Freedom = variance * variance / (varianceA*varianceA/float64(freedomA) + varianceB*varianceB/float64(freedomB))
		}
		return d
	}
}

// ComparePairs is the paired t-test, for many groups that were each measured once a side.
func ComparePairs(a, b Groups) Difference {
	a, b = a.logs(), b.logs()
	var gaps []float64
	for _, name := range a.names() {
		if len(b[name]) > 0 {
			gaps = append(gaps, Mean(a[name])-Mean(b[name]))
		}
	}
	if len(gaps) == 0 {
		return Difference{}
	}
	n := float64(len(gaps))
	return Difference{Log: Mean(gaps), Error: math.Sqrt(moremath.Variance(gaps) / n), Freedom: n - 1, Groups: len(gaps)}
}

func (g Groups) logs() Groups {
	logs := make(Groups, len(g))
	for name, values := range g {
		logs[name] = make([]float64, len(values))
		for i, value := range values {
			logs[name][i] = math.Log(value)
		}
	}
	return logs
}

// Percent returns by how much a exceeds b; it is negative when a is below b.
func (d Difference) Percent() float64 { return 100 * math.Expm1(d.Log) }

// Chance returns how often noise alone gives a difference this large, in either direction.
// With no knowledge of the noise that is always.
func (d Difference) Chance() float64 {
	switch {
	case d.Freedom == 0 || d.Log == 0:
		return 1
	case d.Error == 0:
		return 0
	}
	return 2 * moremath.TDist{V: d.Freedom}.CDF(-math.Abs(d.Log)/d.Error)
}

// widestNoise is the percentage beyond which a margin says only that the sample is too small.
const widestNoise = 50

// NoisePercent returns the difference that noise alone exceeds with the given chance, or nil if
// the sample cannot bound that usefully.
func (d Difference) NoisePercent(chance float64) *float64 {
	if d.Freedom == 0 {
		return nil
	}
	if percent := 100 * math.Expm1(d.Error*moremath.InvCDF(moremath.TDist{V: d.Freedom})(1-chance/2)); percent <= widestNoise {
		return &percent
	}
	return nil
}

// RunsToSettle returns how many repeats, in place of the present ones, would put a difference of
// percent beyond this noise at the given chance. It returns 0 if most would not do.
func (d Difference) RunsToSettle(present int, percent, chance float64, most int) int {
	if d.Freedom == 0 || present < 2 {
		return 0
	}
	for runs := present; runs <= most; runs++ {
		then := Difference{
			Log:     math.Log1p(percent / 100),
			Error:   d.Error * math.Sqrt(float64(present)/float64(runs)),
			Freedom: d.Freedom * float64(runs-1) / float64(present-1),
		}
		if then.Chance() < chance {
			return runs
		}
	}
	return 0
}
