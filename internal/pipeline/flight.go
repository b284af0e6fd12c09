package pipeline

import (
	"slices"
	"sync/atomic"
	"time"

	"asiai-proxy/internal/diagnose"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
	"asiai-proxy/proxy"
)

// A Flight follows one request from its sending to its record.
type Flight struct {
	pipeline *Pipeline
	rec      *record.Record // the relay's until End
	began    record.What
	engine   *engine.Engine
	window   *probes.Window // nil for an engine on another machine
	evidence diagnose.Case

	outputs, firstToken atomic.Int64
}

// Begin implements proxy.Observer.
func (p *Pipeline) Begin(rec *record.Record, e *engine.Engine, body []byte) proxy.Observation {
	f := &Flight{pipeline: p, rec: rec, began: rec.What, engine: e}
	if rec.Request.EngineLocal && rec.Outcome != record.Unreachable {
		f.window = p.sampler.Begin(rec.Time)
	}
	if e != nil {
		f.evidence = p.diagnoser.Begin(rec, e.State(), body)
	}
	for _, l := range p.lanes {
		if l.Tap != nil {
			l.Tap(rec, body)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.active[f] = struct{}{}
	return f
}

// Progress implements proxy.Observation.
func (f *Flight) Progress(outputs int, firstToken time.Duration) {
	f.firstToken.Store(int64(firstToken))
	f.outputs.Store(int64(outputs))
}

// End implements proxy.Observation.
func (f *Flight) End() {
	p := f.pipeline
	f.window.End(f.rec.Ended())
	if f.engine != nil {
		p.diagnoser.End(&f.evidence, f.rec)
	}
	p.mu.Lock()
	delete(p.active, f)
	p.mu.Unlock()
	p.ended.push(f)
}

// An Active request is one that an engine is still working on.
type Active struct {
	record.What
	ElapsedMs    float64  `json:"elapsed_ms"`
	TTFTClientMs *float64 `json:"ttft_client_ms,omitempty"`
	Chunks       int      `json:"chunks"` // events with output; tokens are counted only at the end
}

// Active returns the requests under way, oldest first.
func (p *Pipeline) Active() []Active {
	p.mu.Lock()
	active := make([]Active, 0, len(p.active))
	for f := range p.active {
		a := Active{What: f.began, ElapsedMs: record.Millis(time.Since(f.began.Time)), Chunks: int(f.outputs.Load())}
		if a.Chunks > 0 && a.Stream {
			a.TTFTClientMs = new(record.Millis(time.Duration(f.firstToken.Load())))
		}
		active = append(active, a)
	}
	p.mu.Unlock()
	slices.SortFunc(active, func(a, b Active) int { return a.Time.Compare(b.Time) })
	return active
}

// ActiveCount returns how many requests are under way.
func (p *Pipeline) ActiveCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.active)
}
