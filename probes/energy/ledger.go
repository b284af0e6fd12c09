package energy

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// An Update is one counter as a sensor gave it; see sensor.Counter.
type Update struct {
	ID, Source, Rail string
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

type rail struct {
	name, source string
	counters     []*counter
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
		if c := l.counter(u); c.update(l.mark(u.At), u.Joules) {
			l.learnIdle(c)
		}
	}
}

func (l *Ledger) counter(u Update) *counter {
	i := slices.IndexFunc(l.rails, func(r *rail) bool { return r.name == u.Rail })
	if i < 0 {
		i, l.rails = len(l.rails), append(l.rails, &rail{name: u.Rail, source: u.Source})
	}
	r := l.rails[i]
	for _, c := range r.counters {
		if c.id == u.ID && c.source == u.Source {
			return c
		}
	}
	if !strings.Contains(r.source, u.Source) {
		r.source += "+" + u.Source
	}
	c := &counter{id: u.ID, source: u.Source, lag: u.Lag}
	r.counters = append(r.counters, c)
	return c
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

// updated returns the instant up to which all of the rail's counters have reported.
func (r *rail) updated() time.Duration {
	at := r.counters[0].newest().At
	for _, c := range r.counters[1:] {
		at = min(at, c.newest().At)
	}
	return at
}

func (l *Ledger) frozen(r *rail) bool { return l.now-r.updated() > frozenAfter }

// Reached says whether every working rail has reported up to at.
func (l *Ledger) Reached(at time.Duration) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.now >= at && !slices.ContainsFunc(l.rails, func(r *rail) bool { return r.updated() < at && !l.frozen(r) })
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
		} else if !l.frozen(r) {
			complete = false
		}
	}
	return uses, complete && len(uses) > before
}

func (r *rail) span(from, to Mark) (Use, bool) {
	use := Use{Rail: r.name, Source: r.source, HasIdle: true}
	for _, c := range r.counters {
		joules, shared, ok := c.span(from, to)
		if !ok {
			return Use{}, false
		}
		use.Watts += joules / (to.At - from.At).Seconds()
		use.Joules += shared
		use.IdleJoules += c.idleWatts * (to.Share - from.Share)
		use.HasIdle = use.HasIdle && len(c.quiet) > 0
	}
	return use, true
}

// A Rail is the present state of one power rail.
type Rail struct {
	Name      string   `json:"name"`
	Source    string   `json:"source"`
	Joules    float64  `json:"joules"` // since the first reading; never falls
	Watts     float64  `json:"watts"`  // over the last four intervals, or between the last two updates
	IdleWatts *float64 `json:"idle_watts,omitempty"`
}

// Rails returns the rails that work, and the names of those that are listed but do not advance.
func (l *Ledger) Rails() (working []Rail, stuck []string) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, r := range l.rails {
		state := Rail{Name: r.name, Source: r.source}
		advances, hasIdle, idleWatts := !l.frozen(r), true, 0.0
		for _, c := range r.counters {
			watts, ok := c.recentWatts(steadyIntervals * l.interval)
			state.Watts += watts
			state.Joules += c.newest().joules
			idleWatts += c.idleWatts
			advances, hasIdle = advances && ok, hasIdle && len(c.quiet) > 0
		}
		if hasIdle {
			state.IdleWatts = &idleWatts
		}
		if advances {
			working = append(working, state)
		} else {
			stuck = append(stuck, r.name)
		}
	}
	return working, stuck
}
