package energy

import (
	"math"
	"slices"
	"time"
)

const (
	// LongestBatch is the longest that working hardware is known to hold back an update:
	// an M5 Max publishes all but its GPU rail up to 2.23 s apart.
	LongestBatch = 2500 * time.Millisecond
	// frozenAfter is the silence after which a counter no longer counts as working.
	frozenAfter = 10 * time.Second
	// maxWatts is more than any one chip draws. A steeper rise is a fault of the counter.
	maxWatts = 5000
	// idleSpans is how many quiet stretches the idle baseline is the median of.
	idleSpans = 9
	// mostSmear is the share of a span that may lie on the wrong side of its edges.
	mostSmear = 0.25
	// mostTail is the share of a span that may be filled in after the last update.
	mostTail = 0.5
)

// A point is one update of a counter.
type point struct {
	Mark
	joules float64 // all that the counter saw
	shared float64 // what a request open all along would have been given
}

// A slope is the power between two points, by the real clock and by the share clock.
// The two differ only where history has been thinned.
type slope struct{ watts, sharedWatts float64 }

func slopeOf(a, b point) slope {
	s := slope{watts: (b.joules - a.joules) / (b.At - a.At).Seconds()}
	if b.Share > a.Share {
		s.sharedWatts = (b.shared - a.shared) / (b.Share - a.Share)
	}
	return s
}

type counter struct {
	id, source string
	lag        time.Duration
	raw        float64 // as the hardware last gave it
	points     history[point]

	frozen   bool // it fell silent, and has not moved twice since: one move may be a catch-up and no more
	unbroken bool // raw is a base from which the next value can be counted

	quietFrom point
	quiet     []float64 // watts of the latest quiet stretches
	idleWatts float64   // their median
}

func (c *counter) newest() point { return c.points.items[len(c.points.items)-1] }

// update adds a point, if the counter has moved on in time.
func (c *counter) update(m Mark, raw float64) bool {
	p, unknown := point{Mark: m}, math.IsNaN(raw)
	if unknown {
		c.frozen, c.unbroken = true, false
	}
	if len(c.points.items) > 0 {
		last := c.newest()
		if m.At <= last.At || unknown {
			return false
		}
		p.joules, p.shared = last.joules, last.shared
		if watts := (raw - c.raw) / (m.At - last.At).Seconds(); c.unbroken && watts >= 0 && watts <= maxWatts {
			p.joules += raw - c.raw
			p.shared += watts * (m.Share - last.Share)
			c.frozen = false
		} else {
			// When it was used, across a reset or a freeze, is unknown, so no span may reach back over it.
			c.points = history[point]{}
		}
	}
	if len(c.points.items) == 0 {
		c.quietFrom = p
	}
	c.raw, c.unbroken = raw, !unknown
	c.points.add(p)
	return true
}

func (c *counter) checkSilence(now time.Duration) {
	if now-c.newest().At > frozenAfter {
		c.frozen, c.unbroken = true, false
	}
}

func (c *counter) noteQuiet(watts float64) {
	c.quiet = append(c.quiet[max(len(c.quiet)-idleSpans+1, 0):], watts)
	c.idleWatts = slices.Sorted(slices.Values(c.quiet))[(len(c.quiet)-1)/2]
}

// span returns the energy between two marks: all of it, and one request's share.
//
// Power is taken as constant between two updates, which smears the span's edges. There is a
// figure only if the span holds one whole interval between updates and the smear is at most
// mostSmear. An edge that no update has reached is filled at the mean of the rest.
func (c *counter) span(from, to Mark) (joules, shared float64, ok bool) {
	points := c.points.items
	i, j := c.points.search(from.At), c.points.search(to.At+1)-1
	if j <= i {
		return 0, 0, false
	}
	first, last := points[i], points[j]
	length, headGap, tailGap := to.At-from.At, first.At-from.At, to.At-last.At
	head := slopeOf(first, last)
	tail, smeared := head, c.lag

	switch {
	case i > 0:
		head = slopeOf(points[i-1], first)
		smeared += smear(headGap, first.At-points[i-1].At)
	case headGap > LongestBatch:
		return 0, 0, false
	default:
		smeared += headGap
	}
	switch {
	case j+1 < len(points):
		tail = slopeOf(last, points[j+1])
		smeared += smear(tailGap, points[j+1].At-last.At)
	case tailGap > LongestBatch || float64(tailGap) > mostTail*float64(length):
		return 0, 0, false
	}
	joules = head.watts*headGap.Seconds() + last.joules - first.joules + tail.watts*tailGap.Seconds()
	shared = head.sharedWatts*(first.Share-from.Share) + last.shared - first.shared + tail.sharedWatts*(to.Share-last.Share)
	return joules, shared, float64(smeared) <= mostSmear*float64(length)
}

// smear returns for how long a step in power at a span's edge is counted on the wrong side,
// when part of an interval between updates lies inside the span.
func smear(part, interval time.Duration) time.Duration {
	return time.Duration(float64(part) * (1 - float64(part)/float64(interval)))
}

// recentWatts returns the mean over the updates of the last while, and at least the last two.
func (c *counter) recentWatts(while time.Duration) (float64, bool) {
	points := c.points.items
	if len(points) < 2 {
		return 0, false
	}
	from := min(c.points.search(c.newest().At-while), len(points)-2)
	return slopeOf(points[from], c.newest()).watts, true
}
