package energy

import (
	"slices"
	"strings"
	"time"
)

// A rail is one part of the machine. Its feeds measure the same energy, and the best comes first.
type rail struct {
	name  string
	feeds []*feed
}

// A feed is counters that add up to a rail.
type feed struct {
	rank     int
	source   string
	counters []*counter
}

func (r *rail) counter(u Update) *counter {
	i, found := slices.BinarySearchFunc(r.feeds, u.Rank, func(f *feed, rank int) int { return f.rank - rank })
	if !found {
		r.feeds = slices.Insert(r.feeds, i, &feed{rank: u.Rank, source: u.Source})
	}
	f := r.feeds[i]
	for _, c := range f.counters {
		if c.id == u.ID && c.source == u.Source {
			return c
		}
	}
	if !strings.Contains(f.source, u.Source) {
		f.source += "+" + u.Source
	}
	c := &counter{id: u.ID, source: u.Source}
	f.counters = append(f.counters, c)
	return c
}

// lead returns the best feed that works, or nil if the rail is frozen.
func (r *rail) lead() *feed {
	for _, f := range r.feeds {
		if !f.frozen() {
			return f
		}
	}
	return nil
}

// span takes the whole figure from one feed: the best that has one.
func (r *rail) span(from, to Mark) (Use, bool) {
	for _, f := range r.feeds {
		if use, ok := f.span(from, to); ok {
			use.Rail = r.name
			return use, true
		}
	}
	return Use{}, false
}

// present returns the state by the best feed that advances.
func (r *rail) present(while time.Duration) (Rail, bool) {
	for _, f := range r.feeds {
		if state, advances := f.present(while); advances {
			state.Name = r.name
			return state, true
		}
	}
	return Rail{}, false
}

func (f *feed) frozen() bool {
	return slices.ContainsFunc(f.counters, func(c *counter) bool { return c.frozen })
}

// reached says whether all of the counters have reported up to at.
func (f *feed) reached(at time.Duration) bool {
	return !slices.ContainsFunc(f.counters, func(c *counter) bool { return c.newest().At < at })
}

func (f *feed) span(from, to Mark) (Use, bool) {
	use := Use{Source: f.source, HasIdle: true}
	for _, c := range f.counters {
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

func (f *feed) present(while time.Duration) (state Rail, advances bool) {
	state.Source, advances = f.source, !f.frozen()
	hasIdle, idleWatts := true, 0.0
	for _, c := range f.counters {
		watts, ok := c.recentWatts(while)
		state.Watts += watts
		state.Joules += c.newest().joules
		idleWatts += c.idleWatts
		advances, hasIdle = advances && ok, hasIdle && len(c.quiet) > 0
	}
	if hasIdle {
		state.IdleWatts = &idleWatts
	}
	return state, advances
}
