package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

// The expected values were worked out with NumPy and SciPy.

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-6*math.Abs(want)) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestSummaryAgreesWithNumPy(t *testing.T) {
	a := Groups{"x": {50.1, 48.7, 51.3}, "y": {41.0, 42.2, 40.4}}
	deviation, freedom := a.Pooled()
	near(t, "median", Median(a.All()), 45.45)
	near(t, "mean", Mean(a.All()), 45.61666666666667)
	near(t, "pooled deviation", deviation, 1.1254628677422747)
	near(t, "freedom", float64(freedom), 4)
	if _, freedom := (Groups{"x": {1}, "y": {2}}).Pooled(); freedom != 0 {
		t.Errorf("single runs have %d degrees of freedom", freedom)
	}
}

func TestDifferencesAgreeWithSciPy(t *testing.T) {
	a, b := []float64{50.1, 48.7, 51.3, 49.0}, []float64{47.0, 48.9, 46.3, 45.2}
	paired, unpaired := Paired(a, b), Unpaired(a, b[:3])
	near(t, "ttest_rel's low end", paired.Log-paired.Margin(0.05), -0.01251018586910052)
	near(t, "ttest_rel's high end", paired.Log+paired.Margin(0.05), 0.134033707041828)
	near(t, "ttest_ind's low end", unpaired.Log-unpaired.Margin(0.05), -0.001257179650015254)
	near(t, "ttest_ind's high end", unpaired.Log+unpaired.Margin(0.05), 0.0991514176946563)
	near(t, "pairs for a margin of 0.03", float64(paired.PairsFor(0.03, 0.05, 100)), 12)
	near(t, "pairs, of 11 at most", float64(paired.PairsFor(0.03, 0.05, 11)), 0)
}

func TestSingleValuesHaveNoMargin(t *testing.T) {
	for _, d := range []Difference{Paired([]float64{100}, []float64{50}), Unpaired([]float64{100}, []float64{50})} {
		if !math.IsInf(d.Margin(0.05), 1) {
			t.Errorf("%+v has a margin of %v", d, d.Margin(0.05))
		}
	}
}

func TestQuantilesNeedEnoughValues(t *testing.T) {
	values := make([]float64, 100)
	for i := range values {
		values[i] = float64(i + 1)
	}
	for q, needed := range map[float64]int{0.5: 2, 0.9: 10, 0.99: 100} {
		if Supported(values[:needed-1], q) != nil || Supported(values[:needed], q) == nil {
			t.Errorf("quantile %v does not begin at %d values", q, needed)
		}
	}
	near(t, "p90", *Supported(values[:10], 0.9), 9.1)
}

func TestStabilityClasses(t *testing.T) {
	for cv, want := range map[float64]string{0: "stable", 4.99: "stable", 5: "variable", 9.99: "variable", 10: "unstable"} {
		if got := Stability(cv); got != want {
			t.Errorf("CV %v is %s, want %s", cv, got, want)
		}
	}
}

func TestDrift(t *testing.T) {
	near(t, "drift", Drift([]float64{100, 98, 95}), 0.05)
	for _, values := range [][]float64{{100, 80}, {100, 98, 95.1}, {100, 100, 80}, {100, 80, 81}} {
		if fall := Drift(values); fall != 0 {
			t.Errorf("%v drifts by %v", values, fall)
		}
	}
}

func TestScatterIgnoresTrendAndJump(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	series := make([]float64, 2000)
	for i := range series {
		series[i] = 2*random.NormFloat64() - 5*float64(i) + 1000*float64(i/1000)
	}
	if got := Scatter(series); got < 1.8 || got > 2.2 {
		t.Errorf("scatter = %v, want about 2", got)
	}
}
