package chart

import (
	"math"
	"strconv"
)

// An Axis maps values to a length. Its ends are ticks, and its ticks are round numbers.
type Axis struct {
	Ticks []float64
	log   bool
}

// Linear returns an axis from zero to at least most, in up to five steps. With whole set, no tick is a fraction.
func Linear(most float64, whole bool) Axis {
	const mostSteps = 5
	if !(most > 0) {
		most = 1
	}
	step := math.Pow(10, math.Floor(math.Log10(most/mostSteps)))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if step*multiple*mostSteps >= most {
			step *= multiple
			break
		}
	}
	if whole {
		step = max(step, 1)
	}
	ticks := []float64{0}
	for ticks[len(ticks)-1] < most {
		ticks = append(ticks, step*float64(len(ticks)))
	}
	return Axis{Ticks: ticks}
}

// Logarithmic returns an axis of powers of ten around two positive values.
func Logarithmic(least, most float64) Axis {
	a := Axis{log: true}
	for power := math.Floor(math.Log10(least)); len(a.Ticks) < 2 || a.Ticks[len(a.Ticks)-1] < most; power++ {
		a.Ticks = append(a.Ticks, math.Pow(10, power))
	}
	return a
}

// At returns where a value lies, from 0 to 100.
func (a Axis) At(value float64) Percent {
	low, high := a.Ticks[0], a.Ticks[len(a.Ticks)-1]
	if a.log {
		return Percent(100 * math.Log(value/low) / math.Log(high/low))
	}
	return Percent(100 * value / high)
}

// Round gives a tick's value in few characters: 0.25, 40, 1.5k, 2M.
func Round(value float64) string {
	suffix := ""
	for _, next := range []string{"k", "M", "G"} {
		if value >= 1e3 {
			value, suffix = value/1e3, next
		}
	}
	return strconv.FormatFloat(value, 'f', -1, 32) + suffix // 32 bits drop the noise of 3 × 0.1
}

// A Percent is a position or a length, as a share of the plot.
type Percent float64

// rounded keeps two decimals, which is finer than a pixel.
func (p Percent) rounded() float64 { return math.Round(float64(p)*100) / 100 }

func (p Percent) number() string { return strconv.FormatFloat(p.rounded(), 'f', -1, 64) }

func (p Percent) String() string { return p.number() + "%" }
