package nvml

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"asiai-proxy/probes/sensor"
)

// counterStep is the coarsest that the energy counter is reported to move.
const counterStep = 100 * time.Millisecond

type energySensor struct {
	*session
	millijoules func(device) (uint64, code)
	milliwatts  func(device) (uint32, code)
	// integrators has an entry for each GPU older than Volta, which has no energy counter.
	integrators map[device]*sensor.Integrator
}

func openEnergy(path string) (sensor.Sensor, error) {
	session, err := open(path)
	if err != nil {
		return nil, err
	}
	s := &energySensor{
		session:     session,
		millijoules: getter[uint64](session, "nvmlDeviceGetTotalEnergyConsumption"),
		milliwatts:  getter[uint32](session, "nvmlDeviceGetPowerUsage"),
		integrators: map[device]*sensor.Integrator{},
	}
	for _, d := range s.devices {
		if _, c := s.millijoules(d); c != success {
			s.integrators[d] = &sensor.Integrator{}
		}
	}
	return s, nil
}

func (s *energySensor) Read() (reading sensor.Reading, err error) {
	for i, d := range s.devices {
		counter, c := s.counter(d)
		if c != success {
			err = errors.Join(err, s.failure("reading the power of "+deviceID(i), c))
			continue
		}
		counter.ID, counter.Source, counter.Rail = deviceID(i), "nvml", sensor.GPU
		reading.Counters = append(reading.Counters, counter)
	}
	return reading, err
}

func (s *energySensor) counter(d device) (sensor.Counter, code) {
	integrator := s.integrators[d]
	if integrator == nil {
		millijoules, c := s.millijoules(d)
		return sensor.Counter{Joules: float64(millijoules) / 1e3, At: time.Now(), Lag: counterStep}, c
	}
	milliwatts, c := s.milliwatts(d)
	if c != success {
		return sensor.Counter{}, c
	}
	now := time.Now()
	return sensor.Counter{Joules: integrator.Add(now, float64(milliwatts)/1e3), At: now, Lag: sensor.IntegratorLag}, c
}

func (s *energySensor) Dump(w *bytes.Buffer) {
	for i, d := range s.devices {
		millijoules, energyCode := s.millijoules(d)
		milliwatts, powerCode := s.milliwatts(d)
		fmt.Fprintf(w, "%s\t%d mJ (code %d)\t%d mW (code %d)\n", deviceID(i), millijoules, energyCode, milliwatts, powerCode)
	}
}
