package apple

import (
	"encoding/binary"
	"fmt"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/sensor"
)

// sysctl is sysctlbyname.
type sysctl func(name string, value *byte, size *uint64, _ uintptr, _ uint64) int32

func openSysctl(system string) (s sysctl, err error) {
	err = dylib.Bind(system, dylib.Symbols{"sysctlbyname": &s})
	return s, err
}

// bytes returns the value, followed by zeros.
func (s sysctl) bytes(name string) ([]byte, error) {
	value := make([]byte, 128)
	if s(name, &value[0], new(uint64(len(value))), 0, 0) != 0 {
		return make([]byte, len(value)), fmt.Errorf("cannot read sysctl %s", name)
	}
	return value, nil
}

// number reads an integer of either width at an offset.
func (s sysctl) number(name string, offset int) (int64, error) {
	value, err := s.bytes(name)
	return int64(binary.LittleEndian.Uint64(value[offset:])), err //nolint:gosec // sizes and levels are far below 2^63
}

// Host identifies the Mac. What cannot be read stays empty.
func Host(paths Paths) (host sensor.Host) {
	s, err := openSysctl(paths.withDefaults().System)
	if err != nil {
		return host
	}
	chip, _ := s.bytes("machdep.cpu.brand_string")
	host.Chip = dylib.Text(chip)
	if version, err := s.bytes("kern.osproductversion"); err == nil {
		host.OSVersion = "macOS " + dylib.Text(version)
	}
	host.MemoryBytes, _ = s.number("hw.memsize", 0)
	return host
}

func (p Paths) openPressure() (sensor.Sensor, error) {
	s, err := openSysctl(p.System)
	if err != nil {
		return nil, err
	}
	levels := map[int64]sensor.Pressure{1: sensor.PressureNormal, 2: sensor.PressureWarn, 4: sensor.PressureCritical}
	return sensor.Func(func() (state sensor.State, err error) {
		level, err := s.number("kern.memorystatus_vm_pressure_level", 0)
		state.Pressure = levels[level]
		if state.Pressure == "" && err == nil {
			err = fmt.Errorf("unknown memory pressure level %d", level)
		}
		return state, err
	}), nil
}

// thermalKey must be exact: notify accepts any name, and an unknown one reads as nominal.
const thermalKey = "com.apple.system.thermalpressurelevel"

func (p Paths) openThermal() (sensor.Sensor, error) {
	var (
		register func(name string, token *int32) uint32
		getState func(token int32, state *uint64) uint32
		cancel   func(token int32) uint32
		token    int32
	)
	err := dylib.Bind(p.System, dylib.Symbols{"notify_register_check": &register, "notify_get_state": &getState, "notify_cancel": &cancel})
	if err != nil {
		return nil, err
	}
	if code := register(thermalKey, &token); code != 0 {
		return nil, fmt.Errorf("notify_register_check failed with code %d", code)
	}
	// Apple's nominal, moderate, heavy, trapping and sleeping.
	levels := []sensor.Thermal{sensor.Nominal, sensor.Fair, sensor.Serious, sensor.Critical, sensor.Critical}
	read := func() (state sensor.State, err error) {
		var level uint64
		if code := getState(token, &level); code != 0 || level >= uint64(len(levels)) {
			return state, fmt.Errorf("notify_get_state gave code %d and level %d", code, level)
		}
		state.Thermal = levels[level]
		return state, nil
	}
	return sensor.Holding{Func: read, Release: func() { cancel(token) }}, nil
}
