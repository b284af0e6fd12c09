package record

import (
	"maps"
	"slices"
	"strings"
)

// Rails names the power rails that an energy figure covers, such as "gpu" or "gpu+cpu+dram". One set has one
// spelling. Figures over different rails neither compare nor add up.
type Rails string

// EnergyRails returns the rails that the request's joules cover, or "" if it has none.
func (m *Machine) EnergyRails() Rails {
	if m.EnergyJoules == nil {
		return ""
	}
	return RailsOf(m.WattsByRail)
}

// RailsOf returns the set of rails in a reading.
func RailsOf(wattsByRail map[string]float64) Rails {
	return Rails(strings.Join(RailNames(wattsByRail), "+"))
}

// RailNames returns the rails of a reading: the GPU, then the others by name.
func RailNames(wattsByRail map[string]float64) []string {
	const gpu = "gpu"
	names := slices.AppendSeq(make([]string, 0, len(wattsByRail)), maps.Keys(wattsByRail))
	slices.Sort(names)
	if at := slices.Index(names, gpu); at > 0 {
		names = slices.Insert(slices.Delete(names, at, at+1), 0, gpu)
	}
	return names
}
