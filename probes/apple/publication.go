package apple

import (
	"math"
	"time"

	"asiai-proxy/probes/energy"
	"asiai-proxy/probes/sensor"
)

// shortestBatch is the least time between two updates that count. A batch is at times followed
// by a small one 9 to 29 ms later, which alone would read as a spike.
const shortestBatch = 50 * time.Millisecond

// A publication follows one energy channel, to tell when its driver really updated it.
type publication struct {
	counter sensor.Counter // as of the last update

	seen       bool
	last       channel
	changedAt  time.Time
	falseStamp uint64 // one under which the value moved, so that it dates nothing
	batched    bool   // the value has been seen to stand still
}

func newPublication(c channel) *publication {
	p := &publication{counter: sensor.Counter{ID: c.name, Source: "ioreport", Rail: railOf(c), Joules: math.NaN(), At: time.Unix(0, 0)}}
	if c.group == pmpGroup {
		p.counter.Source, p.counter.Rank = "pmp", pmpRank
	}
	return p
}

// follow returns the channel as of its last real update. One that has never had a value is
// given as unknown, so that the rail's other die does not pass for the whole.
func (p *publication) follow(c channel, clock *machClock, now time.Time) sensor.Counter {
	joules, ok := c.joules()
	if !ok {
		return p.counter
	}
	first, moved, restamped := !p.seen, c.value != p.last.value, c.stamp != p.last.stamp
	p.seen, p.last = true, c
	if first || moved {
		p.changedAt = now
	}
	if moved && !restamped {
		p.falseStamp = c.stamp
	}
	continuous := c.name == gpuEnergyChannel // the graphics driver answers for the moment of asking
	p.batched = p.batched || !continuous && now.Sub(p.changedAt) >= shortestBatch

	next := p.counter
	next.Joules, next.At, next.Lag = joules, now, 0
	var updated bool
	switch at, dated := clock.instant(c.stamp, now); {
	case dated && c.stamp != p.falseStamp:
		next.At, updated = at, first || moved || restamped && canRest(next.Rail)
	case continuous:
		updated = true
	default:
		// A value first seen may be half an hour old, and the step from it a catch-up.
		updated = moved && !first
		if p.batched {
			next.Lag = energy.LongestBatch
		}
	}
	if updated && (continuous || next.At.Sub(p.counter.At) >= shortestBatch) {
		p.counter = next
	}
	return p.counter
}
