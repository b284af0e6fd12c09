package probes

import (
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/probes/energy"
	"asiai-proxy/probes/sensor"
)

// leastBusy is the share of a request below which a GPU's clock says nothing about that request.
const leastBusy = 0.1

// An activityLog keeps the course of swap traffic and of each GPU's clock.
type activityLog struct {
	swap energy.Series // bytes in and out
	gpus map[string]*gpuLog
}

type gpuLog struct {
	energy.Series // seconds of work, and millions of cycles in them
	readAt        time.Duration
}

// add takes a GPU's reading to hold for the time since its last.
func (l *activityLog) add(at time.Duration, state sensor.State) {
	if state.SwapIn != nil && state.SwapOut != nil {
		l.swap.Add(at, float64(*state.SwapIn), float64(*state.SwapOut))
	}
	for _, gpu := range state.GPUs {
		log := l.gpus[gpu.ID]
		if log == nil || gpu.Busy == nil || *gpu.Busy > 0 && gpu.ClockMHz == nil {
			log = &gpuLog{readAt: at} // no mean may reach back over work at an unknown clock
			l.gpus[gpu.ID] = log
		}
		worked := record.Or(gpu.Busy, 0) * (at - log.readAt).Seconds()
		seconds, cycles := log.Latest()
		log.Add(at, seconds+worked, cycles+worked*record.Or(gpu.ClockMHz, 0))
		log.readAt = at
	}
}

// fill gives the clock of the busiest GPU, since a mean over unlike ones would describe none.
func (l *activityLog) fill(m *record.Machine, from, to time.Duration) {
	if in, out, ok := l.swap.Rise(from, to); ok {
		m.SwapInBytes, m.SwapOutBytes = new(int64(in)), new(int64(out))
	}
	most := leastBusy * (to - from).Seconds()
	for _, log := range l.gpus {
		if seconds, cycles, ok := log.Rise(from, to); ok && seconds > most {
			most, m.GPUClockMHz = seconds, new(cycles/seconds)
		}
	}
}
