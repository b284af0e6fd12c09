package pipeline

import (
	"sync/atomic"
	"time"

	"asiai-proxy/internal/conversation"
	"asiai-proxy/internal/diagnose"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
)

// A Flight follows one request from its sending to its record.
type Flight struct {
	pipeline *Pipeline
	rec      *record.Record // the relay's until End
	began    record.What
	engine   *engine.Engine
	place    place
	window   *probes.Window // nil for an engine on another machine
	evidence diagnose.Case
	body     []byte // while it is held for the recording

	outputs, firstToken atomic.Int64
}

// Begin takes a request that is with its engine, which is nil if none could take it. body is valid only during the call.
func (p *Pipeline) Begin(rec *record.Record, e *engine.Engine, body []byte) *Flight {
	if p.Sender != nil {
		p.Sender.Sent(rec)
	}
	f := &Flight{pipeline: p, rec: rec, began: rec.What, engine: e}
	if rec.Request.EngineLocal && rec.Outcome != record.Unreachable {
		f.window = p.sampler.Begin(rec.Time)
	}
	// A benchmark changes its prompts on purpose, and embeddings have no cache and no reply to replay.
	converses := rec.Kind == record.Live && rec.Request.Operation != dialect.OpEmbeddings
	if e != nil {
		f.place = place{rec.Request.EngineHost, rec.Request.EnginePort, rec.Request.EngineLocal}
		state, outline := e.State(), conversation.Outline{}
		if converses {
			outline = p.outliner.Outline(body, rec.Request.MessagesEnd, state.Traits().CutsPrompts)
		}
		f.evidence = p.diagnoser.Begin(rec, state, outline)
	}
	if converses && p.Record != nil {
		f.body = p.hold(body)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.active[f] = struct{}{}
	return f
}

// Progress notes how many events with output have been relayed, and when the first arrived.
func (f *Flight) Progress(outputs int, firstToken time.Duration) {
	f.firstToken.Store(int64(firstToken))
	f.outputs.Store(int64(outputs))
}

// End takes the record over from the relay.
func (f *Flight) End() {
	p := f.pipeline
	if p.Sender != nil {
		p.Sender.Ended(f.rec)
	}
	f.window.End(f.rec.Ended())
	if f.engine != nil {
		p.diagnoser.End(&f.evidence, f.rec)
	}
	p.mu.Lock()
	delete(p.active, f)
	if f.engine != nil && f.rec.Outcome != record.Unreachable {
		p.lastUses[f.place] = lastUse{f.began.Client, f.rec.Ended()}
	}
	p.mu.Unlock()
	if len(p.ended.push(f)) > 0 {
		p.release(f.body)
	}
}
