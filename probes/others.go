package probes

import (
	"sync"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/text"
	"asiai-proxy/probes/apple"
	"asiai-proxy/probes/nvml"
	"asiai-proxy/probes/process"
)

// Others is what programs other than this one and the engine used over a stretch of time.
type Others struct {
	CPU, GPU *float64 // mean share of the whole machine's, 0 to 1; nil if unknown
	Busiest  string   // the name of the program that used most, if known
}

// WatchOthers begins a stretch, which stop ends. The engine is the one of a kind at host:port on this machine.
// stop must be called, since a GPU may be polled until then.
func (s *Sampler) WatchOthers(kind engine.Kind, address string) (stop func() Others) {
	unknown := func() Others { return Others{} }
	if s.config.Probes != nil {
		if s.config.WatchOthers == nil {
			return unknown
		}
		return s.config.WatchOthers()
	}
	table, err := s.scan(nil)
	if err != nil {
		return unknown
	}
	claim := table.Claim(kind, address)
	if claim == nil {
		return unknown
	}
	// Finding the listener may have taken a while.
	if table, err = s.scan(nil); err != nil {
		return unknown
	}
	// The loads are read within the tallies, so that no work of the engine's falls outside them.
	from, firstLoad := table.Tally(claim), s.machine.Load()
	stopGPU := s.watchGPU()
	return sync.OnceValue(func() Others {
		gpu, lastLoad := stopGPU(), s.machine.Load()
		table, err := s.scan(nil)
		if err != nil {
			return Others{}
		}
		stretch := process.Stretch{From: from, To: table.Tally(claim)}
		return newOthers(stretch.CPU(firstLoad, lastLoad), stretch.GPU(gpu))
	})
}

func (s *Sampler) watchGPU() (stop func() map[int]float64) {
	if !s.mayCall(gpuTime) {
		return func() map[int]float64 { return nil }
	}
	if s.config.isMac() {
		return apple.WatchGPU(s.config.Apple)
	}
	return nvml.WatchProcesses(s.config.NVML)
}

// newOthers names no program that is a small part of the whole: the rest may be in processes that cannot be read.
func newOthers(cpu, gpu *process.Share) (others Others) {
	most, largest := 0.01, 0.0
	for total, share := range map[**float64]*process.Share{&others.CPU: cpu, &others.GPU: gpu} {
		if share == nil {
			continue
		}
		*total, largest = &share.Total, max(largest, share.Total)
		for name, used := range share.ByName {
			if used > most {
				most, others.Busiest = used, text.Name(name)
			}
		}
	}
	if most < largest/4 {
		others.Busiest = ""
	}
	return others
}
