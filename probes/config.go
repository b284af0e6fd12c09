package probes

import (
	"cmp"
	"os"
	"runtime"
	"time"

	"asiai-proxy/probes/apple"
	"asiai-proxy/probes/nvml"
	"asiai-proxy/probes/sensor"
	"asiai-proxy/probes/sysfs"
)

// Config says where the sensors are. The zero value means this machine's own.
type Config struct {
	// Platform is "darwin" or "linux". Either's sensors can be read on both, given stand-ins.
	Platform string
	Apple    apple.Paths
	NVML     string // the library
	Root     string // the directory that holds sys, proc and etc
	// Probes, unless nil, replaces the platform's sensors.
	Probes []sensor.Probe
	// With Probes, these answer in place of the machine. Without one, the answer is unknown.
	WatchOthers func() (stop func() Others)
	EngineFlags func() []string
	Pace        func() float64

	// Interval is the time between two readings of energy while requests run, 250 ms by default.
	// The other cadences are multiples of it.
	Interval time.Duration
	// Patience is how long after its end a window waits for its readings, 500 ms by default.
	// With FullPatience no figure is extrapolated.
	Patience time.Duration
}

// FullPatience outlasts the slowest working counter.
const FullPatience = 3 * time.Second

// Cadences, in Intervals. At rest, an IOReport sample of 10 ms every 30 s costs 0.03% of a core.
const (
	stateCadence      = 4
	energyRestCadence = 120
	stateRestCadence  = 240
	// lingerIntervals keeps readings frequent after the last request, until batches are in and
	// the machine has wound down. The first stretch at rest then measures the idle baseline.
	lingerIntervals = 12
)

func (c Config) withDefaults() Config {
	c.Platform = cmp.Or(c.Platform, runtime.GOOS)
	c.NVML = cmp.Or(c.NVML, nvml.Library)
	c.Root = cmp.Or(c.Root, "/")
	c.Interval = cmp.Or(c.Interval, 250*time.Millisecond)
	c.Patience = cmp.Or(c.Patience, 500*time.Millisecond)
	return c
}

func (c Config) isMac() bool { return c.Platform == "darwin" }

func (c Config) probes() []sensor.Probe {
	switch {
	case c.Probes != nil:
		return c.Probes
	case c.isMac():
		return apple.Probes(c.Apple)
	}
	return append(nvml.Probes(c.NVML), sysfs.Probes(c.Root)...)
}

func (c Config) host() (host Host) {
	if c.isMac() {
		host = apple.Host(c.Apple)
	} else {
		host = sysfs.Host(c.Root)
	}
	host.Name, _ = os.Hostname() // unknown is empty
	host.Arch = runtime.GOARCH
	return host
}
