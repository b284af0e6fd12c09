package probes_test

import (
	"bytes"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
)

func diff(t *testing.T, want, got any) {
	t.Helper()
	if d := cmp.Diff(want, got, cmpopts.EquateApprox(1e-3, 1e-9)); d != "" {
		t.Errorf("-want +got:\n%s", d)
	}
}

// A rig is a Sampler with the default cadences on a fake machine, in a test's virtual time.
type rig struct {
	*probes.Sampler
	*probetest.Fake
	energyReadings atomic.Int32
}

type countedSensor struct {
	sensor.Sensor
	readings *atomic.Int32
}

func (c countedSensor) Read() (sensor.Reading, error) {
	c.readings.Add(1)
	return c.Sensor.Read()
}

func onRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Fake: probetest.NewFake()}
		config := probes.Config{Probes: r.Config().Probes}
		open := config.Probes[0].Open
		config.Probes[0].Open = func() (sensor.Sensor, error) {
			s, err := open()
			return countedSensor{s, &r.energyReadings}, err
		}
		r.Sampler = probetest.Open(t, config)
		test(t, r)
	})
}

// settle waits as the pipeline does, then fills rec.
func settle(tb testing.TB, w *probes.Window, rec record.Record) record.Record {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !w.Settled(time.Now()); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Error("the window does not settle")
			break
		}
	}
	w.Fill(&rec)
	return rec
}

func request(s *probes.Sampler, d time.Duration) *probes.Window {
	w := s.Begin(time.Now())
	time.Sleep(d)
	w.End(time.Now())
	return w
}

func reply(ttftMs float64, tokens int, tokPerSec float64) (rec record.Record) {
	rec.TTFTClientMs, rec.CompletionTokens, rec.TokPerSec = &ttftMs, &tokens, &tokPerSec
	return rec
}

func TestFirstRequestAfterIdleGetsExactFigures(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		r.SetWatts(sensor.GPU, 1)
		time.Sleep(10*time.Minute + 17*time.Second)
		r.SetWatts(sensor.GPU, 40)
		w := r.Begin(time.Now())
		time.Sleep(time.Second)
		r.SetWatts(sensor.GPU, 20)
		time.Sleep(3100 * time.Millisecond)
		r.SetWatts(sensor.GPU, 1)
		w.End(time.Now())

		const gpuJoules, cpuJoules = 40 + 20*3.1, 5 * 4.1
		diff(t, record.Machine{
			PowerWatts: new(gpuJoules / 4.1), PowerSource: "fake",
			WattsByRail:  map[string]float64{"gpu": gpuJoules / 4.1, "cpu": 5},
			EnergyJoules: new(gpuJoules + cpuJoules), PrefillJoules: new(45.0), DecodeJoules: new(25 * 3.1),
			AboveIdleJoules: new(gpuJoules - 4.1), JoulesPerToken: new((gpuJoules + cpuJoules) / 155),
			TokPerSecPerWatt: new(50 / (gpuJoules / 4.1)),
			ThermalLevel:     "nominal", ThermalSpeedLimit: new(100), MemoryPressure: "normal",
			PowerMode: "automatic", OnBattery: new(false),
		}, settle(t, w, reply(1000, 155, 50)).Machine)
	})
}

func TestOverlapSharesJoulesButNotWatts(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		watch, other := r.Watch(), r.Begin(time.Now())
		w := request(r.Sampler, 2*time.Second)
		other.End(time.Now())
		rec := settle(t, w, reply(10, 100, 50))
		diff(t, new(20.0), rec.PowerWatts)
		diff(t, new(25.0), rec.EnergyJoules)
		diff(t, new(5.0), rec.TokPerSecPerWatt)
		diff(t, (*float64)(nil), rec.PrefillJoules) // 10 ms is too short to tell
		diff(t, new(25*0.995), rec.DecodeJoules)
		diff(t, probes.Power{GPUWatts: new(20.0), Source: "fake", WattsByRail: map[string]float64{"gpu": 20, "cpu": 5}}, watch.Stop(t.Context()))
	})
}

func TestShortOrSleptWindowGetsConditionButNoPower(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		short := request(r.Sampler, 200*time.Millisecond)
		if !short.Settled(time.Now()) {
			t.Error("a window that can get no figure waits for one")
		}
		var slept record.Record
		slept.Caveats = []record.Caveat{record.ClockJump}
		for _, rec := range []record.Record{settle(t, short, reply(10, 5, 50)), settle(t, request(r.Sampler, time.Second), slept)} {
			if rec.WattsByRail != nil || rec.EnergyJoules != nil || rec.PowerSource != "" || rec.ThermalLevel != "nominal" {
				t.Errorf("got %+v", rec.Machine)
			}
		}
	})
}

