// Package probetest gives tests a machine with known readings: a scripted Fake in Go, and C
// stand-ins for Apple's and NVIDIA's libraries, which the real bindings load.
package probetest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
)

// Interval is the Config.Interval of this package's machines. It is short so that tests can be:
// a request of half a second gets all its figures, even on a busy machine.
const Interval = 20 * time.Millisecond

// A Fake is a machine whose readings a test sets. It is safe for concurrent use.
type Fake struct {
	mu                sync.Mutex
	at                time.Time
	watts, joules     map[string]float64
	condition         sensor.Condition
	others            []probes.Others // all that were ever set, the present last
	flags             []string
	clockMHz          *float64
	swapRate, swapped *[2]float64 // in and out
}

// NewFake returns a machine at ease, on mains power, that draws GPUWatts and CPUWatts.
func NewFake() *Fake {
	return &Fake{
		at:     time.Now(),
		watts:  map[string]float64{sensor.GPU: GPUWatts, sensor.CPU: CPUWatts},
		joules: map[string]float64{},
		others: []probes.Others{{}},
		condition: sensor.Condition{
			Thermal: sensor.Nominal, Pressure: sensor.PressureNormal,
			PowerMode: sensor.AutomaticPower, Supply: sensor.Mains,
		},
	}
}

// Config returns the settings of a Sampler that reads the fake. Its host and its table of
// processes remain the real machine's.
func (f *Fake) Config() probes.Config {
	return probes.Config{Interval: Interval, WatchOthers: f.watchOthers, EngineFlags: f.engineFlags, Probes: []sensor.Probe{
		{Name: "fake power", Energy: true, Open: func() (sensor.Sensor, error) { return fakePower{f}, nil }},
		{Name: "fake condition", Open: func() (sensor.Sensor, error) { return sensor.Func(f.state), nil }},
	}}
}

// NoSensors returns the settings of a machine that has none.
func NoSensors() probes.Config { return probes.Config{Probes: []sensor.Probe{}} }

// SetWatts sets the power of a rail, or of sensor.System, from now on.
func (f *Fake) SetWatts(rail string, watts float64) { f.change(func() { f.watts[rail] = watts }) }

// SetGPUClock gives the machine a GPU that is always busy, at this clock from now on.
func (f *Fake) SetGPUClock(megahertz float64) { f.change(func() { f.clockMHz = &megahertz }) }

// SetSwapping makes swap traffic known, and sets its bytes a second from now on.
func (f *Fake) SetSwapping(in, out float64) {
	f.change(func() { f.swapRate, f.swapped = &[2]float64{in, out}, cmp.Or(f.swapped, &[2]float64{}) })
}

// SetThermal sets the thermal level.
func (f *Fake) SetThermal(level sensor.Thermal) { f.change(func() { f.condition.Thermal = level }) }

// SetPressure sets the memory pressure.
func (f *Fake) SetPressure(level sensor.Pressure) { f.change(func() { f.condition.Pressure = level }) }

// SetPowerMode sets the power mode.
func (f *Fake) SetPowerMode(mode sensor.PowerMode) { f.change(func() { f.condition.PowerMode = mode }) }

// SetSupply puts the machine on battery or mains.
func (f *Fake) SetSupply(supply sensor.Supply) { f.change(func() { f.condition.Supply = supply }) }

// SetOthers sets what other programs use from now on. A watch gives the highest values that held during it.
func (f *Fake) SetOthers(o probes.Others) { f.change(func() { f.others = append(f.others, o) }) }

// SetEngineFlags makes every engine's process known, with these settings.
func (f *Fake) SetEngineFlags(flags ...string) {
	f.change(func() { f.flags = append([]string{}, flags...) })
}

func (f *Fake) engineFlags() (flags []string) {
	f.change(func() { flags = slices.Clone(f.flags) })
	return flags
}

func (f *Fake) watchOthers() func() probes.Others {
	var first int
	f.change(func() { first = len(f.others) - 1 })
	return func() (most probes.Others) {
		f.change(func() {
			highest := -1.0
			for _, o := range f.others[first:] {
				most.CPU, most.GPU = higher(most.CPU, o.CPU), higher(most.GPU, o.GPU)
				if share := lo.FromPtr(higher(o.CPU, o.GPU)); share > highest && o.Busiest != "" {
					highest, most.Busiest = share, o.Busiest
				}
			}
		})
		return most
	}
}

func higher(a, b *float64) *float64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// change brings the counters up to date, then runs apply under the lock.
func (f *Fake) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	for rail, watts := range f.watts {
		f.joules[rail] += watts * now.Sub(f.at).Seconds()
	}
	if f.swapRate != nil {
		for i, rate := range f.swapRate {
			f.swapped[i] += rate * now.Sub(f.at).Seconds()
		}
	}
	f.at = now
	apply()
}

func (f *Fake) state() (state sensor.State, _ error) {
	f.change(func() { state.Condition = f.condition })
	return state, nil
}

type fakePower struct{ *Fake }

func (f fakePower) Read() (reading sensor.Reading, _ error) {
	f.change(func() {
		for _, rail := range slices.Sorted(maps.Keys(f.joules)) {
			reading.Counters = append(reading.Counters, sensor.Counter{ID: rail, Source: "fake", Rail: rail, Joules: f.joules[rail], At: f.at})
		}
		if f.clockMHz != nil {
			reading.GPUs = []sensor.GPUState{{ID: sensor.GPU, Busy: new(1.0), ClockMHz: f.clockMHz}}
		}
		if f.swapped != nil {
			reading.SwapIn, reading.SwapOut = new(int64(f.swapped[0])), new(int64(f.swapped[1]))
		}
	})
	return reading, nil
}

func (f fakePower) Dump(w *bytes.Buffer) { f.change(func() { fmt.Fprintln(w, "joules", f.joules) }) }

func (fakePower) Close() {}
