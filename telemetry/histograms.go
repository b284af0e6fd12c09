package telemetry

import (
	"fmt"
	"math"
	"strings"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

const (
	aggregationVariable = "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION"
	exponentialBuckets  = "base2_exponential_bucket_histogram"
	explicitBuckets     = "explicit_bucket_histogram"
)

// The conventions' advised bounds put 41 and 99 tok/s in one bucket. Fine ones are 4.4% apart, so a
// change of 5% always reaches another bucket, and no quantile is off by as much.
const (
	fineScale   = 4
	fineSteps   = 1 << fineScale // bounds for each doubling
	coarseSteps = 2

	// From a millisecond to a quarter of an hour. The SDK's 160 buckets would become 9% wide
	// once a cached prompt and a model's load had met in one histogram.
	fineDoublings = 20
)

// wantsExplicitBuckets reads the standard variable. Unset, it means exponential ones: a backend
// keeps those as one series, and explicit ones as a series each.
func wantsExplicitBuckets() (bool, error) {
	switch aggregation := strings.ToLower(env(aggregationVariable)); aggregation {
	case "", exponentialBuckets:
		return false, nil
	case explicitBuckets:
		return true, nil
	default:
		return false, fmt.Errorf("%s is %q; %s and %s are accepted", aggregationVariable, aggregation, exponentialBuckets, explicitBuckets)
	}
}

func (e *Endpoint) aggregation(kind sdkmetric.InstrumentKind) sdkmetric.Aggregation {
	if kind != sdkmetric.InstrumentKindHistogram || e.explicitBuckets {
		return sdkmetric.DefaultAggregationSelector(kind)
	}
	// No finer than is needed, since hosted backends charge for each bucket in use.
	return sdkmetric.AggregationBase2ExponentialHistogram{MaxScale: fineScale, MaxSize: fineDoublings * fineSteps}
}

// geometric returns explicit bounds from low to at least high, with steps of them for each doubling.
func geometric(low, high float64, steps int) (bounds []float64) {
	for i := 0; len(bounds) == 0 || bounds[len(bounds)-1] < high; i++ {
		exact := low * math.Exp2(float64(i)/float64(steps))
		scale := math.Pow(10, 3-math.Floor(math.Log10(exact))) // four digits keep the labels readable
		bounds = append(bounds, math.Round(exact*scale)/scale)
	}
	return bounds
}
