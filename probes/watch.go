package probes

import (
	"context"
	"sync"
	"time"

	"asiai-proxy/probes/energy"
)

// A Watch measures mean power over any stretch of time, and takes no share of the energy.
type Watch struct {
	sampler *Sampler
	from    time.Duration
	release func()
}

// Watch starts a measurement now, and keeps readings frequent until it is stopped.
func (s *Sampler) Watch() *Watch {
	s.watchers.Add(1)
	w := &Watch{sampler: s, from: time.Since(s.start), release: sync.OnceFunc(func() { s.watchers.Add(-1) })}
	s.energy.nudge()
	s.state.nudge()
	return w
}

// Stop ends the measurement now. It waits for every working rail to report, for at most
// FullPatience or until ctx ends, and not at all on a machine without energy sensors.
func (w *Watch) Stop(ctx context.Context) Power {
	defer w.release()
	s := w.sampler
	to := time.Since(s.start)
	s.energy.nudge()
	ctx, cancel := context.WithTimeout(ctx, FullPatience)
	defer cancel()
	const looksPerInterval = 10 // so that the wait ends soon after the reading
	for s.metered.Load() && !s.ledger.Reached(to) {
		if !s.sleep(ctx, s.config.Interval/looksPerInterval) {
			break
		}
	}
	uses, _ := s.ledger.Span(nil, energy.Mark{At: w.from}, energy.Mark{At: to})
	return powerOf(uses)
}

// sleep reports false if ctx or the sampler ended first.
func (s *Sampler) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-s.quit:
	}
	return false
}
