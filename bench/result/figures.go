package result

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
	"asiai-proxy/probes/sensor"
)

// Figures is what a result's runs come to. Unknown is absent.
type Figures struct {
	RunCount        int           `json:"run_count"`
	MedianTokPerSec *float64      `json:"median_tok_per_sec,omitempty"`
	MeanTokPerSec   *float64      `json:"mean_tok_per_sec,omitempty"`
	StddevTokPerSec *float64      `json:"stddev_tok_per_sec,omitempty"` // pooled within prompts
	CVPercent       *float64      `json:"cv_percent,omitempty"`
	Stability       string        `json:"stability,omitempty"`
	TokensSource    record.Source `json:"tokens_source,omitempty"`    // an estimate if any run's is
	DraftAcceptance *float64      `json:"draft_acceptance,omitempty"` // from 0 to 1

	MedianTTFTClientMs     *float64      `json:"median_ttft_client_ms,omitempty"`
	MedianTTFTMs           *float64      `json:"median_ttft_ms,omitempty"`
	TTFTSource             record.Source `json:"ttft_source,omitempty"`
	MedianDecodeTokPerSec  *float64      `json:"median_decode_tok_per_sec,omitempty"`
	MedianPrefillTokPerSec *float64      `json:"median_prefill_tok_per_sec,omitempty"`
	MedianPromptTokens     *float64      `json:"median_prompt_tokens,omitempty"`

	TokPerSecPerWatt *float64 `json:"tok_per_sec_per_watt,omitempty"`
	EnergyFigures
	// The means over the runs, by their length.
	SystemWatts *float64 `json:"system_watts,omitempty"`
	GPUClockMHz *float64 `json:"gpu_clock_mhz,omitempty"`

	// The most, or the worst, that any run saw.
	VRAMBytes         *int64        `json:"vram_bytes,omitempty"`
	VRAMSource        record.Source `json:"vram_source,omitempty"`
	ResidentBytes     *int64        `json:"resident_bytes,omitempty"`
	SwapInBytes       *int64        `json:"swap_in_bytes,omitempty"`
	SwapOutBytes      *int64        `json:"swap_out_bytes,omitempty"`
	ThermalLevel      string        `json:"thermal_level,omitempty"`
	ThermalSpeedLimit *int          `json:"thermal_speed_limit,omitempty"`
	MemoryPressure    string        `json:"memory_pressure,omitempty"`
	// Disturbed is set only if no turn was free of other work, since disturbed runs are otherwise set aside.
	Disturbed Disturbance `json:"disturbed,omitempty"`

	Cache *CacheFigures `json:"cache,omitempty"`
	Load  *LoadFigures  `json:"load,omitempty"`
	Work  *WorkFigures  `json:"work,omitempty"`
}

// summarize works a result's figures out from its runs.
func (rules Rules) summarize(r *Report, result *Result) {
	runs := result.Runs
	result.Figures = Figures{RunCount: len(runs)}
	if len(runs) == 0 {
		return
	}
	result.fillSpeed(runs)
	result.EnergyFigures = energyOf(runs)
	result.SystemWatts = meanOverTime(runs, func(r *Run) *float64 { return r.SystemWatts })
	result.GPUClockMHz = meanOverTime(runs, func(r *Run) *float64 { return r.GPUClockMHz })
	result.Disturbed = worstDisturbance(runs)
	result.fillMachine(result.Attempts())
	speed := result.MedianTokPerSec
	if rules.Summarize != nil {
		speed = rules.Summarize(r, result)
	}
	result.TokPerSecPerWatt = Ratio(speed, result.GPUWatts)
}

func (f *Figures) fillSpeed(runs []*Run) {
	speeds := stats.Groups{}
	var drafts record.Tokens
	for _, run := range runs {
		if speed := record.Or(run.TokPerSec, 0); speed > 0 {
			speeds.Add(run.promptKey(), speed)
		}
		if run.DraftAcceptance() != nil {
			drafts.DraftTokens, drafts.AcceptedDraftTokens = new(lo.FromPtr(drafts.DraftTokens)+*run.DraftTokens), new(lo.FromPtr(drafts.AcceptedDraftTokens)+*run.AcceptedDraftTokens)
		}
	}
	f.DraftAcceptance = drafts.DraftAcceptance()
	if all := speeds.All(); len(all) > 0 {
		f.MedianTokPerSec, f.MeanTokPerSec = Median(all), new(stats.Mean(all))
	}
	if deviation, freedom := speeds.Pooled(); freedom > 0 {
		f.StddevTokPerSec, f.CVPercent = &deviation, new(100*deviation / *f.MeanTokPerSec)
		f.Stability = stats.Stability(*f.CVPercent)
	}
	f.MedianTTFTClientMs, f.MedianDecodeTokPerSec = medianOf(runs, ClientTTFT), medianOf(runs, func(r *Run) *float64 { return r.DecodeTokPerSec })
	f.MedianPrefillTokPerSec = medianOf(runs, func(r *Run) *float64 { return r.PrefillTokPerSec })
	f.MedianPromptTokens = medianOf(runs, promptTokens)

	// The server's TTFT and the client's are different things, and never share a median.
	f.MedianTTFTMs, f.TTFTSource = medianOf(runs, func(r *Run) *float64 { return r.TTFTMs }), record.FromServer
	if slices.ContainsFunc(runs, func(r *Run) bool { return r.TTFTSource != record.FromServer }) {
		f.MedianTTFTMs, f.TTFTSource = f.MedianTTFTClientMs, record.FromClient
	}
	f.TokensSource = record.FromEngine
	if slices.ContainsFunc(runs, func(r *Run) bool { return !r.Exact() }) {
		f.TokensSource = record.FromEstimate
	}
}

func (r *Result) fillMachine(runs []*Run) {
	var worst sensor.Condition
	for _, run := range runs {
		worst = worst.Worst(sensor.Condition{
			Thermal: sensor.Thermal(run.ThermalLevel), Pressure: sensor.Pressure(run.MemoryPressure), PowerMode: sensor.PowerMode(run.PowerMode),
		})
		if record.Or(run.VRAMBytes, 0) > record.Or(r.VRAMBytes, 0) {
			r.VRAMBytes, r.VRAMSource = run.VRAMBytes, run.VRAMSource
		}
		r.ResidentBytes = larger(r.ResidentBytes, run.ResidentBytes)
		r.SwapInBytes, r.SwapOutBytes = larger(r.SwapInBytes, run.SwapInBytes), larger(r.SwapOutBytes, run.SwapOutBytes)
		if !record.Or(r.OnBattery, false) {
			r.OnBattery = cmp.Or(run.OnBattery, r.OnBattery)
		}
		r.EngineKind, r.EngineVersion = cmp.Or(run.EngineKind, r.EngineKind), cmp.Or(run.EngineVersion, r.EngineVersion)
		r.ModelFormat, r.ModelQuantization = cmp.Or(run.ModelFormat, r.ModelFormat), cmp.Or(run.ModelQuantization, r.ModelQuantization)
		r.Runner, r.HWChip, r.OSVersion = cmp.Or(run.Runner, r.Runner), cmp.Or(run.HWChip, r.HWChip), cmp.Or(run.OSVersion, r.OSVersion)
		r.MetricsVersion = run.MetricsVersion
	}
	r.ThermalLevel, r.ThermalSpeedLimit = string(worst.Thermal), worst.Thermal.SpeedLimit()
	r.MemoryPressure, r.PowerMode = string(worst.Pressure), string(worst.PowerMode)
}
