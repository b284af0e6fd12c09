package telemetry

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"asiai-proxy/internal/record"
)

// Clients choose model names, and each name is hundreds of series to a scraper. Past this many, and for a name
// that no engine has ever served, the model is "other".
const (
	maxModels  = 50
	otherModel = "other"
)

type instruments struct {
	duration, timeToFirst, timePerToken, decodeRate, energy, tokenEnergy metric.Float64Histogram

	usage            metric.Int64Histogram
	cached, findings metric.Int64Counter

	models map[string]bool
	sets   map[series]metric.MeasurementOption
}

// A series is one combination of attributes.
type series struct {
	operation, provider, engine, model string
	kind                               record.Kind
	extra                              [2]attribute.KeyValue
}

// declare makes an instrument with the meter's method for its kind. It joins any error to failure.
func declare[Instrument, Option any](failure *error, create func(string, ...Option) (Instrument, error), n name, options ...Option) Instrument {
	// Every kind has its own type of option, and these two are of them all.
	unit, description := metric.WithUnit(n.unit).(Option), metric.WithDescription(n.description).(Option)
	instrument, err := create(n.name, append(options, unit, description)...)
	*failure = errors.Join(*failure, err)
	return instrument
}

func (in *instruments) create(meter metric.Meter) (err error) {
	histogram := func(n name, bounds []float64) metric.Float64Histogram {
		return declare(&err, meter.Float64Histogram, n, metric.Float64HistogramOption(metric.WithExplicitBucketBoundaries(bounds...)))
	}
	var tokenBounds metric.Int64HistogramOption = metric.WithExplicitBucketBoundaries(geometric(1, 1<<20, 1)...)
	// Explicit buckets need a range. Each is in its instrument's unit, and spans what small and large local models give.
	*in = instruments{
		duration:     histogram(requestDuration, geometric(0.005, 900, coarseSteps)),
		timeToFirst:  histogram(timeToFirst, slices.Concat(geometric(0.005, 81, fineSteps), geometric(120, 900, coarseSteps))),
		timePerToken: histogram(timePerToken, geometric(0.001, 1, fineSteps)),
		decodeRate:   histogram(decodeRate, geometric(1, 1024, fineSteps)),
		energy:       histogram(requestEnergy, geometric(0.125, 1<<17, coarseSteps)),
		tokenEnergy:  histogram(tokenEnergy, geometric(0.005, 80, coarseSteps)),
		usage:        declare(&err, meter.Int64Histogram, tokenUsage, tokenBounds),
		cached:       declare(&err, meter.Int64Counter, cachedTokens),
		findings:     declare(&err, meter.Int64Counter, findings),
		models:       map[string]bool{},
		sets:         map[series]metric.MeasurementOption{},
	}
	return err
}

// RecordMetrics counts finished records in. One goroutine may call it at a time.
func (t *Telemetry) RecordMetrics(records []*record.Record) error {
	for _, r := range records {
		t.instruments.record(t.exemplarOf(r), r)
	}
	return nil
}

// exemplarOf returns a context that leads from a bucket to the request's span, if that is exported.
// The SDK does not tell which sampler the variables chose, so it is asked by starting a span that is never ended.
func (t *Telemetry) exemplarOf(r *record.Record) context.Context {
	if t.traces == nil {
		return context.Background()
	}
	ctx, _ := t.tracer.Start(context.WithValue(callerOf(r), presetKey{}, &preset{r.Trace.ID, r.Trace.ClientSpan}), "")
	return ctx
}

func (in *instruments) record(ctx context.Context, r *record.Record) {
	base := series{operation: r.Request.Operation, provider: providerOf(r), engine: r.Engine, model: in.modelOf(r), kind: r.Kind}
	with := func(extra ...attribute.KeyValue) metric.MeasurementOption {
		s := base
		copy(s.extra[:], extra)
		return in.set(s)
	}
	plain, byRails := with(), with(keyEnergyRails.String(string(r.EnergyRails())))
	observe := func(h metric.Float64Histogram, value *float64, factor float64, which metric.MeasurementOption) {
		if value != nil {
			h.Record(ctx, *value*factor, which)
		}
	}
	in.duration.Record(ctx, r.DurationMs/1e3, with(keyOutcome.String(string(r.Outcome)), keyErrorType.String(r.Request.ErrorType)))
	observe(in.energy, r.EnergyJoules, 1, byRails)
	for _, finding := range r.Findings {
		in.findings.Add(ctx, 1, with(keyFindingCode.String(finding.Code)))
	}
	if r.Outcome != record.OK {
		return
	}
	observe(in.timeToFirst, r.TTFTClientMs, 1e-3, plain)
	if !r.Exact() {
		return
	}
	observe(in.tokenEnergy, r.JoulesPerToken, 1, byRails)
	observe(in.decodeRate, r.DecodeTokPerSec, 1, plain)
	if r.DecodeTokPerSec != nil {
		in.timePerToken.Record(ctx, 1 / *r.DecodeTokPerSec, plain)
	}
	if r.PromptTokens != nil {
		in.usage.Record(ctx, int64(*r.PromptTokens), with(keyTokenType.String("input")))
	}
	if r.CompletionTokens != nil {
		in.usage.Record(ctx, int64(*r.CompletionTokens), with(keyTokenType.String("output")))
	}
	if r.CachedTokens != nil {
		in.cached.Add(ctx, int64(*r.CachedTokens), plain)
	}
}

func (in *instruments) modelOf(r *record.Record) string {
	if !in.models[r.Model] && (r.Status/100 != 2 || len(in.models) >= maxModels) {
		return otherModel
	}
	in.models[r.Model] = true
	return r.Model
}

// set spares sorting and hashing the same attributes for every request.
func (in *instruments) set(s series) metric.MeasurementOption {
	option, known := in.sets[s]
	if !known {
		var a attributes
		a.text(keyOperation, s.operation)
		a.text(keyProvider, s.provider)
		a.text(keyEngine, s.engine)
		a.text(keyRequestModel, s.model)
		a.text(keyKind, string(s.kind))
		for _, extra := range s.extra {
			a.text(extra.Key, extra.Value.AsString())
		}
		option = metric.WithAttributeSet(attribute.NewSet(a...))
		in.sets[s] = option
	}
	return option
}

// A Flow is what the pipeline can say of itself.
type Flow interface {
	ActiveByEngine() map[string]int
	Dropped() map[string]int64 // by sink
}

// ObserveFlow exports the requests under way and the records lost.
func (t *Telemetry) ObserveFlow(flow Flow, engines func() []string) (failure error) {
	active := declare(&failure, t.meter.Int64ObservableUpDownCounter, activeRequests)
	dropped := declare(&failure, t.meter.Int64ObservableCounter, droppedRecords)
	_, err := t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		byEngine := flow.ActiveByEngine()
		for _, name := range engines() {
			o.ObserveInt64(active, int64(byEngine[name]), metric.WithAttributes(keyEngine.String(name)))
		}
		for sink, count := range flow.Dropped() {
			o.ObserveInt64(dropped, count, metric.WithAttributes(keySink.String(sink)))
		}
		return nil
	}, active, dropped)
	return errors.Join(failure, err)
}
