package apple

import (
	"time"

	"asiai-proxy/probes/dylib"
)

// A machClock converts the ticks of mach_absolute_time. Without the library it converts none.
type machClock struct {
	ticks        func() uint64
	nanosPerTick float64
	anchor       time.Time
	anchorTicks  uint64
}

func openMachClock(system string) *machClock {
	c := &machClock{}
	var timebase func(*[2]uint32) int32
	var ratio [2]uint32
	err := dylib.Bind(system, dylib.Symbols{"mach_absolute_time": &c.ticks, "mach_timebase_info": &timebase})
	if err != nil || timebase(&ratio) != 0 || ratio[1] == 0 {
		return &machClock{}
	}
	c.nanosPerTick = float64(ratio[0]) / float64(ratio[1])
	return c
}

// sync returns the time. It ties the two clocks anew only if they have drifted apart, so that
// the time between two stamps stays exactly what the hardware said.
func (c *machClock) sync() time.Time {
	if c.ticks == nil {
		return time.Now()
	}
	before, ticks, now := time.Now(), c.ticks(), time.Now()
	if at := c.convert(ticks); at.Before(before.Add(-time.Millisecond)) || at.After(now.Add(time.Millisecond)) {
		c.anchor, c.anchorTicks = now, ticks
	}
	return now
}

func (c *machClock) convert(ticks uint64) time.Time {
	return c.anchor.Add(time.Duration((float64(ticks) - float64(c.anchorTicks)) * c.nanosPerTick))
}

// instant dates a stamp, unless it is unset or lies in the future.
func (c *machClock) instant(stamp uint64, now time.Time) (time.Time, bool) {
	if stamp == 0 || c.ticks == nil {
		return time.Time{}, false
	}
	at := c.convert(stamp)
	return at, at.Before(now.Add(shortestBatch))
}
