// Package energy divides what energy counters saw among the requests that ran meanwhile.
// It is arithmetic only: instants are offsets from any one start, and nothing here reads a sensor.
//
// The method rests on a share clock, which runs at 1/n of real time while n requests are open
// and stands still while none is. A request's energy is power integrated over that clock. So
// opening and closing cost the same however many are open, and nothing is kept per request.
package energy

import (
	"sync"
	"time"
)

// A Mark is an instant on both clocks.
type Mark struct {
	At    time.Duration
	Share float64 // seconds
}

// maxUnread bounds the marks kept between two readings. Beyond it, the rest of that stretch is
// taken to have had one constant number of requests.
const maxUnread = 4096

// A Clock is the share clock. It never runs backwards: an instant earlier than one that it
// has already seen counts as that one. The zero value is ready, and safe for concurrent use.
type Clock struct {
	mu        sync.Mutex
	open      int
	last      Mark
	idleSince time.Duration
	unread    []Mark
}

// Begin opens a request. It also returns for how long none had been open.
func (c *Clock) Begin(at time.Duration) (m Mark, idle time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(at)
	if c.open == 0 {
		idle = c.last.At - c.idleSince
	}
	c.open++
	return c.last, idle
}

// End closes a request, and says whether it was the only one open.
func (c *Clock) End(at time.Duration) (m Mark, only bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(at)
	c.open--
	c.idleSince = c.last.At
	return c.last, c.open == 0
}

// Idle returns for how long no request has been open.
func (c *Clock) Idle(now time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open > 0 {
		return 0
	}
	return now - c.idleSince
}

// drain returns the marks up to now, and takes spare to collect the next ones in.
func (c *Clock) drain(now time.Duration, spare []Mark) []Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(now)
	marks := c.unread
	c.unread = spare[:0]
	return marks
}

func (c *Clock) advance(at time.Duration) {
	if at > c.last.At {
		if c.open > 0 {
			c.last.Share += (at - c.last.At).Seconds() / float64(c.open)
		}
		c.last.At = at
	}
	if len(c.unread) == maxUnread {
		c.unread = c.unread[:maxUnread-1]
	}
	c.unread = append(c.unread, c.last)
}
