package result

import (
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

// A Figure picks one number from a run.
type Figure func(*Run) *float64

func TokPerSec(r *Run) *float64 { return r.TokPerSec }

func ClientTTFT(r *Run) *float64 { return r.TTFTClientMs }

func promptTokens(r *Run) *float64 {
	if r.PromptTokens == nil {
		return nil
	}
	return new(float64(*r.PromptTokens))
}

// ValuesOf returns the figure of each run that has it.
func ValuesOf(runs []*Run, pick Figure) (values []float64) {
	for _, run := range runs {
		if value := pick(run); value != nil {
			values = append(values, *value)
		}
	}
	return values
}

func Median(values []float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	return new(stats.Median(values))
}

func medianOf(runs []*Run, pick Figure) *float64 { return Median(ValuesOf(runs, pick)) }

// meanOverTime weighs the figure of each run that has it by the run's length.
func meanOverTime(runs []*Run, pick Figure) *float64 {
	var sum, ms float64
	for _, run := range runs {
		if value := pick(run); value != nil {
			sum, ms = sum+*value*run.DurationMs, ms+run.DurationMs
		}
	}
	return Ratio(&sum, &ms)
}

// larger returns the larger of two sizes, or the one that is known.
func larger(a, b *int64) *int64 {
	if a == nil || record.Or(b, 0) > *a {
		return b
	}
	return a
}

func Ratio(a, b *float64) *float64 {
	if a == nil || record.Or(b, 0) <= 0 {
		return nil
	}
	return new(*a / *b)
}

// PercentAbove returns by how many percent a exceeds b, if both are known.
func PercentAbove(a, b *float64) *float64 {
	if times := Ratio(a, b); times != nil {
		return new(100 * (*times - 1))
	}
	return nil
}
