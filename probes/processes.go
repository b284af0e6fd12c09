package probes

import (
	"asiai-proxy/probes/apple"
	"asiai-proxy/probes/nvml"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sysfs"
)

// Processes scans the machine's processes once, for all engines. It takes milliseconds, on the
// caller's goroutine.
func (s *Sampler) Processes() (*process.Table, error) {
	if s.config.isMac() {
		system, err := apple.Processes(s.config.Apple)
		if err != nil {
			return nil, err
		}
		return process.Scan(system, nil)
	}
	return process.Scan(sysfs.Processes(s.config.Root), nvml.ProcessMemory(s.config.NVML))
}
