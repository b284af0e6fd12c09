package apple

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/energy"
	"asiai-proxy/probes/sensor"
)

// shortestBatch is the least time between two updates that count. A batch is at times followed
// by a small one 9 to 29 ms later, which alone would read as a spike.
const shortestBatch = 50 * time.Millisecond

// energySensor turns IOReport's channels into counters, and the GPU's states into a busy share and a clock.
type energySensor struct {
	report *ioReport
	clock  *machClock
	wanted map[string]bool // by channel name, to spare the pattern

	counters map[string]published
	gpu      gpuStates
}

type published struct {
	sensor.Counter
	stamp uint64
}

func (p Paths) openEnergy() (sensor.Sensor, error) {
	report, err := openIOReport(p)
	if err != nil {
		return nil, err
	}
	return &energySensor{
		report: report, clock: openMachClock(p.System), gpu: gpuStates{megahertz: gpuClocks(p)},
		wanted: map[string]bool{gpuStatesChannel: true}, counters: map[string]published{},
	}, nil
}

func (s *energySensor) Close() { s.report.close() }

func (s *energySensor) wants(name string) bool {
	wanted, known := s.wanted[name]
	if !known {
		wanted = railOf(name) != ""
		s.wanted[name] = wanted
	}
	return wanted
}

func (s *energySensor) Read() (sensor.Reading, error) {
	channels, err := s.report.sample(s.wants)
	if err != nil {
		return sensor.Reading{}, err
	}
	now := s.clock.sync()
	var reading sensor.Reading
	for _, c := range totalsOf(channels) {
		reading.Counters = append(reading.Counters, s.counter(c, now))
	}
	for _, c := range channels {
		if c.name == gpuStatesChannel {
			reading.GPUs = []sensor.GPUState{s.gpu.read(c)}
		}
	}
	if len(reading.Counters) == 0 {
		return reading, sensor.Absent("IOReport lists no energy channel that is known", onlyRealMacs)
	}
	return reading, nil
}

// counter returns the channel as of its last real update. One that has never had a value is
// dated long ago, so that it counts as frozen and the rail's other die does not pass for the whole.
func (s *energySensor) counter(c channel, now time.Time) sensor.Counter {
	last, seen := s.counters[c.name]
	next := published{sensor.Counter{ID: c.name, Source: "ioreport", Rail: railOf(c.name), At: now}, c.stamp}
	joules, ok := c.joules()
	if !ok {
		if seen {
			return last.Counter
		}
		next.At, next.Joules = time.Unix(0, 0), math.MaxFloat64 // its first value will read as a reset
		return next.Counter
	}
	next.Joules = joules

	batched := c.name != gpuEnergyChannel
	moved := joules != last.Joules
	if at, dated := s.clock.instant(c.stamp, now); dated {
		next.At = at
		moved = moved || c.stamp != last.stamp && canRest(next.Rail)
	} else if batched {
		next.Lag = energy.LongestBatch
	} else {
		moved = true
	}
	if seen && (!moved || batched && next.At.Sub(last.At) < shortestBatch) {
		return last.Counter
	}
	s.counters[c.name] = next
	return next.Counter
}

func (s *energySensor) Dump(w *bytes.Buffer) {
	channels, err := s.report.sample(func(string) bool { return true })
	if err != nil {
		return
	}
	now := s.clock.sync()
	rails := map[[2]string]string{}
	for _, c := range totalsOf(channels) {
		rails[[2]string{c.group, c.name}] = railOf(c.name)
	}
	fmt.Fprintln(w, "GPU clocks in MHz:", s.gpu.megahertz)
	fmt.Fprintln(w, "group\tchannel\tunit\tvalue\tage\trail")
	for _, c := range channels {
		var value, age any = c.value, "unknown"
		if c.states != nil {
			value = c.states
		}
		if at, dated := s.clock.instant(c.stamp, now); dated {
			age = now.Sub(at).Round(time.Millisecond)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%v\t%v\t%s\n", c.group, c.name, c.unit, value, age, rails[[2]string{c.group, c.name}])
	}
}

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
