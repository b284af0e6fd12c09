package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// presetIDs gives a span the ids that the relay has already told the engine, and any other span new ones.
type presetIDs struct{}

type presetKey struct{}

type preset struct {
	trace trace.TraceID
	span  trace.SpanID
}

func (presetIDs) NewIDs(ctx context.Context) (traceID trace.TraceID, spanID trace.SpanID) {
	if ids, ok := ctx.Value(presetKey{}).(*preset); ok && ids.span.IsValid() {
		return ids.trace, ids.span
	}
	_, _ = rand.Read(traceID[:]) // never fails
	return traceID, trace.SpanID(traceID[8:])
}

func (p presetIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, spanID := p.NewIDs(ctx)
	return spanID
}

// ExportSpans turns finished records into spans.
// It waits while the span queue is full.
func (t *Telemetry) ExportSpans(records []*record.Record) error {
	var scratch attributes
	for _, r := range records {
		scratch = t.exportSpans(r, scratch[:0])
	}
	return nil
}

func (t *Telemetry) exportSpans(r *record.Record, a attributes) attributes {
	ids := &preset{trace: r.Trace.ID}
	ctx := context.WithValue(callerOf(r), presetKey{}, ids)
	ended := trace.WithTimestamp(r.Ended())
	// A benchmark's own span for the run stands where an app's request has the server span.
	if r.Kind != record.Bench {
		var server trace.Span
		a = append(a, keyHTTPMethod.String(http.MethodPost), keyHTTPRoute.String(r.Request.Route))
		a.text(keyURLPath, r.Request.Path)
		a.text(keyURLScheme, r.Request.Scheme)
		a.text(keyClient, r.Client)
		if r.Status != 0 {
			a = append(a, keyHTTPStatus.Int(r.Status))
		}
		failed := r.Request.ErrorType != "" && r.Status/100 != 4 // a 4xx is the caller's error
		if failed {
			a.text(keyErrorType, r.Request.ErrorType)
		}
		ids.span = r.Trace.ServerSpan
		ctx, server = t.tracer.Start(ctx, http.MethodPost+" "+r.Request.Route,
			trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(r.Request.Received), trace.WithAttributes(a...))
		if failed {
			server.SetStatus(codes.Error, r.Error)
		}
		defer server.End(ended)
	}

	rails := r.EnergyRails()
	a = describeMachine(&r.Machine, rails, describeInference(r, a[:0]))
	ids.span = r.Trace.ClientSpan
	ctx, client := t.tracer.Start(ctx, strings.TrimSpace(r.Request.Operation+" "+r.Model),
		trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(r.Time), trace.WithAttributes(a...))
	defer client.End(ended)
	if r.Request.ErrorType != "" {
		client.SetStatus(codes.Error, r.Error)
	}
	for _, finding := range r.Findings {
		client.AddEvent(eventFinding, ended, trace.WithAttributes(keyFindingCode.String(finding.Code), keyFindingMessage.String(finding.Message)))
	}

	ids.span = trace.SpanID{}
	for _, phase := range r.Phases() {
		a = a[:0]
		a.text(keyPhaseSource, string(phase.Source))
		switch phase.Name {
		case record.Prefill:
			a.energy(keyPhaseEnergy, r.PrefillJoules, rails)
		case record.Decode:
			a.energy(keyPhaseEnergy, r.DecodeJoules, rails)
		}
		_, span := t.tracer.Start(ctx, phase.Name, trace.WithTimestamp(r.At(phase.StartMs)), trace.WithAttributes(a...))
		span.End(trace.WithTimestamp(r.At(phase.EndMs)))
	}
	return a
}

func callerOf(r *record.Record) context.Context {
	if r.Trace.Parent == [8]byte{} {
		return context.Background()
	}
	state, _ := trace.ParseTraceState(r.Trace.State) // the relay has checked it
	return trace.ContextWithRemoteSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: r.Trace.ID, SpanID: r.Trace.Parent, TraceFlags: trace.TraceFlags(0).WithSampled(r.Trace.Sampled), TraceState: state,
	}))
}

func providerOf(r *record.Record) string {
	if !engine.Kind(r.EngineKind).IsKnown() {
		return "unknown" // to the conventions, "openai" is the company's service
	}
	return r.EngineKind
}

func describeInference(r *record.Record, a attributes) attributes {
	a.text(keyOperation, r.Request.Operation)
	a.text(keyProvider, providerOf(r))
	a.text(keyRequestModel, cmp.Or(r.Request.Model, r.Model))
	a.count(keyMaxTokens, r.Request.MaxTokens)
	a.number(keyTemperature, r.Request.Temperature)
	a.number(keyTopP, r.Request.TopP)
	if r.Stream {
		a = append(a, keyStream.Bool(true))
		a.seconds(keyFirstChunk, r.FirstByteMs)
	}
	if r.Request.EngineHost != "" {
		a = append(a, keyServerAddress.String(r.Request.EngineHost), keyServerPort.Int(r.Request.EnginePort))
	}
	if r.Status/100 == 2 {
		a.text(keyResponseModel, r.Model)
	}
	if r.FinishReason != "" {
		a = append(a, keyFinishReasons.StringSlice([]string{r.FinishReason}))
	}
	if r.Exact() {
		a.count(keyInputTokens, r.PromptTokens)
		a.count(keyOutputTokens, r.CompletionTokens)
		a.count(keyCachedTokens, r.CachedTokens)
		a.count(keyReasoningTokens, r.ReasoningTokens)
	}
	a.text(keyErrorType, r.Request.ErrorType)

	a.text(keyRecordID, r.ID)
	a.text(keyEngine, r.Engine)
	a.text(keyEngineVersion, r.EngineVersion)
	a.text(keyQuantization, r.ModelQuantization)
	a.text(keyOutcome, string(r.Outcome))
	if r.Concurrency > 0 {
		a.count(keyConcurrency, &r.Concurrency)
	}
	a.seconds(keyTTFT, r.TTFTMs)
	a.text(keyTTFTSource, string(r.TTFTSource))
	if r.TTFTSource == record.FromServer {
		a.seconds(keyClientTTFT, r.TTFTClientMs)
	}
	a.number(keyDecodeRate, r.DecodeTokPerSec)
	a.number(keyPrefillRate, r.PrefillTokPerSec)
	a.text(keyTokensSource, string(r.TokensSource))
	a.count(keyDrafted, r.DraftTokens)
	a.count(keyDraftsAccepted, r.AcceptedDraftTokens)
	return a
}

func describeMachine(m *record.Machine, rails record.Rails, a attributes) attributes {
	for rail, watts := range m.WattsByRail {
		a = append(a, attribute.Float64(keyPowerPrefix+rail, watts))
	}
	a.text(keyPowerSource, m.PowerSource)
	a.energy(keyEnergy, m.EnergyJoules, rails)
	a.number(keyTokenEnergy, m.JoulesPerToken)
	a.number(keySystemPower, m.SystemWatts)
	a.number(keyGPUClock, m.GPUClockMHz)
	a.bytes(keySwapIn, m.SwapInBytes)
	a.bytes(keySwapOut, m.SwapOutBytes)
	a.text(keyThermalLevel, m.ThermalLevel)
	a.count(keySpeedLimit, m.ThermalSpeedLimit)
	a.text(keyMemoryPressure, m.MemoryPressure)
	return a
}
