package e2e

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const (
	wholePercent = 100
	msPerSecond  = float64(time.Second / time.Millisecond)
	nsPerMs      = float64(time.Millisecond)
)

func millis(d time.Duration) float64 { return float64(d) / nsPerMs }

func duration(ms float64) time.Duration { return time.Duration(ms * nsPerMs) }

// fields maps paths in a JSON value to what should be there. Nil means absent.
type fields map[string]any

func expect(t testing.TB, value gjson.Result, want fields) {
	t.Helper()
	for path, wanted := range want {
		got := value.Get(path)
		if got.Exists() != (wanted != nil) || wanted != nil && got.String() != fmt.Sprint(wanted) {
			t.Errorf("%s = %q, want %v, in %s", path, got, wanted, value.Raw)
		}
	}
}

func expectPositive(t testing.TB, value gjson.Result, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if value.Get(path).Float() <= 0 {
			t.Errorf("%s is not positive in %s", path, value.Raw)
		}
	}
}

func expectWithin(t testing.TB, percent float64, what string, got, want float64) {
	t.Helper()
	off := percentAbove(got, want)
	t.Logf("%s: %.4g against %.4g (%+.2f%%)", what, got, want, off)
	if math.IsNaN(off) || math.Abs(off) > percent {
		t.Errorf("%s is off by more than %g%%", what, percent)
	}
}

// expectSame is for two figures that differ only by rounding.
func expectSame(t testing.TB, what string, got, want float64) {
	t.Helper()
	const roundingPercent = 0.01
	if off := percentAbove(got, want); math.IsNaN(off) || math.Abs(off) > roundingPercent {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func percentAbove(value, base float64) float64 { return wholePercent * (value/base - 1) }

// must ends the test on a call's error: must(rig.Get(url))(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func median(values []float64) float64 {
	sorted, last := slices.Sorted(slices.Values(values)), len(values)-1
	return (sorted[last/2] + sorted[last-last/2]) / 2
}

func numbers(list gjson.Result) (all []float64) {
	for _, item := range list.Array() {
		all = append(all, item.Float())
	}
	return all
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}
