package energy

import (
	"slices"
	"sync"
	"time"
)

// An Update is one counter as a sensor gave it; see sensor.Counter.
type Update struct {
	ID, Source, Rail string
	Rank             int
	Joules           float64
	At, Lag          time.Duration
}

// A Ledger keeps the recent course of every counter. It is safe for concurrent use.
type Ledger struct {
	// Clock has a lock of its own, so that requests never wait for the ledger.
	Clock Clock

	interval time.Duration

	mu     sync.RWMutex
	now    time.Duration
	shares history[Mark]
	spare  []Mark
	rails  []*rail
}

// NewLedger returns a ledger for counters that are read every interval while requests run.
func NewLedger(interval time.Duration) *Ledger { return &Ledger{interval: interval} }

// Observe takes the counters as they were read at now.
func (l *Ledger) Observe(now time.Duration, updates []Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now = now
	l.spare = l.Clock.drain(now, l.spare)
	l.shares.add(l.spare...)
	for _, u := range updates {
		c := l.rail(u.Rail).counter(u)
		c.lag = u.Lag
		if c.update(l.mark(u.At), u.Joules) {
			l.learnIdle(c)
		}
	}
	for _, r := range l.rails {
		for _, f := range r.feeds {
			for _, c := range f.counters {
				c.checkSilence(now)
			}
		}
	}
}

func (l *Ledger) rail(name string) *rail {
	i := slices.IndexFunc(l.rails, func(r *rail) bool { return r.name == name })
	if i < 0 {
		i, l.rails = len(l.rails), append(l.rails, &rail{name: name})
	}
	return l.rails[i]
}

// Lengths of time, in intervals.
const (
	steadyIntervals   = 4 // enough for a mean that one late reading does not sway
	windDownIntervals = 8 // after a request, until clocks and fans are at rest
)

// learnIdle adds to the idle baseline each steady stretch that had no request, nor one just before it.
func (l *Ledger) learnIdle(c *counter) {
	const mostBusy = 0.01 // the reading that a request itself sets off comes a moment into it
	from, to := c.quietFrom, c.newest()
	length := to.At - from.At
	switch busy := to.Share - l.mark(from.At-windDownIntervals*l.interval).Share; {
	case busy > mostBusy*length.Seconds():
		c.quietFrom = to
	case length >= steadyIntervals*l.interval:
		c.noteQuiet(slopeOf(from, to).watts)
		c.quietFrom = to
	}
}

// MarkAt returns what the share clock showed at an instant before the last Observe.
func (l *Ledger) MarkAt(at time.Duration) Mark {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.mark(at)
}

func (l *Ledger) mark(at time.Duration) Mark {
	marks := l.shares.items
	switch i := l.shares.search(at); {
	case len(marks) == 0:
		return Mark{At: at}
	case i == 0:
		return Mark{at, marks[0].Share}
	case i == len(marks):
		return Mark{at, marks[i-1].Share}
	default:
		a, b := marks[i-1], marks[i]
		return Mark{at, a.Share + (b.Share-a.Share)*float64(at-a.At)/float64(b.At-a.At)}
	}
}

// Works says whether a rail has counters, and they are not frozen.
func (l *Ledger) Works(name string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.ContainsFunc(l.rails, func(r *rail) bool { return r.name == name && r.lead() != nil })
}

// Reached says whether every working rail has reported up to at.
func (l *Ledger) Reached(at time.Duration) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.now >= at && !slices.ContainsFunc(l.rails, func(r *rail) bool {
		lead := r.lead()
		return lead != nil && !lead.reached(at)
	})
}

// A Use is what one rail gave over a span.
type Use struct {
	Rail, Source string
	Watts        float64 // the mean of the whole rail
	Joules       float64 // one request's share
	// IdleJoules is the same share of the idle baseline, if HasIdle.
	IdleJoules float64
	HasIdle    bool
}

// Span appends to uses each rail that has a figure for a request open between two marks.
// It also says whether those are all the working rails, without which a sum would mislead.
func (l *Ledger) Span(uses []Use, from, to Mark) (_ []Use, complete bool) {
	if to.At-from.At < l.interval {
		return uses, false
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	complete = true
	before := len(uses)
	for _, r := range l.rails {
		if use, ok := r.span(from, to); ok {
			uses = append(uses, use)
		} else if r.lead() != nil {
			complete = false
		}
	}
	return uses, complete && len(uses) > before
}

// A Rail is the present state of one power rail.
type Rail struct {
	Name      string   `json:"name"`
	Source    string   `json:"source"`
	Joules    float64  `json:"joules"` // since the source's first reading; never falls
	Watts     float64  `json:"watts"`  // over the last four intervals, or between the last two updates
	IdleWatts *float64 `json:"idle_watts,omitempty"`
}

// Rails returns the rails that work, and the names of those that are listed but do not advance.
func (l *Ledger) Rails() (working []Rail, stuck []string) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, r := range l.rails {
		if state, advances := r.present(steadyIntervals * l.interval); advances {
			working = append(working, state)
		} else {
			stuck = append(stuck, r.name)
		}
	}
	return working, stuck
}
