package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

// The expected values were worked out with NumPy and SciPy: ttest_ind(equal_var=False), ttest_rel,
// and for two blocks a least-squares fit of each side.
func samples() (a, b Groups) {
	return Groups{"x": {50.1, 48.7, 51.3}, "y": {41.0, 42.2, 40.4}}, Groups{"x": {47.2, 46.1, 48.9}, "y": {38.0, 39.9, 37.5}}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-6*math.Abs(want)) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestSummaryAgreesWithNumPy(t *testing.T) {
	a, _ := samples()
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
	a, b := samples()
	welch := Compare(Groups{"x": a["x"]}, Groups{"x": b["x"]})
	near(t, "Welch's p", welch.Chance(), 0.07751345286324916)
	near(t, "Welch's freedom", welch.Freedom, 3.933507642964184)
	near(t, "percent", welch.Percent(), 5.5627648053189205)
	near(t, "99% margin", *welch.NoisePercent(0.01), 11.201651393717293)

	blocks := Compare(a, b)
	near(t, "percent in blocks", blocks.Percent(), 6.341724048874586)
	near(t, "freedom in blocks", blocks.Freedom, 7.5305764067531635)
	near(t, "p in blocks", blocks.Chance(), 0.005743236829782763)

	singlesA, singlesB := Groups{}, Groups{}
	for i, value := range a.All() {
		singlesA.Add(string(rune('a'+i)), value)
		singlesB.Add(string(rune('a'+i)), b.All()[i])
	}
	near(t, "paired p", ComparePairs(singlesA, singlesB).Chance(), 4.283796602441897e-05)
	near(t, "runs to settle", float64(Difference{Error: 0.012, Freedom: 16}.RunsToSettle(3, 2, 0.01, 100)), 8)
}

func TestNoEvidenceIsNoDifference(t *testing.T) {
	for name, d := range map[string]Difference{
		"single runs":   Compare(Groups{"x": {100}}, Groups{"x": {50}}),
		"nothing alike": Compare(Groups{"x": {100, 101}}, Groups{"y": {50, 51}}),
		"one pair":      ComparePairs(Groups{"x": {100}}, Groups{"x": {50}}),
	} {
		if d.Chance() != 1 || d.NoisePercent(0.01) != nil {
			t.Errorf("%s: %+v has a chance of %v", name, d, d.Chance())
		}
	}
	if d := Compare(Groups{"x": {100, 100}}, Groups{"x": {50, 50}}); d.Chance() != 0 {
		t.Errorf("a difference without noise has a chance of %v", d.Chance())
	}
}

func TestTooWideANoiseIsNoFigure(t *testing.T) {
	d := ComparePairs(Groups{"x": {218}, "y": {150}}, Groups{"x": {60}, "y": {90}})
	if noise := d.NoisePercent(0.01); noise != nil {
		t.Errorf("two pairs bound the noise at %v%%", *noise)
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
