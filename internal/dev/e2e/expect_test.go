package e2e

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tidwall/gjson"
)

// fields maps paths in a JSON value to what should be there. Nil means absent.
type fields map[string]any

func expect(t *testing.T, value gjson.Result, want fields) {
	t.Helper()
	for path, wanted := range want {
		got := value.Get(path)
		if got.Exists() != (wanted != nil) || wanted != nil && got.String() != fmt.Sprint(wanted) {
			t.Errorf("%s = %q, want %v, in %s", path, got, wanted, value.Raw)
		}
	}
}

func expectPositive(t *testing.T, value gjson.Result, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if value.Get(path).Float() <= 0 {
			t.Errorf("%s is not positive in %s", path, value.Raw)
		}
	}
}

func expectWithin(t *testing.T, percent float64, what string, got, want float64) {
	t.Helper()
	off := 100 * (got/want - 1)
	t.Logf("%s: %.4g against %.4g (%+.2f%%)", what, got, want, off)
	if math.IsNaN(off) || math.Abs(off) > percent {
		t.Errorf("%s is off by more than %g%%", what, percent)
	}
}

// must ends the test on a call's error: must(rig.Get(url))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// median is for an odd number of values.
func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}
