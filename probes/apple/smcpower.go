package apple

import (
	"errors"
	"slices"
	"time"

	"asiai-proxy/probes/sensor"
)

// systemWattsDelay is how late the SMC's total is reported to follow a change of load.
const systemWattsDelay = time.Second

// systemPower reads the watts of the whole machine from the first of its keys that has any.
type systemPower struct {
	*smc
	integrator sensor.Integrator
}

func (p Paths) openSystemPower() (sensor.Sensor, error) {
	s, err := p.openSMC()
	if err != nil {
		return nil, err
	}
	s.want("PSTR")
	if !s.mayHaveBattery() {
		s.want("PDTR", "PD0R") // what comes in from the supply, which would include charging
	}
	if !slices.ContainsFunc(s.keys, func(key uint32) bool { return s.float(key) > 0 }) {
		s.Close()
		return nil, sensor.Absent("the SMC gives no watts for the whole machine", nothingToFix)
	}
	return &systemPower{smc: s}, nil
}

// mayHaveBattery looks beyond the driver, which some desktops have too.
func (r *registry) mayHaveBattery() (may bool) {
	whole := r.services("AppleSmartBattery", func(entry uint32) {
		installed := r.property(entry, "BatteryInstalled")
		defer r.cf.release(installed)
		may = may || !r.cf.is(installed, r.cf.booleanType) || r.cf.isTrue(installed)
	})
	return may || !whole
}

func (s *systemPower) Read() (sensor.Reading, error) {
	for _, key := range s.keys {
		if watts := s.float(key); plausibleWatts(watts) {
			return integrate(&s.integrator, sensor.Counter{Source: "smc", Rail: sensor.System, At: time.Now().Add(-systemWattsDelay)}, watts), nil
		}
	}
	return sensor.Reading{}, errors.New("the SMC no longer gives watts for the whole machine")
}

// dramPower adds up the watts of each die's memory.
type dramPower struct {
	*smc
	integrator sensor.Integrator
}

func (p Paths) openDRAMPower() (sensor.Sensor, error) {
	s, err := p.openSMC()
	if err != nil {
		return nil, err
	}
	// PZD0 is not a die.
	if !s.want("PZD1", "PZD2", "PZD3", "PZD4", "PZD5", "PZD6", "PZD7", "PZD8", "PZD9") || len(s.keys) == 0 {
		s.Close()
		return nil, sensor.Absent("the SMC gives no watts for the memory", "None: not every chip has them.")
	}
	return &dramPower{smc: s}, nil
}

func (s *dramPower) Read() (sensor.Reading, error) {
	var watts float64
	for _, key := range s.keys {
		watts += s.float(key)
	}
	if !plausibleWatts(watts) {
		return sensor.Reading{}, errors.New("the SMC's watts for the memory cannot all be read")
	}
	return integrate(&s.integrator, sensor.Counter{Source: "smc-estimate", Rail: sensor.DRAM, Rank: estimateRank, At: time.Now()}, watts), nil
}

// plausibleWatts tells a reading from the 0 of an unwired key, and from noise.
func plausibleWatts(watts float64) bool { return watts > 0 && watts < 5000 }

func integrate(integrator *sensor.Integrator, c sensor.Counter, watts float64) sensor.Reading {
	c.Joules, c.Lag = integrator.Add(c.At, watts), sensor.IntegratorLag
	return sensor.Reading{Counters: []sensor.Counter{c}}
}