func TestWorstConditionDuringTheRequestOnly(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		w := r.Begin(time.Now())
		r.SetThermal(sensor.Serious)
		r.SetPressure(sensor.PressureWarn)
		r.SetPowerMode(sensor.LowPower)
		r.SetSupply(sensor.Battery)
		time.Sleep(2 * time.Second)
		for range 500 { // more changes than the log holds
			r.SetThermal(sensor.Fair)
			time.Sleep(2 * time.Second)
			r.SetThermal(sensor.Nominal)
			time.Sleep(2 * time.Second)
		}
		w.End(time.Now())
		rec := settle(t, w, record.Record{})
		diff(t, []any{"serious", new(50), "warn", "low", new(true)},
			[]any{rec.ThermalLevel, rec.ThermalSpeedLimit, rec.MemoryPressure, rec.PowerMode, rec.OnBattery})

		// The last reading at rest is hot, but the machine has cooled by the next request.
		r.SetThermal(sensor.Critical)
		time.Sleep(90 * time.Second)
		r.SetThermal(sensor.Nominal)
		diff(t, "nominal", settle(t, request(r.Sampler, 50*time.Millisecond), record.Record{}).ThermalLevel)
	})
}

func TestCadenceFollowsTrafficNotRequests(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		readingsDuring := func(f func()) int32 {
			before := r.energyReadings.Load()
			f()
			return r.energyReadings.Load() - before
		}
		if n := readingsDuring(func() {
			for range 10_000 {
				request(r.Sampler, 500*time.Microsecond)
				time.Sleep(500 * time.Microsecond)
			}
		}); n < 39 || n > 42 {
			t.Errorf("%d readings in 10 s of traffic, want 40", n)
		}
		// At 10 ms a reading, 360 an hour would be 0.1% of a core.
		if n := readingsDuring(func() { time.Sleep(time.Hour) }); n > 135 {
			t.Errorf("%d readings in an idle hour", n)
		}
	})
}

func TestNoSensorsSettlesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := probetest.Open(t, probetest.NoSensors())
		w := request(s, time.Second)
		start := time.Now()
		diff(t, record.Machine{}, settle(t, w, reply(100, 10, 10)).Machine)
		diff(t, probes.Power{}, s.Watch().Stop(t.Context()))
		s.Measure(t.Context())
		diff(t, time.Duration(0), time.Since(start))
	})
}

type hungSensor struct{ release chan struct{} }

func (h hungSensor) Read() (sensor.Reading, error) {
	<-h.release
	return sensor.Reading{}, nil
}
func (hungSensor) Dump(*bytes.Buffer) {}
func (hungSensor) Close()             {}

func TestHungSensorDelaysNeitherRequestNorExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := hungSensor{make(chan struct{})}
		defer close(hung.release)
		s := probes.Open(probes.Config{Probes: []sensor.Probe{{Energy: true, Open: func() (sensor.Sensor, error) { return hung, nil }}}})
		start := time.Now()
		diff(t, record.Machine{}, settle(t, request(s, time.Second), record.Record{}).Machine)
		diff(t, 1500*time.Millisecond, time.Since(start))
		s.Close()
	})
}

func TestNilWindowDoesNothing(t *testing.T) {
	var w *probes.Window
	w.End(time.Now())
	diff(t, record.Record{}, settle(t, w, record.Record{}))
}

func TestConcurrentRequestsAddUp(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		joules := make([]float64, 200)
		var group sync.WaitGroup
		for i := range joules {
			group.Go(func() {
				time.Sleep(time.Duration(i) * 10 * time.Millisecond)
				w := request(r.Sampler, time.Second)
				w.End(time.Now()) // a second End must not close another's window
				joules[i] = record.Or(settle(t, w, record.Record{}).EnergyJoules, math.NaN())
				r.Snapshot()
			})
		}
		group.Wait()
		var sum float64
		for _, j := range joules {
			sum += j
		}
		diff(t, 25*2.99, sum)
	})
}

func BenchmarkBeginEnd(b *testing.B) {
	s := probetest.Open(b, probetest.NewFake().Config())
	now := time.Now()
	for b.Loop() {
		now = now.Add(time.Microsecond)
		s.Begin(now).End(now)
	}
}

func BenchmarkFill(b *testing.B) {
	s := probetest.Open(b, probetest.NewMac(b).Config())
	for range 1000 {
		defer s.Begin(time.Now()).End(time.Now().Add(time.Minute))
	}
	w := request(s, time.Second)
	rec := settle(b, w, reply(400, 30, 50))
	if rec.PrefillJoules == nil {
		b.Fatal("the window has no figures")
	}
	for b.Loop() {
		w.Fill(&rec)
	}
}
