// Package diagnose says why a request was slow. It sets each finished record against what came before
// it: earlier prompts, the engine's other requests and the model's usual speed.
//
// A finding needs evidence and a cost worth mentioning. The causes take their time out of one
// account for each request, so that no millisecond is blamed twice.
package diagnose

import (
	"fmt"
	"slices"
	"sync"

	"asiai-proxy/internal/conversation"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// The codes of the findings.
const (
	PrefixChanged    = "prefix_changed"
	CacheEvicted     = "cache_evicted"
	ModelLoaded      = "model_loaded"
	Queued           = "queued"
	ContextTruncated = "context_truncated"
	CPUOffload       = "cpu_offload"
	Throttled        = "throttled"
	MemoryPressure   = "memory_pressure"
	LowPower         = "low_power"
	Stalled          = "stalled"
	SlowerThanUsual  = "slower_than_usual"
)

const (
	// A cost is worth a finding from minLostMs on if it is minLostShare of the request, and always from noticedMs on.
	minLostMs    = 200
	minLostShare = 0.05
	noticedMs    = 1000
)

// A Diagnoser remembers a bounded past. It is safe for concurrent use, and its zero value is ready.
type Diagnoser struct {
	traffic traffic

	mu      sync.Mutex // never taken on the relay's path
	models  models
	prompts conversation.Memory
}

// A Case is what must be noted of a request while it runs.
type Case struct {
	outline conversation.Outline
	before  *engine.State
	visit   *visit
}

// Begin opens the case of a request that has just been sent to an engine in the given state.
func (d *Diagnoser) Begin(rec *record.Record, state *engine.State, outline conversation.Outline) Case {
	return Case{outline, state, d.traffic.arrive(rec)}
}

// End notes that the engine is free of the request.
func (d *Diagnoser) End(c *Case, rec *record.Record) { d.traffic.leave(c.visit, rec) }

// An inquiry is the diagnosis of one request.
type inquiry struct {
	*Diagnoser
	*Case
	rec   *record.Record
	after *engine.State
	model *model

	// startMs is the time before the first token that no cause has been given yet. The first token's
	// instant is seen, or worked back from the end; timed is false if it can be neither, and
	// startMs is then only an upper bound.
	startMs float64
	timed   bool
	alone   bool    // it had the engine to itself, at least once its turn came
	loaded  bool    // the model was loaded for this request
	stallMs float64 // of the decode, already given to a cause
}

// Explain sets the findings of a record that is otherwise complete, and learns from it. Records
// should come in the order they ended. after is the engine's latest state.
func (d *Diagnoser) Explain(c *Case, rec *record.Record, after *engine.State) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.models.observe(rec, c.before)
	d.models.observe(rec, after)
	// A request that failed outright may name any model, and shows nothing of its speed.
	if rec.Outcome != record.OK && rec.TTFTClientMs == nil || slices.Contains(rec.Caveats, record.ClockJump) {
		return
	}
	q := inquiry{Diagnoser: d, Case: c, rec: rec, after: after, model: d.models.find(rec), alone: rec.Concurrency <= 1}
	if !q.onlyLoads() {
		q.timeStart()
		q.explainLoad()
		q.explainCompany()
		perToken := q.model.prefill.perToken()
		q.explainPrompt()
		q.explainSpeed()
		q.explainSwappedStart(perToken)
	}
	q.noteResidence()
}

// uncached returns the prompt's tokens, less those that the engine says it had cached.
func uncached(rec *record.Record) int {
	return max(record.Or(rec.PromptTokens, 0)-record.Or(rec.CachedTokens, 0), 0)
}

func (q *inquiry) timeStart() {
	const writeToRead = 20  // about how many tokens a GPU reads in the time that it writes one
	const mostlyReading = 5 // times as long as writing
	rec := q.rec
	usual, known := q.model.speeds.near(rec)
	q.startMs = rec.DurationMs
	switch {
	case rec.TTFTClientMs != nil && !slices.Contains(rec.Caveats, record.Burst):
		q.startMs, q.timed = *rec.TTFTClientMs, true
	case slices.Contains(rec.Caveats, record.SlowClient):
	case rec.DecodeMs != nil:
		q.startMs, q.timed = rec.DurationMs-*rec.DecodeMs, true
	case rec.Request.Operation == dialect.OpEmbeddings || rec.Exact() && record.Or(rec.CompletionTokens, 0) <= 1:
		q.startMs, q.timed = rec.DurationMs, true
	case known && rec.Exact():
		const margin = 1.25 // so that a slow decode does not pass for a slow start
		q.startMs, q.timed = rec.DurationMs-margin*float64(*rec.CompletionTokens)/usual*1e3, true
	case rec.Exact() && uncached(rec) >= mostlyReading*writeToRead**rec.CompletionTokens:
		// So short a reply to so long a prompt takes a small share of the time, whatever the speeds.
		q.startMs, q.timed = rec.DurationMs*(1-writeToRead*float64(*rec.CompletionTokens)/float64(uncached(rec))), true
	}
	q.startMs = max(min(q.startMs, record.Or(rec.TTFTClientMs, rec.DurationMs)), 0)
}

// waitMs returns the unexplained time before the first token that the prefill does not account for.
// It is not known when the prompt is long and neither the engine nor the past says what reading it takes.
func (q *inquiry) waitMs() (ms float64, known bool) {
	const shortPrompt = 128
	rec := q.rec
	tokens := uncached(rec)
	switch perToken := q.model.prefill.perToken(); {
	case !q.timed:
		return 0, false
	case rec.PrefillMs != nil:
		return max(q.startMs-*rec.PrefillMs, 0), true
	case perToken > 0 && rec.PromptTokens != nil:
		return max(q.startMs-perToken*float64(tokens), 0), true
	}
	return q.startMs, rec.PromptTokens != nil && tokens <= shortPrompt
}

func (q *inquiry) worth(ms float64) bool {
	return ms >= noticedMs || ms >= minLostMs && ms >= minLostShare*q.rec.DurationMs
}

// find adds a finding. A cost of 0 is an unknown one.
func (q *inquiry) find(code string, lostMs float64, format string, args ...any) {
	finding := record.Finding{Code: code, Message: fmt.Sprintf(format, args...)}
	if lostMs > 0 {
		finding.LostMs = new(record.Millis(record.Duration(lostMs)))
	}
	q.rec.Findings = append(q.rec.Findings, finding)
}
