package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"asiai-proxy/probes/sensor"
)

// A BenchSubject says what a benchmark's span or gauge is about. Empty fields are left out.
type BenchSubject struct{ Workload, Engine, Model, Point string }

func (s BenchSubject) attributes() (a attributes) {
	a.text(keyBenchWorkload, s.Workload)
	a.text(keyEngine, s.Engine)
	a.text(keyRequestModel, s.Model)
	a.text(keyBenchPoint, s.Point)
	return a
}

// StartBench begins the trace of a benchmark. With export off the context still holds a trace,
// so that the benchmark's records share its id.
func (t *Telemetry) StartBench(ctx context.Context, workload string) (context.Context, trace.Span) {
	if !t.Tracing() {
		traceID, spanID := presetIDs{}.NewIDs(ctx)
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: spanID}))
	}
	return t.tracer.Start(ctx, SpanBench, trace.WithAttributes(BenchSubject{Workload: workload}.attributes()...))
}

// StartBenchRun begins the span of one measured request.
func (t *Telemetry) StartBenchRun(ctx context.Context, s BenchSubject, prompt string, run int) (context.Context, trace.Span) {
	return t.tracer.Start(ctx, SpanBenchRun, trace.WithAttributes(append(s.attributes(), keyBenchPrompt.String(prompt), keyBenchRun.Int(run))...))
}

// BenchFigures are a result's headline figures, in the units of its report. Unknown ones get no series.
type BenchFigures struct{ TokPerSec, TTFTMs, Watts, TokPerSecPerWatt, CVPercent *float64 }

// RecordBench sets the gauges of one result. Shutdown exports them.
func (t *Telemetry) RecordBench(ctx context.Context, s BenchSubject, f BenchFigures) (failure error) {
	set := func(n name, value *float64, divisor float64, extra ...attribute.KeyValue) {
		if value != nil {
			declare(&failure, t.meter.Float64Gauge, n).Record(ctx, *value/divisor, metric.WithAttributes(append(s.attributes(), extra...)...))
		}
	}
	set(benchRate, f.TokPerSec, 1)
	set(benchTTFT, f.TTFTMs, 1e3)
	gpuAlone := keyEnergyRails.String(sensor.GPU)
	set(benchPower, f.Watts, 1, gpuAlone)
	set(benchEfficiency, f.TokPerSecPerWatt, 1, gpuAlone)
	set(benchCV, f.CVPercent, 100)
	return failure
}
