package probes

import (
	"slices"
	"strings"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/probes/energy"
	"asiai-proxy/probes/sensor"
)

// usualRails sizes the buffers that keep Fill off the heap.
const usualRails = 6

// A Window is the time for which one request occupies the machine. Windows that overlap share
// the energy equally. One goroutine at a time may use a Window. A nil one, as for an engine on
// another host, is always settled and fills nothing.
type Window struct {
	sampler  *Sampler
	began    time.Duration // as the caller gave it
	from, to energy.Mark
	ended    bool
}

// Begin opens a window, which must be ended. It never waits for a sensor. Call it, and End, as
// the event happens: time that has already been shared out is not shared again.
func (s *Sampler) Begin(at time.Time) *Window {
	w := &Window{sampler: s, began: at.Sub(s.start)}
	var idle time.Duration
	w.from, idle = s.ledger.Clock.Begin(w.began)
	// A reading at the edge keeps the idle time before it out of the request's figures.
	if idle >= s.energy.busy && s.sampled.Load() {
		s.energy.nudge()
	}
	if idle >= s.state.busy {
		s.state.nudge()
	}
	return w
}

// End closes the window. Only the first call counts.
func (w *Window) End(at time.Time) {
	if w == nil || w.ended {
		return
	}
	s := w.sampler
	var only bool
	w.to, only = s.ledger.Clock.End(at.Sub(s.start))
	w.ended = true
	if only && w.measurable() {
		s.energy.nudge()
	}
}

func (w *Window) measurable() bool {
	return w.to.At-w.from.At >= w.sampler.config.Interval && w.sampler.sampled.Load()
}

// Settled says whether to Fill now: the window has ended, and its readings are in, or none
// will come, or Config.Patience has run out.
func (w *Window) Settled(now time.Time) bool {
	if w == nil {
		return true
	}
	s := w.sampler
	switch {
	case !w.ended:
		return false
	case now.Sub(s.start)-w.to.At >= s.config.Patience || isClosed(s.quit):
		return true
	case !isClosed(s.energy.ready) || !isClosed(s.state.ready):
		return false
	}
	return !w.measurable() || s.ledger.Reached(w.to.At)
}

// Fill sets the record's chip, OS version and Machine group, but for the engine's memory. It
// reads the record's TTFTClientMs, CompletionTokens, TokPerSec and Caveats, so set those first.
func (w *Window) Fill(rec *record.Record) {
	if w == nil || !w.ended {
		return
	}
	s := w.sampler
	host := s.host()
	rec.HWChip, rec.OSVersion = host.Chip, host.OSVersion

	s.mu.RLock()
	worst := s.conditions.worst(w.from.At, w.to.At)
	s.mu.RUnlock()
	rec.ThermalLevel, rec.ThermalSpeedLimit = string(worst.Thermal), worst.Thermal.SpeedLimit()
	rec.MemoryPressure, rec.PowerMode = string(worst.Pressure), string(worst.PowerMode)
	if worst.Supply != "" {
		rec.OnBattery = new(worst.Supply == sensor.Battery)
	}
	// While the machine sleeps, the clock stops and some counters do not.
	if w.measurable() && !slices.Contains(rec.Caveats, record.ClockJump) {
		w.fillPower(rec)
		w.fillActivity(rec)
	}
}

func (w *Window) fillActivity(rec *record.Record) {
	s := w.sampler
	if uses, _ := s.system.Span(make([]energy.Use, 0, 1), w.from, w.to); len(uses) > 0 {
		rec.SystemWatts = new(uses[0].Watts)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.activity.fill(&rec.Machine, w.from.At, w.to.At)
}

func (w *Window) fillPower(rec *record.Record) {
	uses, complete := w.sampler.ledger.Span(make([]energy.Use, 0, usualRails), w.from, w.to)
	power := powerOf(uses)
	rec.PowerWatts, rec.PowerSource = power.GPUWatts, power.Source

	var joules, idleJoules float64
	hasIdle := true
	for _, use := range uses {
		joules, idleJoules, hasIdle = joules+use.Joules, idleJoules+use.IdleJoules, hasIdle && use.HasIdle
		// By the request's share of the watts, or serving two at once would seem half as efficient.
		if use.Rail == sensor.GPU && use.Joules > 0 && rec.TokPerSec != nil {
			rec.TokPerSecPerWatt = new(*rec.TokPerSec * (w.to.At - w.from.At).Seconds() / use.Joules)
		}
	}
	if !complete { // a part of the rails would pass for the whole
		return
	}
	rec.EnergyJoules, rec.WattsByRail = &joules, power.WattsByRail
	if hasIdle {
		rec.AboveIdleJoules = new(max(joules-idleJoules, 0))
	}
	if tokens := record.Or(rec.CompletionTokens, 0); tokens > 0 {
		rec.JoulesPerToken = new(joules / float64(tokens))
	}
	if rec.TTFTClientMs != nil {
		rec.PrefillJoules, rec.DecodeJoules = w.split(w.began+record.Duration(*rec.TTFTClientMs), joules, uses)
	}
}

// split divides the window's joules at its first token. A phase too short for any one of the
// window's rails, by the same source, gets no figure.
func (w *Window) split(firstToken time.Duration, total float64, whole []energy.Use) (prefill, decode *float64) {
	ledger := w.sampler.ledger
	phase := func(from, to energy.Mark) *float64 {
		uses, _ := ledger.Span(make([]energy.Use, 0, usualRails), from, to)
		var joules float64
		for _, rail := range whole {
			i := slices.IndexFunc(uses, func(u energy.Use) bool { return u.Rail == rail.Rail && u.Source == rail.Source })
			if i < 0 {
				return nil
			}
			joules += uses[i].Joules
		}
		return new(min(joules, total))
	}
	edge := ledger.MarkAt(min(max(firstToken, w.from.At), w.to.At))
	edge.Share = min(max(edge.Share, w.from.Share), w.to.Share)
	prefill, decode = phase(w.from, edge), phase(edge, w.to)
	if prefill != nil && decode != nil {
		*decode = total - *prefill
	}
	return prefill, decode
}

// Power is the machine's mean draw over a stretch of time. A rail without a figure is left out.
type Power struct {
	GPUWatts    *float64           `json:"power_watts,omitempty"`
	Source      string             `json:"power_source,omitempty"`
	WattsByRail map[string]float64 `json:"watts_by_rail,omitempty"`
}

func powerOf(uses []energy.Use) (p Power) {
	if len(uses) == 0 {
		return p
	}
	p.WattsByRail = make(map[string]float64, len(uses))
	sources := make([]string, 0, usualRails)
	for _, use := range uses {
		p.WattsByRail[use.Rail] = use.Watts
		if use.Rail == sensor.GPU {
			p.GPUWatts = new(use.Watts)
		}
		sources = append(sources, use.Source)
	}
	slices.Sort(sources)
	p.Source = strings.Join(slices.Compact(sources), "+")
	return p
}
