package probes

import (
	"context"
	"time"

	"asiai-proxy/probes/energy"
	"asiai-proxy/probes/sensor"
)

// A Snapshot is the machine at one time. Its slices and pointers are shared: do not change them.
type Snapshot struct {
	Time        time.Time     `json:"time,omitzero"`
	Rails       []energy.Rail `json:"rails,omitempty"`        // the working ones only
	SystemWatts *float64      `json:"system_watts,omitempty"` // the whole machine, of which the rails are parts
	sensor.State
	ThermalSpeedLimit *int `json:"thermal_speed_limit,omitempty"` // percent, derived from the level
}

// Snapshot returns the latest readings without touching a sensor. At rest they are up to a
// minute old, and just after Open they are empty.
func (s *Sampler) Snapshot() Snapshot {
	rails, _ := s.ledger.Rails()
	var systemWatts *float64
	if system, _ := s.system.Rails(); len(system) > 0 {
		systemWatts = &system[0].Watts
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return Snapshot{Time: s.readAt, Rails: rails, SystemWatts: systemWatts, State: s.latest, ThermalSpeedLimit: s.latest.Thermal.SpeedLimit()}
}

// Refresh reads every sensor once, now. One reading tells the machine's condition, but is too
// few for present watts. If ctx ends first, the result is the latest there is.
func (s *Sampler) Refresh(ctx context.Context) Snapshot {
	for _, p := range s.pollers() {
		p.do(ctx, func() { s.read(p, true) })
	}
	for _, v := range s.verdicts {
		s.await(ctx, v, refreshPatience)
	}
	return s.Snapshot()
}

// Measure is Refresh with present watts. That takes half a second, up to three more where a
// rail reports in batches, and no time on a machine without energy sensors.
func (s *Sampler) Measure(ctx context.Context) Snapshot {
	s.Refresh(ctx)
	if s.metered.Load() {
		watch := s.Watch()
		s.sleep(ctx, 2*s.config.Interval) // a figure needs one whole interval between updates
		watch.Stop(ctx)
	}
	return s.Snapshot()
}
