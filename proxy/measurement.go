package proxy

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/meter"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/text"
)

// The wall clock and the monotonic one part by more than this only if the machine slept or its clock was set.
const maxClockSkew = 2 * time.Second

// A measurement is the part of an exchange that makes its record. A request that asks for no
// tokens has no api and no record, and for it these methods do nothing.
type measurement struct {
	api         *dialect.API
	rec         *record.Record
	observation Observation
	sent, ended time.Time
	filtering   bool // include_usage was added, so its event is withheld
	metering    bool // a response arrived
}

func (x *exchange) startRecord() {
	if x.api == nil {
		return
	}
	header := &x.ctx.Request.Header
	rec := &record.Record{Trace: joinTrace(header)}
	rec.Kind, rec.API, rec.MetricsVersion = record.Live, x.api.Name, record.MetricsVersion
	rec.Request.Received, rec.Request.Operation = x.ctx.Time(), x.api.Operation
	rec.Request.Route = dialect.RouteIn(x.path)
	rec.Request.Path, rec.Request.Scheme = x.shownPath(rec.Request.Route), "http"
	if x.server.Certificate != nil {
		rec.Request.Scheme = "https"
	}
	// What stands if the exchange ends in a panic.
	rec.Outcome, rec.Error = record.Cancelled, "the proxy failed while relaying"
	x.rec, x.sent = rec, time.Now()
}

// shownPath returns the path with only the parts that the proxy knows. A base URL may hold a key in any other.
func (x *exchange) shownPath(route string) string {
	const redacted = "REDACTED" // as OpenTelemetry's conventions write it
	if x.path != route {
		route = "/" + redacted + route
	}
	switch {
	case x.pin == "":
		return route
	case x.engine == nil:
		return PinPrefix + redacted + route
	}
	return PinPrefix + x.pin + route
}

// startClock is called just before the request is written.
func (x *exchange) startClock() {
	x.sent = time.Now()
	if x.observation != nil {
		x.rec.Time = x.sent // the first attempt never reached the engine
	}
}

// observe fills in what is known before the response. It runs while the engine is at work, and only once.
func (x *exchange) observe() {
	if x.rec == nil || x.observation != nil {
		return
	}
	x.observation = unobserved{}
	defer x.server.survive("A bug cost a request its record", nil)
	rec, asked, header := x.rec, x.asked(), &x.ctx.Request.Header
	rec.ID, rec.Time, rec.TraceID = record.NewID(x.sent), x.sent, hex.EncodeToString(rec.Trace.ID[:])
	rec.Client, rec.Stream = clientName(header), asked.Stream
	r := &rec.Request
	r.Tag, r.Model = text.Name(string(header.Peek(TagHeader))), text.Name(cmp.Or(dialect.ModelIn(x.path), asked.Model))
	r.MaxTokens, r.Temperature, r.TopP, r.ContextLength = asked.MaxTokens, asked.Temperature, asked.TopP, asked.ContextLength
	r.MessagesEnd = asked.MessagesEnd
	rec.Model = engine.ModelName(r.Model)
	if x.engine != nil {
		state := x.engine.State()
		rec.Engine, rec.EngineKind, rec.EngineVersion = state.Name, string(state.Kind), state.Version
		rec.Model, rec.Simulated = state.ServedModel(r.Model, ""), state.Traits().Simulated
		r.EngineHost, r.EnginePort, r.EngineLocal = x.engine.URL.Hostname(), x.engine.Port(), x.engine.Local()
		r.EngineLocal = r.EngineLocal && !state.RunsElsewhere(cmp.Or(r.Model, rec.Model))
		r.MayLoad = state.MayLoad(state.Find(rec.Model))
		x.server.watch.countIn(x)
	}
	x.observation = x.server.Observe(rec, x.engine, x.plainBody())
}

// unobserved stands in for an Observation that failed to begin.
type unobserved struct{}

func (unobserved) Progress(int, time.Duration) {}
func (unobserved) End()                        {}

// clientName returns the name that the client gives itself, or else its User-Agent's product.
func clientName(header *fasthttp.RequestHeader) string {
	name := header.Peek(ClientHeader)
	if len(name) == 0 {
		name = header.UserAgent()
		if end := bytes.IndexAny(name, "/ ("); end >= 0 {
			name = name[:end]
		}
	}
	return text.Name(string(name))
}

func (x *exchange) headArrived() {
	if x.rec == nil {
		return
	}
	traits := engine.Kind(x.rec.EngineKind).Traits()
	x.meter.Reset(x.api, meter.Quirks{FillerZeros: traits.FillerZeros, CountsAtStart: traits.CountsAtStart, LoadingAsReasoning: traits.LoadingAsReasoning})
	x.rec.Status, x.metering = x.head.status, true
	compressed := isCompressed(x.parsed.ContentEncoding())
	if compressed {
		x.meter.GiveUp()
	}
	x.filtering = x.filtering && !compressed && x.head.status == http.StatusOK &&
		!bytes.HasPrefix(x.parsed.ContentType(), []byte("application/json"))
}

func (x *exchange) measure(data []byte, at time.Time) {
	if !x.metering {
		return
	}
	x.meter.Feed(data, at.Sub(x.sent))
	x.observation.Progress(x.meter.Progress())
	if x.meter.Finished() {
		x.generating.Store(false)
	}
}

func (x *exchange) settle(outcome record.Outcome, code, message string, at time.Time) {
	if x.rec != nil {
		x.rec.Outcome, x.rec.Request.ErrorType, x.rec.Error, x.ended = outcome, code, message, at
	}
}

func (x *exchange) completed(at time.Time) { x.settle(record.OK, "", "", at) }
func (x *exchange) cancelled(cause error)  { x.settle(record.Cancelled, "", cause.Error(), time.Now()) }

func (x *exchange) truncated(at time.Time) {
	x.settle(record.Truncated, record.StreamTruncated, "the engine's connection broke off in the middle of the reply", at)
}

func (x *exchange) unreachable(status int, code, message string) {
	answerError(x.ctx, status, message)
	x.settle(record.Unreachable, code, message, time.Now())
	if x.rec != nil {
		x.rec.Status = status
	}
}

func (x *exchange) endRecord(now time.Time) {
	if x.rec == nil {
		return
	}
	x.observe()
	defer x.observation.End()
	rec, ended := x.rec, cmp.Or(x.ended, now)
	elapsed := ended.Sub(x.sent)
	rec.DurationMs = record.Millis(elapsed)
	if rec.Outcome != record.Unreachable {
		rec.Concurrency = int(x.concurrency.Load())
	}
	if !x.metering {
		return
	}
	if (ended.Round(0).Sub(x.sent.Round(0)) - elapsed).Abs() > maxClockSkew {
		rec.Caveats = append(rec.Caveats, record.ClockJump)
	}
	if x.client.socket.waited && rec.Stream {
		rec.Caveats = append(rec.Caveats, record.SlowClient)
	}
	defer x.server.survive("A bug left a record incomplete", nil)
	x.meter.Fill(rec)
	model, fingerprint := x.meter.Identity()
	state := x.engine.State()
	rec.Model = state.ServedModel(rec.Request.Model, text.Name(model))
	rec.EngineVersion = cmp.Or(text.Name(state.Kind.VersionFrom(fingerprint)), rec.EngineVersion)
}
