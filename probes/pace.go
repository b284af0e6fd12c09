package probes

import (
	"bytes"
	"time"
)

const (
	// More than a core's own caches hold, so that the reading depends on what the machine shares.
	paceBytes = 16 << 20
	paceTime  = 100 * time.Millisecond
)

// Pace returns the GB/s at which one core now reads memory, or 0 if that is unknown. It falls with
// work that no process table shows, such as that of another virtual machine.
func (s *Sampler) Pace() float64 {
	if s.config.Probes != nil {
		if s.config.Pace == nil {
			return 0
		}
		return s.config.Pace()
	}
	memory := bytes.Repeat([]byte{1}, paceBytes)
	read, began := 0, time.Now()
	for time.Since(began) < paceTime {
		read += bytes.Count(memory, []byte{1})
	}
	return float64(read) / 1e9 / time.Since(began).Seconds()
}
