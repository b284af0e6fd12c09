// Package apple reads a Mac's sensors through purego. Only the listing of processes is built
// for macOS alone, so the rest runs anywhere against stand-ins for Apple's libraries.
package apple

import (
	"cmp"
	"time"

	"asiai-proxy/probes/sensor"
)

// Paths locates Apple's libraries and tools. An empty field means the system's own.
type Paths struct {
	IOReport, CoreFoundation, IOKit, System, PMSet string
}

// The libraries live in the dyld cache: they load, though no such files exist.
func (p Paths) withDefaults() Paths {
	return Paths{
		IOReport:       cmp.Or(p.IOReport, "/usr/lib/libIOReport.dylib"),
		CoreFoundation: cmp.Or(p.CoreFoundation, "/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation"),
		IOKit:          cmp.Or(p.IOKit, "/System/Library/Frameworks/IOKit.framework/IOKit"),
		System:         cmp.Or(p.System, "/usr/lib/libSystem.B.dylib"),
		PMSet:          cmp.Or(p.PMSet, "/usr/bin/pmset"),
	}
}

// Probes returns a Mac's sensors. Each binds its own symbols, so a missing one costs it alone.
func Probes(paths Paths) []sensor.Probe {
	paths = paths.withDefaults()
	return []sensor.Probe{
		{Name: "power (IOReport)", Native: true, Energy: true, Open: paths.openEnergy},
		{Name: "CPU power estimate (PMP)", Native: true, Energy: true, Standby: sensor.CPU, Open: paths.openCPUHistograms},
		{Name: "memory power estimate (SMC)", Native: true, Energy: true, Standby: sensor.DRAM, Open: paths.openDRAMPower},
		{Name: "system power (SMC)", Native: true, Energy: true, Open: paths.openSystemPower},
		{Name: "thermal level", Native: true, Open: paths.openThermal},
		{Name: "memory pressure", Native: true, Open: paths.openPressure},
		{Name: "memory and swap", Native: true, Open: paths.openMemory},
		{Name: "swap traffic", Native: true, Often: true, Open: paths.openSwapTraffic},
		{Name: "battery", Native: true, Open: paths.openBattery},
		{Name: "power mode (pmset)", Every: 30 * time.Second, Open: paths.openPowerMode},
		{Name: "die temperature (SMC)", Native: true, Every: 5 * time.Second, Open: paths.openThermometers},
	}
}

const (
	onlyRealMacs = "None: only Apple Silicon has this sensor, and a virtual machine does not see it."
	nothingToFix = "None is needed."
)
