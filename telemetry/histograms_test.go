package telemetry

import (
	"fmt"
	"io"
	"math"
	"testing"

	"asiai-proxy/internal/dev/otlptest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/record"
)

func TestTheVariableChoosesTheBuckets(t *testing.T) {
	for value, exponential := range map[string]bool{
		"": true, "base2_exponential_bucket_histogram": true, "explicit_bucket_histogram": false, "EXPLICIT_BUCKET_HISTOGRAM": false,
	} {
		for _, endpoint := range []string{"GRPC", "HTTP/otlp"} {
			got := export(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint, aggregationVariable + "=" + value}, measured(nil)).Metric(tokenUsage.name)
			if (got.GetExponentialHistogram() != nil) != exponential || (got.GetHistogram() != nil) == exponential {
				t.Errorf("%q over %s: %v", value, endpoint, got)
			}
		}
	}
	t.Setenv(aggregationVariable, "explicit")
	want.Says(t, fmt.Sprint(FindEndpoints("localhost:4317")), aggregationVariable, `"explicit"`, explicitBuckets)
}

func TestAChangeOfFivePercentChangesTheExponentialBucket(t *testing.T) {
	waited := func(ms float64) *record.Record {
		return measured(func(r *record.Record) { r.TTFTClientMs = &ms })
	}
	for name, records := range map[string][]*record.Record{"one value": {waited(250)}, "the widest range": {waited(1), waited(900e3)}} {
		point := export(t, overGRPC, records...).Metric(timeToFirst.name).GetExponentialHistogram().GetDataPoints()[0]
		want.Near(t, name, new(math.Exp2(math.Exp2(-float64(point.GetScale())))), 1.044, 0.001)
	}
}

func TestAChangeOfFivePercentChangesTheExplicitBucket(t *testing.T) {
	receiver := export(t, []string{overGRPC[0], aggregationVariable + "=" + explicitBuckets}, measured(nil))
	for n, upTo := range map[name]float64{decodeRate: 1000, timePerToken: 1, timeToFirst: 60} {
		bounds := receiver.Metric(n.name).GetHistogram().GetDataPoints()[0].GetExplicitBounds()
		for i := 0; bounds[i] < upTo; i++ {
			if ratio := bounds[i+1] / bounds[i]; ratio <= 1 || ratio >= 1.05 {
				t.Errorf("%s: %v follows %v", n.name, bounds[i+1], bounds[i])
			}
		}
	}
}

func TestAScraperGetsBucketsThatTextCanHold(t *testing.T) {
	tel, err := Start(t.Context(), Options{OTLP: otlptest.Start(t).GRPC, Log: logging.New(t.Output())})
	want.NoError(t, err)
	want.NoError(t, tel.RecordMetrics([]*record.Record{measured(nil)}))
	want.Says(t, scrape(tel), "asiai_decode_rate_per_second_bucket{", `le="39.74"} 0`, `le="41.5"} 1`)
	want.NoError(t, tel.Shutdown(t.Context()))
}

// BenchmarkRecordMetrics times one request's metrics, with both signals exported and so with exemplars.
func BenchmarkRecordMetrics(b *testing.B) {
	records := make([]*record.Record, 1000)
	for i := range records {
		records[i] = measured(func(r *record.Record) {
			size := math.Exp2(float64(i%100) / 10)
			r.TTFTClientMs, r.DurationMs, r.DecodeTokPerSec = new(20*size), 100*size, new(30+float64(i%37))
			r.WattsByRail = map[string]float64{"gpu": 18, "cpu": 4, "dram": 2}
			r.EnergyJoules, r.JoulesPerToken = new(2*size), new(size/10)
		})
	}
	for _, aggregation := range []string{explicitBuckets, exponentialBuckets} {
		b.Run(aggregation, func(b *testing.B) {
			b.Setenv(aggregationVariable, aggregation)
			tel, err := Start(b.Context(), Options{OTLP: otlptest.Start(b).GRPC, Log: logging.New(io.Discard)})
			want.NoError(b, err)
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 1) % len(records) {
				_ = tel.RecordMetrics(records[i : i+1]) // never fails
			}
			want.NoError(b, tel.Shutdown(b.Context()))
		})
	}
}
