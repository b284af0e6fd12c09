package record

import "slices"

// A Setup is what a model ran on.
type Setup struct {
	EngineKind        string `json:"engine_kind,omitempty"`
	EngineVersion     string `json:"engine_version,omitempty"`
	Runner            string `json:"runner,omitempty"`
	ModelFormat       string `json:"model_format,omitempty"`
	ModelQuantization string `json:"model_quantization,omitempty"`
	HWChip            string `json:"hw_chip,omitempty"`
	OSVersion         string `json:"os_version,omitempty"`
	PowerMode         string `json:"power_mode,omitempty"`
	OnBattery         *bool  `json:"on_battery,omitempty"`
	MetricsVersion    int    `json:"metrics_version"`
}

// Setup returns what the request ran on.
func (r *Record) Setup() Setup {
	return Setup{
		r.EngineKind, r.EngineVersion, r.Runner, r.ModelFormat, r.ModelQuantization,
		r.HWChip, r.OSVersion, r.PowerMode, r.OnBattery, r.MetricsVersion,
	}
}

// Supply names the source of power, or is empty if that is not known.
func (s Setup) Supply() string {
	switch {
	case s.OnBattery == nil:
		return ""
	case *s.OnBattery:
		return "battery"
	}
	return "mains"
}

// A Change is one difference between two setups.
type Change struct{ What, From, To string }

// ChangesTo lists what is known on both sides and differs.
func (s Setup) ChangesTo(now Setup) []Change {
	return slices.DeleteFunc([]Change{
		{"engine", s.EngineKind, now.EngineKind}, {"engine version", s.EngineVersion, now.EngineVersion}, {"runner", s.Runner, now.Runner},
		{"format", s.ModelFormat, now.ModelFormat}, {"quantization", s.ModelQuantization, now.ModelQuantization},
		{"chip", s.HWChip, now.HWChip}, {"OS", s.OSVersion, now.OSVersion},
		{"power mode", s.PowerMode, now.PowerMode}, {"power supply", s.Supply(), now.Supply()},
	}, func(c Change) bool { return c.From == c.To || c.From == "" || c.To == "" })
}
