// Package pipeline takes each metered request from the relay through its conversation, the machine's
// readings and the findings, to the sinks. Nothing in it can hold up a response.
package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"asiai-proxy/internal/conversation"
	"asiai-proxy/internal/diagnose"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
)

const (
	// Records wait this long for company: one wake-up and one transaction then serve many.
	batchInterval = 250 * time.Millisecond
	// inbox is the name under which the pipeline's own queue counts its drops.
	inbox = "pipeline"
	// How long past its deadline Close waits for a sink that retries, and is making progress.
	lastWriteTime = 10 * time.Second
)

// Outlets say where records go.
type Outlets struct {
	Sinks []Sink
	// Record, if set, is given each live request for text with its body. No sink sees one.
	Record func(rec *record.Record, body []byte) error
	Sender Sender // nil unless this process makes the requests itself
}

// A Sender knows things of its own requests that the relay cannot see, and notes them before the record is finished.
// It is called on the relay's path.
type Sender interface {
	Sent(*record.Record)  // before the reply is metered
	Ended(*record.Record) // after
}

// A Pipeline completes records, and passes them on.
type Pipeline struct {
	Outlets
	sampler   *probes.Sampler
	outliner  *conversation.Outliner
	held      atomic.Int64 // bytes of bodies
	facts     engineFacts
	diagnoser *diagnose.Diagnoser
	log       *slog.Logger
	sparse    *logging.Sparse
	ended     *queue[*Flight]
	lanes     []*lane
	reported  map[string]int64 // drops, by sink

	mu       sync.Mutex
	active   map[*Flight]struct{}
	lastUses map[place]lastUse // of requests that have ended

	closing, drained, abandon chan struct{}
}

// Start runs a pipeline until Close.
func Start(sampler *probes.Sampler, log *slog.Logger, outlets Outlets) *Pipeline {
	p := &Pipeline{
		Outlets: outlets, sampler: sampler, facts: engineFacts{sampler: sampler, askedContext: map[engineModel]bool{}},
		outliner: conversation.NewOutliner(), diagnoser: new(diagnose.Diagnoser), log: log, sparse: logging.NewSparse(log),
		ended: newQueue[*Flight](), active: map[*Flight]struct{}{}, lastUses: map[place]lastUse{}, reported: map[string]int64{},
		closing: make(chan struct{}), drained: make(chan struct{}), abandon: make(chan struct{}),
	}
	if p.Record != nil {
		p.lanes = []*lane{newLane(Sink{Name: "recording"}, log)}
		p.lanes[0].writeBodies = p.writeRecording
	}
	for _, sink := range p.Sinks {
		p.lanes = append(p.lanes, newLane(sink, log))
	}
	for _, l := range p.lanes {
		go l.run(p.drained, p.abandon)
	}
	go p.run()
	return p
}

func (p *Pipeline) run() {
	defer close(p.drained)
	var waiting []*Flight // for the sensors' readings
	for closing := false; !closing || len(waiting) > 0; {
		if len(waiting) == 0 {
			select {
			case <-p.ended.filled:
			case <-p.closing:
			}
		}
		time.Sleep(batchInterval)
		select {
		case <-p.closing:
			closing = true
		default:
		}
		waiting = append(waiting, p.ended.take()...)
		settled, now := 0, time.Now()
		for settled < len(waiting) && waiting[settled].window.Settled(now) {
			settled++
		}
		p.dispatch(waiting[:settled])
		waiting = append([]*Flight(nil), waiting[settled:]...)
	}
}

func (p *Pipeline) dispatch(flights []*Flight) {
	if len(flights) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxFactsDelay)
	defer cancel()
	var all, withBodies []entry
	for _, f := range flights {
		p.complete(ctx, f)
		all = append(all, entry{rec: f.rec})
		if f.body != nil {
			withBodies = append(withBodies, entry{f.rec, f.body})
		}
	}
	for _, l := range p.lanes {
		batch := all
		if l.writeBodies != nil {
			batch = withBodies
		}
		l.pushed.Add(int64(len(batch)))
		p.releaseAll(l.queue.push(batch...))
	}
	for sink, dropped := range p.Dropped() {
		if dropped > p.reported[sink] {
			p.reported[sink] = dropped
			p.sparse.Warn(sink, fmt.Sprintf("The %s is not keeping up: %d records dropped so far. Traffic is not affected.", sink, dropped))
		}
	}
}

// complete adds everything that the relay could not know. A fault in it costs those figures, not the record.
func (p *Pipeline) complete(ctx context.Context, f *Flight) {
	defer func() {
		if fault := recover(); fault != nil {
			p.sparse.Error("panic", fmt.Sprintf("A bug left a record incomplete: %v", fault))
		}
	}()
	f.window.Fill(f.rec)
	if f.engine != nil {
		p.facts.fill(ctx, f.rec, f.engine)
		p.diagnoser.Explain(&f.evidence, f.rec, f.engine.State())
	}
}

// Recall lets a stored record show what speed is usual for its model.
func (p *Pipeline) Recall(rec *record.Record) { p.diagnoser.Recall(rec) }

// Dropped returns how many records each sink has lost.
func (p *Pipeline) Dropped() map[string]int64 {
	dropped := map[string]int64{inbox: p.ended.dropped.Load()}
	for _, l := range p.lanes {
		dropped[l.Name] = l.queue.dropped.Load()
	}
	return dropped
}

// Close passes on the records of all requests that have ended. When ctx ends it gives up on the
// sinks that are stuck or failing, and says what they lost.
func (p *Pipeline) Close(ctx context.Context) {
	close(p.closing)
	<-p.drained
	defer context.AfterFunc(ctx, func() { close(p.abandon) })()
	for _, l := range p.lanes {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
		if l.Retry {
			select {
			case <-l.done:
			case <-time.After(lastWriteTime):
			}
		}
		if lost := p.ended.dropped.Load() + l.pushed.Load() - l.written.Load(); lost > 0 {
			p.log.Warn(fmt.Sprintf("%d records never reached the %s.", lost, l.Name))
		}
	}
}
