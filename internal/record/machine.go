package record

// Machine holds the state of this machine during a request. An engine on another host has none.
type Machine struct {
	PowerWatts        *float64           `json:"power_watts,omitempty"` // the mean of the whole GPU rail, however many requests ran
	PowerSource       string             `json:"power_source,omitempty"`
	WattsByRail       map[string]float64 `json:"watts_by_rail,omitempty"`
	EnergyJoules      *float64           `json:"energy_joules,omitempty"` // this request's share of the rails in WattsByRail
	PrefillJoules     *float64           `json:"prefill_joules,omitempty"`
	DecodeJoules      *float64           `json:"decode_joules,omitempty"`
	AboveIdleJoules   *float64           `json:"above_idle_joules,omitempty"`
	JoulesPerToken    *float64           `json:"joules_per_token,omitempty"`
	TokPerSecPerWatt  *float64           `json:"tok_per_sec_per_watt,omitempty"` // by this request's share of the GPU's watts
	SystemWatts       *float64           `json:"system_watts,omitempty"`         // the whole machine; no part of EnergyJoules
	GPUClockMHz       *float64           `json:"gpu_clock_mhz,omitempty"`        // the mean while the GPU was busy
	SwapInBytes       *int64             `json:"swap_in_bytes,omitempty"`        // read back from swap meanwhile, by the whole machine
	SwapOutBytes      *int64             `json:"swap_out_bytes,omitempty"`
	ThermalLevel      string             `json:"thermal_level,omitempty"`       // nominal, fair, serious or critical
	ThermalSpeedLimit *int               `json:"thermal_speed_limit,omitempty"` // percent, derived from the level
	MemoryPressure    string             `json:"memory_pressure,omitempty"`     // normal, warn or critical
	PowerMode         string             `json:"power_mode,omitempty"`          // automatic, low or high
	OnBattery         *bool              `json:"on_battery,omitempty"`
	VRAMBytes         *int64             `json:"vram_bytes,omitempty"`
	VRAMSource        Source             `json:"vram_source,omitempty"`
	ResidentBytes     *int64             `json:"resident_bytes,omitempty"`
}
