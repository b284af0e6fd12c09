package probetest

import (
	"slices"
	"testing"

	"asiai-proxy/probes/sensor"
)

// Named returns the probe of a name, which must be in the list.
func Named(list []sensor.Probe, name string) sensor.Probe {
	return list[slices.IndexFunc(list, func(p sensor.Probe) bool { return p.Name == name })]
}

// OpenSensor opens a probe without a Sampler, and closes it when the test ends.
func OpenSensor(tb testing.TB, probe sensor.Probe) sensor.Sensor {
	tb.Helper()
	s, err := probe.Open()
	check(tb, err)
	tb.Cleanup(s.Close)
	return s
}

// Read takes a reading that must succeed.
func Read(tb testing.TB, s sensor.Sensor) sensor.Reading {
	tb.Helper()
	reading, err := s.Read()
	check(tb, err)
	return reading
}
