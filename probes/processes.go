package probes

import (
	"os"

	"asiai-proxy/internal/engine"
	"asiai-proxy/probes/apple"
	"asiai-proxy/probes/nvml"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sysfs"
)

// Processes scans the machine's processes once, for all engines. It takes milliseconds, on the
// caller's goroutine.
func (s *Sampler) Processes() (*process.Table, error) {
	if s.config.isMac() || !s.mayCall(gpuMemory) {
		return s.scan(nil)
	}
	return s.scan(nvml.ProcessMemory(s.config.NVML))
}

// Forwards reports whether host:port on this machine only leads to another. It calls no native
// sensor, so finding engines waits for no trial.
func (s *Sampler) Forwards(address string) (bool, error) {
	table, err := s.machine.Scan(s.plainProcesses(), nil)
	if err != nil {
		return false, err
	}
	return table.Forwards(address)
}

func (s *Sampler) plainProcesses() process.System {
	if s.config.isMac() {
		return apple.PlainProcesses()
	}
	return sysfs.Processes(s.config.Root)
}

func (s *Sampler) scan(gpuBytes map[int]int64) (*process.Table, error) {
	if !s.config.isMac() || !s.mayCall(processUsage) {
		return s.machine.Scan(s.plainProcesses(), gpuBytes)
	}
	system, err := apple.Processes(s.config.Apple)
	if err != nil {
		return nil, err
	}
	return s.machine.Scan(system, gpuBytes)
}

// EngineFlags returns the settings with which the engine at host:port was started, in the form of
// process.Flags. It is nil if the engine's process is unknown.
func (s *Sampler) EngineFlags(kind engine.Kind, address string) []string {
	if s.config.Probes != nil {
		if s.config.EngineFlags == nil {
			return nil
		}
		return s.config.EngineFlags()
	}
	table, err := s.scan(nil)
	if err != nil {
		return nil
	}
	home, _ := os.UserHomeDir() // without one, paths stay whole
	return table.Flags(kind, address, home)
}
