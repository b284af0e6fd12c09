package sysfs

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"asiai-proxy/probes/sensor"
)

func (d dir) celsius(file string) (float64, bool) {
	millidegrees, err := d.number(file)
	celsius := float64(millidegrees) / 1e3
	return celsius, err == nil && sensor.Plausible(celsius)
}

// A trip is a temperature at which the kernel acts against heat.
type trip struct {
	celsius float64
	level   sensor.Thermal
}

// trips leaves out those that only start a fan.
func (d dir) trips() (trips []trip) {
	levels := map[string]sensor.Thermal{"passive": sensor.Fair, "hot": sensor.Serious, "critical": sensor.Critical}
	for _, file := range d.list("trip_point_*_type") {
		celsius, ok := d.celsius(strings.TrimSuffix(file.name(), "type") + "temp")
		if level := levels[d.text(file.name())]; ok && level != "" {
			trips = append(trips, trip{celsius, level})
		}
	}
	return trips
}

func (d dir) openThermalZones() (sensor.Sensor, error) {
	type zone struct {
		dir
		id    string
		trips []trip
	}
	var zones []zone
	for _, z := range d.sub("sys/class/thermal").list("thermal_zone*") {
		zones = append(zones, zone{z, z.text("type") + "-" + strings.TrimPrefix(z.name(), "thermal_"), z.trips()})
	}
	if len(zones) == 0 {
		return nil, sensor.Absent("the kernel lists no thermal zone, as is usual in a virtual machine", nothingToFix)
	}
	return sensor.Func(func() (state sensor.State, err error) {
		for _, z := range zones {
			celsius, ok := z.celsius("temp")
			if !ok {
				continue
			}
			state.Temperatures = append(state.Temperatures, sensor.Temperature{ID: z.id, Celsius: celsius})
			for _, trip := range z.trips {
				if celsius < trip.celsius {
					trip.level = sensor.Nominal
				}
				state.Condition = state.Worst(sensor.Condition{Thermal: trip.level})
			}
		}
		if len(state.Temperatures) == 0 {
			err = sensor.Absent("no thermal zone gives a plausible temperature", nothingToFix)
		}
		return state, err
	}), nil
}

// stalledPercent is the share of the last 10 s, spent waiting for memory, that counts as
// pressure: by some task for a warning, by all for critical. The kernel defines no levels.
const stalledPercent = 10

func (d dir) openPressure() (sensor.Sensor, error) {
	const file = "proc/pressure/memory"
	if _, err := d.read(file); err != nil {
		return nil, sensor.Absent(err.Error(), "Boot a kernel of version 4.20 or later with psi=1.")
	}
	return sensor.Func(func() (state sensor.State, _ error) {
		text := d.text(file)
		var some, full float64
		_, someErr := fmt.Sscanf(field(text, "some", " "), "avg10=%f", &some)
		_, fullErr := fmt.Sscanf(field(text, "full", " "), "avg10=%f", &full)
		switch {
		case someErr != nil || fullErr != nil:
			return state, fmt.Errorf("cannot understand %s: %q", d.sub(file), text)
		case full >= stalledPercent:
			state.Pressure = sensor.PressureCritical
		case some >= stalledPercent:
			state.Pressure = sensor.PressureWarn
		default:
			state.Pressure = sensor.PressureNormal
		}
		return state, nil
	}), nil
}

func (d dir) openMemory() (sensor.Sensor, error) {
	return sensor.Func(func() (state sensor.State, _ error) {
		text, err := d.read("proc/meminfo")
		if err != nil {
			return state, err
		}
		used := func(totalKey, freeKey string) (total, used *int64) {
			all, hasAll := kibibytes(text, totalKey)
			free, hasFree := kibibytes(text, freeKey)
			if !hasAll || !hasFree {
				return nil, nil
			}
			return &all, new(all - free)
		}
		_, state.SwapUsed = used("SwapTotal", "SwapFree")
		state.MemoryTotal, state.MemoryUsed = used("MemTotal", "MemAvailable")
		if state.MemoryTotal == nil {
			return state, errors.New("/proc/meminfo lacks MemTotal or MemAvailable")
		}
		return state, nil
	}), nil
}

func (d dir) openSwapTraffic() (sensor.Sensor, error) {
	read := func() (sensor.State, error) {
		text := d.text("proc/vmstat")
		pagesIn, inErr := strconv.ParseInt(field(text, "pswpin", " "), 10, 64)
		pagesOut, outErr := strconv.ParseInt(field(text, "pswpout", " "), 10, 64)
		if inErr != nil || outErr != nil {
			return sensor.State{}, sensor.Absent("/proc/vmstat does not count swapped pages", nothingToFix)
		}
		pageSize := int64(os.Getpagesize())
		return sensor.State{SwapIn: new(pagesIn * pageSize), SwapOut: new(pagesOut * pageSize)}, nil
	}
	if _, err := read(); err != nil {
		return nil, err
	}
	return sensor.Func(read), nil
}

func (d dir) openBattery() (sensor.Sensor, error) {
	var batteries []dir
	for _, supply := range d.sub("sys/class/power_supply").list("*") {
		// A mouse's battery has the scope Device.
		if supply.text("type") == "Battery" && supply.text("scope") != "Device" {
			batteries = append(batteries, supply)
		}
	}
	if len(batteries) == 0 {
		return nil, sensor.Absent("there is no battery", nothingToFix)
	}
	return sensor.Func(func() (state sensor.State, _ error) {
		state.Supply = sensor.Mains
		for _, battery := range batteries {
			status, err := battery.read("status")
			if err != nil {
				return sensor.State{}, err
			}
			if status == "Discharging" {
				state.Supply = sensor.Battery
			}
		}
		return state, nil
	}), nil
}

func (d dir) openPowerMode() (sensor.Sensor, error) {
	const file = "sys/firmware/acpi/platform_profile"
	if d.text(file) == "" {
		return nil, sensor.Absent("the firmware has no power profiles", nothingToFix)
	}
	modes := map[string]sensor.PowerMode{
		"low-power": sensor.LowPower, "cool": sensor.LowPower, "quiet": sensor.LowPower,
		"balanced": sensor.AutomaticPower, "balanced-performance": sensor.AutomaticPower,
		"performance": sensor.HighPower,
	}
	return sensor.Func(func() (state sensor.State, _ error) {
		profile, err := d.read(file)
		state.PowerMode = modes[profile]
		return state, err
	}), nil
}
