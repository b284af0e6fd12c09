package apple

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"asiai-proxy/probes/sensor"
)

// energySensor turns IOReport's channels into counters, and the GPU's states into a busy share and a clock.
type energySensor struct {
	report *ioReport
	clock  *machClock
	wanted map[string]bool // by channel name, to spare the patterns

	publications map[[2]string]*publication // by group and name
	gpu          gpuStates
}

func (p Paths) openEnergy() (sensor.Sensor, error) {
	report, err := openIOReport(p, noEnergyChannel(),
		selection{energyGroup, ""}, selection{pmpGroup, "Energy Counters"}, selection{gpuGroup, "GPU Performance States"})
	if err != nil {
		return nil, err
	}
	return &energySensor{
		report: report, clock: openMachClock(p.System), gpu: gpuStates{megahertz: gpuClocks(p)},
		wanted: map[string]bool{gpuStatesChannel: true}, publications: map[[2]string]*publication{},
	}, nil
}

func noEnergyChannel() error {
	return sensor.Absent("IOReport lists no energy channel that is known", onlyRealMacs)
}

func (s *energySensor) Close() { s.report.close() }

func (s *energySensor) wants(name string) bool {
	wanted, known := s.wanted[name]
	if !known {
		wanted = railOf(channel{group: pmpGroup, name: name}) != "" // that group has the most names
		s.wanted[name] = wanted
	}
	return wanted
}

func (s *energySensor) Read() (reading sensor.Reading, err error) {
	channels, err := s.report.sample(s.wants)
	now := s.clock.sync()
	for _, c := range totalsOf(channels) {
		key := [2]string{c.group, c.name}
		if s.publications[key] == nil {
			s.publications[key] = newPublication(c)
		}
		reading.Counters = append(reading.Counters, s.publications[key].follow(c, s.clock, now))
	}
	for _, c := range channels {
		if c.name == gpuStatesChannel {
			reading.GPUs = []sensor.GPUState{s.gpu.read(c)}
		}
	}
	err = cmp.Or(err, s.report.refusal)
	if len(reading.Counters) == 0 && err == nil {
		err = noEnergyChannel()
	}
	return reading, err
}

func (s *energySensor) Dump(w *bytes.Buffer) {
	channels, _ := s.report.sample(func(string) bool { return true }) // what came is worth seeing
	now, totals := s.clock.sync(), totalsOf(channels)
	fmt.Fprintln(w, "GPU clocks in MHz:", s.gpu.megahertz)
	fmt.Fprintln(w, "group\tchannel\tunit\tvalue\tage\trail")
	for _, c := range channels {
		age, rail := "unknown", ""
		if at, dated := s.clock.instant(c.stamp, now); dated {
			age = now.Sub(at).Round(time.Millisecond).String()
		}
		if slices.ContainsFunc(totals, func(total channel) bool { return total.group == c.group && total.name == c.name }) {
			rail = railOf(c)
		}
		c.dump(w)
		fmt.Fprintf(w, "\t%s\t%s\n", age, rail)
	}
}
