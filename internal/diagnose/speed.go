package diagnose

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/probes/sensor"
)

// A machineState is one that can cost speed. A severe one is sure to; the others need a measured loss.
type machineState struct {
	code, what, advice string
	severe             bool
}

// machineStates lists those that held during a request, the costliest kind first. listed may be nil.
func machineStates(rec *record.Record, listed *engine.Model, seen evidence) (states []machineState) {
	// A model with nothing in VRAM is offloaded only if there is a GPU, which its power shows.
	if listed != nil && listed.MemoryBytes > 0 && listed.VRAMBytes < listed.MemoryBytes && (listed.VRAMBytes > 0 || rec.PowerWatts != nil) {
		states = append(states, machineState{
			CPUOffload, fmt.Sprintf("%s of the model's %s ran on the CPU", report.Bytes(listed.MemoryBytes-listed.VRAMBytes), report.Bytes(listed.MemoryBytes)),
			"use a smaller quantization or context, or free the GPU's memory", true,
		})
	}
	if level := sensor.Pressure(rec.MemoryPressure); level == sensor.PressureWarn || level == sensor.PressureCritical {
		states = append(states, machineState{
			MemoryPressure, "Memory pressure was at " + string(level) + while(seen.swapping), freeMemory, level == sensor.PressureCritical,
		})
	} else if seen.swapping != "" {
		states = append(states, machineState{MemoryPressure, "During the request " + seen.swapping, freeMemory, false})
	}
	if level := sensor.Thermal(rec.ThermalLevel); level != "" && level != sensor.Nominal {
		states = append(states, machineState{
			Throttled, "The machine's thermal level was " + string(level) + while(seen.fallenClock), "let it cool, or give it more air", level != sensor.Fair,
		})
	}
	if sensor.PowerMode(rec.PowerMode) == sensor.LowPower {
		advice := "turn that off"
		if record.Or(rec.OnBattery, false) {
			advice = "plug it in, or turn that off"
		}
		states = append(states, machineState{LowPower, "The machine was in low power mode" + while(seen.fallenClock), advice, true})
	}
	return states
}

// decoding returns the time and rate of the decode, less a stall.
func (q *inquiry) decoding() (ms, tokPerSec float64, known bool) {
	if !hasRate(q.rec) {
		return 0, 0, false
	}
	tokens := float64(*q.rec.CompletionTokens - 1)
	ms = tokens / *q.rec.DecodeTokPerSec * 1e3
	ms = min(ms, q.rec.DurationMs-record.Or(q.rec.TTFTClientMs, 0)+record.Or(q.rec.DecodeMs, 0)) - q.stallMs
	return ms, tokens / ms * 1e3, ms > 0
}

// explainSpeed looks for the cause of a slow decode, and learns the usual speed.
func (q *inquiry) explainSpeed() {
	rec := q.rec
	ms, rate, measured := q.decoding()
	usual, known := q.model.speeds.near(rec)
	// Among other requests the loss is theirs.
	measured = measured && known && rec.Concurrency == 1
	lost, comparison := 0.0, ""
	if measured && rate < slowShare*usual && q.worth(ms*(1-rate/usual)) {
		lost = ms * (1 - rate/usual)
		comparison = fmt.Sprintf("%s tok/s against the usual %s, which cost %s", report.Number(rate), report.Number(usual), report.Millis(lost))
	}
	b := q.model.speeds[sizeOf(rec)]
	seen := b.evidenceFor(rec, rate, lost)
	states := machineStates(rec, q.after.Find(rec.Model), seen)
	atEase := true
	for i, state := range states {
		atEase = atEase && !state.severe
		switch {
		case lost > 0 && i == 0:
			q.find(state.code, lost, "%s, and the model wrote %s; %s.", state.what, comparison, state.advice)
		case lost > 0 && state.severe:
			q.find(state.code, 0, "%s too, which shares in that cost; %s.", state.what, state.advice)
		case !measured && state.severe && rec.DurationMs >= noticedMs:
			q.find(state.code, 0, "%s, at a cost that no earlier request shows; %s.", state.what, state.advice)
		}
	}
	if !atEase || !isSample(rec) {
		return
	}
	if lost > 0 && b != nil && b.isSlow(rate) && rec.Kind != record.Bench {
		q.explainDecline(b, lost, comparison, seen.fallenClock)
	}
	q.model.speeds.add(rec)
}

// explainDecline waits for a few slow requests in a row, since any other program can slow one.
// A fallen clock is reason enough for one, but is no proof of heat: a GPU that is kept waiting slows its clock too.
func (q *inquiry) explainDecline(b *baseline, lost float64, comparison, fallenClock string) {
	streak := len(b.streak) + 1
	changes := lo.Map(b.setup.ChangesTo(q.rec.Setup()), func(c record.Change, _ int) string {
		return "the " + c.What + " changed from " + c.From + " to " + c.To
	})
	const afterAChange, withoutOne = 2, 3
	var cause string
	switch {
	case streak >= afterAChange && len(changes) > 0:
		cause = " since " + strings.Join(changes, " and ") + while(fallenClock) + "; go back, or compare the two with asiai-proxy bench"
	case fallenClock != "":
		q.find(SlowerThanUsual, lost, "The model wrote %s, while %s; look for heat, a power limit, or work on the CPU that keeps the GPU waiting.", comparison, fallenClock)
		return
	case streak >= withoutOne:
		cause = " with no change that the proxy can see; check the engine's settings, and what else is running"
	default:
		return
	}
	q.find(SlowerThanUsual, lost, "The model wrote %s, and has been this slow for %d requests of this size%s.", comparison, streak, cause)
}
