// Package report words records and results for a person at a terminal.
package report

import (
	"fmt"
	"strconv"
)

// Absent stands for a figure that is not known.
const Absent = "-"

// Number gives three significant digits, and never an exponent.
func Number(n float64) string {
	decimals := 0
	switch size := max(n, -n); {
	case size == 0:
	case size < 0.09995:
		decimals = 4
	case size < 0.9995:
		decimals = 3
	case size < 9.995:
		decimals = 2
	case size < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(n, 'f', decimals, 64)
}

// Millis gives a time in the unit that suits it.
func Millis(ms float64) string {
	if ms < 999.5 {
		return Number(ms) + " ms"
	}
	return Number(ms/1e3) + " s"
}

// Bytes gives a size in binary units.
func Bytes(n int64) string {
	if n < 1<<30 {
		return Number(float64(n)/(1<<20)) + " MiB"
	}
	return Number(float64(n)/(1<<30)) + " GiB"
}

// Optional formats a figure that may be unknown.
func Optional[T any](figure *T, format func(T) string) string {
	if figure == nil {
		return Absent
	}
	return format(*figure)
}

// Count gives a number with its noun: "1 request", "2 requests".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
