package sysfs

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"asiai-proxy/probes/sensor"
)

// maxZoneWatts tells a counter that wrapped from one that a suspend has reset.
const maxZoneWatts = 1000

type raplZone struct {
	dir
	rail        string
	microjoules int64 // as last read
	counter     sensor.Counter
}

type rapl []*raplZone

// openRAPL takes each package and its memory. The core and uncore zones are parts of their
// package, psys contains it, and intel-rapl-mmio repeats it.
func (d dir) openRAPL() (sensor.Sensor, error) {
	if slices.ContainsFunc(d.amdCards(), func(c *amdCard) bool { return c.rail == sensor.SoC && c.powerFile != "" }) {
		return nil, sensor.Absent("not used, since the AMD APU's own sensor includes the CPU", nothingToFix)
	}
	var zones rapl
	for _, zone := range d.sub("sys/class/powercap").list("intel-rapl:*") {
		switch name := zone.text("name"); {
		case strings.HasPrefix(name, "package"):
			zones = append(zones, &raplZone{dir: zone, rail: sensor.CPU})
		case name == "dram":
			zones = append(zones, &raplZone{dir: zone, rail: sensor.DRAM})
		}
	}
	if len(zones) == 0 {
		return nil, sensor.Absent("the kernel lists no RAPL zone",
			"On an x86 machine that is not virtual, run: sudo modprobe intel_rapl_msr")
	}
	if _, err := zones[0].number("energy_uj"); errors.Is(err, fs.ErrPermission) {
		return nil, &sensor.Problem{
			Err: err, Absent: true,
			Fix: "The kernel keeps it for root, as power readings can leak secrets to other users. " +
				"To allow it until reboot: sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj",
		}
	}
	return zones, nil
}

func (zones rapl) Read() (reading sensor.Reading, err error) {
	for _, zone := range zones {
		microjoules, readErr := zone.number("energy_uj")
		if readErr != nil {
			err = readErr
			continue
		}
		reading.Counters = append(reading.Counters, zone.advance(microjoules, time.Now()))
	}
	return reading, err
}

// advance unwraps the counter. Where it was reset instead, the total falls to say so.
func (z *raplZone) advance(microjoules int64, now time.Time) sensor.Counter {
	joules := float64(microjoules) / 1e6
	if !z.counter.At.IsZero() {
		used := float64(microjoules-z.microjoules) / 1e6
		wrapped := used < 0
		if wrapped {
			limit, _ := z.number("max_energy_range_uj") // without it, the fall counts as a reset
			used += float64(limit) / 1e6
		}
		if !wrapped || used >= 0 && used <= maxZoneWatts*now.Sub(z.counter.At).Seconds() {
			joules = z.counter.Joules + used
		}
	}
	z.microjoules = microjoules
	z.counter = sensor.Counter{ID: z.name(), Source: "rapl", Rail: z.rail, Joules: joules, At: now}
	return z.counter
}

func (zones rapl) Dump(w *bytes.Buffer) {
	for _, zone := range zones {
		zone.dump(w, "name", "energy_uj", "max_energy_range_uj")
	}
}

func (rapl) Close() {}
