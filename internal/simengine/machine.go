package simengine

import (
	"bytes"
	"sync"
	"time"

	"asiai-proxy/probes/sensor"
)

// What the simulated machine draws, and how warm it gets.
const (
	idleWatts    = 0.5
	busyGPUWatts = 18
	busyCPUWatts = 4
	restWatts    = 6 // beside the rails
	gpuClockMHz  = 1400.0
	idleCelsius  = 40
	busyCelsius  = 60
)

// A machine is the simulated hardware: it draws more while the engine has work.
type machine struct {
	mu      sync.Mutex
	started time.Time
	working int
	since   time.Time     // when the work under way began
	busy    time.Duration // before that
}

// work marks the machine busy until the returned function is called.
func (m *machine) work() (done func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.working++
	if m.working == 1 {
		m.since = time.Now()
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.working--
		if m.working == 0 {
			m.busy += time.Since(m.since)
		}
	}
}

func (m *machine) Read() (sensor.Reading, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, busy := time.Now(), m.busy
	if m.working > 0 {
		busy += now.Sub(m.since)
	}
	counter := func(rail string, busyWatts float64) sensor.Counter {
		joules := idleWatts*(now.Sub(m.started)-busy).Seconds() + busyWatts*busy.Seconds()
		return sensor.Counter{ID: rail, Source: "simulated", Rail: rail, Joules: joules, At: now}
	}
	gpu, cpu := counter(sensor.GPU, busyGPUWatts), counter(sensor.CPU, busyCPUWatts)
	system := sensor.Counter{Source: "simulated", Rail: sensor.System, Joules: gpu.Joules + cpu.Joules + restWatts*now.Sub(m.started).Seconds(), At: now}
	return sensor.Reading{Counters: []sensor.Counter{gpu, cpu, system}}, nil
}

func (m *machine) Dump(w *bytes.Buffer) { w.WriteString("simulated\n") }
func (m *machine) Close()               {}

func (m *machine) state() (sensor.State, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	load := float64(min(m.working, 1))
	return sensor.State{
		Thermal: sensor.Nominal, Pressure: sensor.PressureNormal,
		GPUs:         []sensor.GPUState{{ID: "simulated", Busy: &load, ClockMHz: new(gpuClockMHz)}},
		Temperatures: []sensor.Temperature{{ID: "simulated", Celsius: idleCelsius + (busyCelsius-idleCelsius)*load}},
	}, nil
}

// Probes returns sensors for the machine that the engine pretends to run on. The real machine's
// watts would say nothing about simulated work.
func (e *Engine) Probes() []sensor.Probe {
	return []sensor.Probe{
		{Name: "simulated power", Energy: true, Open: func() (sensor.Sensor, error) { return &e.machine, nil }},
		{Name: "simulated state", Open: func() (sensor.Sensor, error) { return sensor.Func(e.machine.state), nil }},
	}
}
