// Package report sets figures, records and documents for a person: units, tables, text, Markdown and progress.
package report

import (
	"fmt"
	"math"
	"strconv"

	"asiai-proxy/internal/record"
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

// Clock gives a frequency in whole megahertz.
func Clock(mhz float64) string { return fmt.Sprintf("%.0f MHz", mhz) }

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

// Share gives a part of one in percent. Only the whole is 100%.
func Share(part float64) string {
	percent := math.Round(100 * part)
	if part < 1 {
		percent = min(percent, 99)
	}
	return fmt.Sprintf("%.0f%%", percent)
}

// Percent gives a difference or a spread that is in percent already.
func Percent(n float64) string { return fmt.Sprintf("%.1f%%", n) }

// SignedPercent is Percent for a change.
func SignedPercent(n float64) string {
	return fmt.Sprintf("%+.1f%%", math.Round(n*10)/10+0) // adding 0 turns -0 into 0
}

// InUnit gives a number with its unit, or a time in the one that suits it.
func InUnit(n float64, unit string) string {
	switch unit {
	case "ms":
		return Millis(n)
	case "%":
		return Number(n) + unit
	}
	return Number(n) + " " + unit
}

// About marks a figure that rests on an estimate.
func About(figure string, source record.Source) string {
	if source == record.FromEstimate && figure != Absent {
		return "~" + figure
	}
	return figure
}
