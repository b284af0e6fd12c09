package diagnose

import "testing"

func TestWideNoiseDoesNotExcuseACollapse(t *testing.T) {
	b := baseline{rates: []float32{100, 190, 100, 190, 100, 190}, median: 145}
	if !b.isSlow(7) || b.isSlow(90) {
		t.Errorf("7 tok/s is slow: %v; 90 is: %v", b.isSlow(7), b.isSlow(90))
	}
}
