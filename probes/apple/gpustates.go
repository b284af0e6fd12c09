package apple

import (
	"encoding/binary"
	"slices"

	"asiai-proxy/probes/sensor"
)

const gpuStatesChannel = "GPUPH"

// gpuStates turns the GPU's time in each performance state into a busy share and a mean clock.
type gpuStates struct {
	megahertz []float64 // of the working states, in order
	last      channel
	state     sensor.GPUState
}

// gpuClocks reads the power manager's table, which is pairs of hertz and voltage. The first pair is for the GPU at rest.
func gpuClocks(p Paths) (megahertz []float64) {
	const pairSize = 8
	r, err := openRegistry(p)
	if err != nil {
		return nil
	}
	r.services("AppleARMIODevice", func(entry uint32) {
		if r.name(entry) != "pmgr" {
			return
		}
		property := r.property(entry, "voltage-states9")
		defer r.cf.release(property)
		table := r.cf.bytes(property)
		for end := 2 * pairSize; end <= len(table); end += pairSize {
			megahertz = append(megahertz, float64(binary.LittleEndian.Uint32(table[end-pairSize:]))/1e6)
		}
	})
	return megahertz
}

// read returns the means since the last reading, unless that was only a moment ago.
func (g *gpuStates) read(c channel) sensor.GPUState {
	const leastTicks = 24e6 / 20 // 50 ms of the 24 MHz clock
	spent, all, ok := c.since(g.last)
	if ok && all < leastTicks {
		return g.state
	}
	g.last, g.state = c, sensor.GPUState{ID: sensor.GPU}
	if !ok {
		return g.state
	}
	working := slices.DeleteFunc(spent, func(r residency) bool { return r.state == "OFF" || r.state == "IDLE" || r.state == "DOWN" })
	var busy, cycles float64
	clocked := true
	for i, r := range working {
		busy += float64(r.ticks)
		// There can be more states than clocks, and Apple has changed the unit of other such tables.
		if i < len(g.megahertz) && g.megahertz[i] >= 100 {
			cycles += float64(r.ticks) * g.megahertz[i]
		} else if r.ticks > 0 {
			clocked = false
		}
	}
	g.state.Busy = new(busy / float64(all))
	if clocked && busy > 0 {
		g.state.ClockMHz = new(cycles / busy)
	}
	return g.state
}
