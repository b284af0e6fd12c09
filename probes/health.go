package probes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"asiai-proxy/probes/sensor"
)

// Status says whether a sensor works.
type Status string

// The statuses. Absent is no fault: the machine lacks the hardware, or its system hides it.
const (
	Working Status = "ok"
	Absent  Status = "absent"
	Broken  Status = "broken"
)

// Health is one sensor's verdict.
type Health struct {
	Sensor string `json:"sensor"`
	Status Status `json:"status"`
	Reason string `json:"reason,omitempty"` // why it does not work
	Fix    string `json:"fix,omitempty"`
}

const reportFix = "Attach the output of `asiai-proxy doctor --dump-sensors` to a bug report."

// Health tries every sensor, which takes as long as Measure.
func (s *Sampler) Health(ctx context.Context) []Health {
	s.Measure(ctx)
	var report []Health
	s.mu.RLock()
	for _, p := range s.pollers() {
		for _, slot := range p.slots {
			err := slot.err
			if err == nil && !isClosed(p.ready) {
				err = errors.New("no reading yet")
			}
			report = append(report, healthOf(slot.Name, err))
		}
	}
	s.mu.RUnlock()
	for _, name := range []string{processUsage, gpuMemory, gpuTime} {
		if _, err := s.verdicts[name].check(); err != nil {
			report = append(report, healthOf(name, err))
		}
	}

	if _, stuck := s.ledger.Rails(); len(stuck) > 0 {
		fix := reportFix
		if s.config.isMac() {
			fix = "None is known: macOS 27 updates these counters only for Apple's own programs."
		}
		report = append(report, healthOf("power rails: "+strings.Join(stuck, ", "),
			sensor.Absent("the counters do not advance, so watts and joules leave them out", fix)))
	}
	return report
}

func healthOf(name string, err error) Health {
	if err == nil {
		return Health{Sensor: name, Status: Working}
	}
	health := Health{Sensor: name, Status: Broken, Reason: err.Error(), Fix: reportFix}
	if problem, ok := errors.AsType[*sensor.Problem](err); ok {
		health.Fix = problem.Fix
		if problem.Absent {
			health.Status = Absent
		}
	}
	return health
}

// Dump prints every sensor's raw values, for a bug report. It leaves the machine's name out.
func (s *Sampler) Dump(w io.Writer) error {
	var text bytes.Buffer
	host := s.Host()
	fmt.Fprintf(&text, "%s, %s, %s\n", host.Chip, host.OSVersion, host.Arch)
	for _, p := range s.pollers() {
		p.do(context.Background(), func() {
			for _, slot := range p.slots {
				fmt.Fprintf(&text, "\n# %s\n", slot.Name)
				if slot.err != nil {
					fmt.Fprintln(&text, slot.err)
				}
				if slot.sensor != nil {
					slot.sensor.Dump(&text)
				}
			}
		})
	}
	_, err := text.WriteTo(w)
	return err
}
