package sensor

import (
	"cmp"
	"slices"
)

// State is everything about the machine but its energy. Unknown is nil or empty.
type State struct {
	Condition
	GPUs            []GPUState    `json:"gpus,omitempty"`
	Temperatures    []Temperature `json:"temperatures,omitempty"`
	ThrottleReasons []string      `json:"throttle_reasons,omitempty"`
	MemoryTotal     *int64        `json:"memory_total_bytes,omitempty"`
	MemoryUsed      *int64        `json:"memory_used_bytes,omitempty"`
	SwapUsed        *int64        `json:"swap_used_bytes,omitempty"`
	SwapIn          *int64        `json:"swap_in_total_bytes,omitempty"` // since boot
	SwapOut         *int64        `json:"swap_out_total_bytes,omitempty"`
}

// Add folds in what another sensor saw.
func (s *State) Add(o State) {
	s.Condition = s.Worst(o.Condition)
	s.GPUs = append(s.GPUs, o.GPUs...)
	s.Temperatures = append(s.Temperatures, o.Temperatures...)
	s.ThrottleReasons = append(s.ThrottleReasons, o.ThrottleReasons...)
	s.MemoryTotal = cmp.Or(s.MemoryTotal, o.MemoryTotal)
	s.MemoryUsed = cmp.Or(s.MemoryUsed, o.MemoryUsed)
	s.SwapUsed = cmp.Or(s.SwapUsed, o.SwapUsed)
	s.SwapIn = cmp.Or(s.SwapIn, o.SwapIn)
	s.SwapOut = cmp.Or(s.SwapOut, o.SwapOut)
}

// GPUState describes one GPU. One that shares the machine's memory has no figures of its own for it.
type GPUState struct {
	ID          string   `json:"id"`
	Name        string   `json:"name,omitempty"`
	Busy        *float64 `json:"busy,omitempty"`      // 0 to 1
	ClockMHz    *float64 `json:"clock_mhz,omitempty"` // on Apple Silicon, the mean while busy
	MemoryUsed  *int64   `json:"memory_used_bytes,omitempty"`
	MemoryTotal *int64   `json:"memory_total_bytes,omitempty"`
}

// A Temperature is one thermometer's reading.
type Temperature struct {
	ID      string  `json:"id"`
	Celsius float64 `json:"celsius"`
}

// Plausible tells a chip's temperature from what an unpowered or unwired thermometer gives.
func Plausible(celsius float64) bool { return celsius > 10 && celsius < 150 }

// Condition is the part of the State that can slow a request down.
type Condition struct {
	Thermal   Thermal   `json:"thermal_level,omitempty"`
	Pressure  Pressure  `json:"memory_pressure,omitempty"`
	PowerMode PowerMode `json:"power_mode,omitempty"`
	Supply    Supply    `json:"power_supply,omitempty"`
}

// Worst returns the worse of each field; anything known is worse than unknown.
func (c Condition) Worst(o Condition) Condition {
	return Condition{
		Thermal:   later(c.Thermal, o.Thermal, Nominal, Fair, Serious, Critical),
		Pressure:  later(c.Pressure, o.Pressure, PressureNormal, PressureWarn, PressureCritical),
		PowerMode: later(c.PowerMode, o.PowerMode, HighPower, AutomaticPower, LowPower),
		Supply:    later(c.Supply, o.Supply, Mains, Battery),
	}
}

func later[T comparable](a, b T, order ...T) T {
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

// Thermal is how hard the machine holds itself back because of heat.
type Thermal string

// The thermal levels.
const (
	Nominal  Thermal = "nominal"
	Fair     Thermal = "fair"
	Serious  Thermal = "serious"
	Critical Thermal = "critical"
)

// SpeedLimit returns the percentage that the methodology assigns to the level. It is derived,
// not measured: Apple Silicon reports no such figure.
func (t Thermal) SpeedLimit() *int {
	switch t {
	case Nominal:
		return new(100)
	case Fair:
		return new(80)
	case Serious:
		return new(50)
	case Critical:
		return new(25)
	}
	return nil
}

// Pressure is how short of memory the machine is.
type Pressure string

// The levels of memory pressure.
const (
	PressureNormal   Pressure = "normal"
	PressureWarn     Pressure = "warn"
	PressureCritical Pressure = "critical"
)

// PowerMode is the user's choice between speed and energy.
type PowerMode string

// The power modes.
const (
	AutomaticPower PowerMode = "automatic"
	LowPower       PowerMode = "low"
	HighPower      PowerMode = "high"
)

// Supply is where the machine's power comes from.
type Supply string

// The supplies.
const (
	Mains   Supply = "mains"
	Battery Supply = "battery"
)

// Host identifies the machine.
type Host struct {
	Name        string `json:"name,omitempty"`
	Chip        string `json:"chip,omitempty"`
	OSVersion   string `json:"os_version,omitempty"`
	Arch        string `json:"arch"`
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
}
