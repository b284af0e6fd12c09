// Package stats holds the statistics, as functions of numbers alone.
package stats

// Quantile returns the value at share q of a sorted, non-empty sample, interpolated between neighbours.
func Quantile[F ~float32 | ~float64](sorted []F, q float64) float64 {
	rank := q * float64(len(sorted)-1)
	below := int(rank)
	above := min(below+1, len(sorted)-1)
	return float64(sorted[below]) + (rank-float64(below))*float64(sorted[above]-sorted[below])
}
