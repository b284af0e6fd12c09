package nvml_test

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/probes/nvml"
	"asiai-proxy/probes/sensor"
)

func power(gpu *probetest.NVIDIA) sensor.Probe { return nvml.Probes(gpu.Path)[0] }
func state(gpu *probetest.NVIDIA) sensor.Probe { return nvml.Probes(gpu.Path)[1] }

func TestTenThousandReadingsHoldNothing(t *testing.T) {
	gpu := probetest.NewNVIDIA(t)
	energy, heat := probetest.OpenSensor(t, power(gpu)), probetest.OpenSensor(t, state(gpu))
	last := float64(1<<33) / 1e3 // the stand-in starts beyond 32 bits
	for range 10_000 {
		probetest.Read(t, heat)
		joules := probetest.Read(t, energy).Counters[0].Joules
		if joules < last {
			t.Fatalf("%v J after %v J", joules, last)
		}
		last = joules
	}
	if live := gpu.Live(); live != 2 {
		t.Errorf("%d sessions are open", live)
	}
}

func TestGPUWithoutACounterIsIntegrated(t *testing.T) {
	gpu := probetest.NewNVIDIA(t)
	gpu.Set("energy_code", 3)
	s := probetest.OpenSensor(t, power(gpu))
	a := probetest.Read(t, s).Counters[0]
	time.Sleep(time.Millisecond)
	b := probetest.Read(t, s).Counters[0]
	if watts := (b.Joules - a.Joules) / b.At.Sub(a.At).Seconds(); math.Abs(watts-probetest.GPUWatts) > 1e-6 {
		t.Errorf("got %v W", watts)
	}
	var dump bytes.Buffer
	s.Dump(&dump)
	if !strings.Contains(dump.String(), "(code 3)\t20000 mW") {
		t.Errorf("the dump is %q", &dump)
	}
}

func TestLostGPUGivesNoCounter(t *testing.T) {
	gpu := probetest.NewNVIDIA(t)
	s := probetest.OpenSensor(t, power(gpu))
	gpu.Set("energy_code", 15)
	if reading, err := s.Read(); len(reading.Counters) > 0 || err == nil || !strings.Contains(err.Error(), "GPU is lost") {
		t.Errorf("got %v, %v", reading.Counters, err)
	}
}

func TestOpeningTellsAbsentFromBroken(t *testing.T) {
	for _, c := range []struct {
		setting string
		value   float64
		absent  bool
	}{{"init_code", 9, true}, {"init_code", 18, false}, {"gpus", 0, true}} {
		gpu := probetest.NewNVIDIA(t)
		gpu.Set(c.setting, c.value)
		_, err := power(gpu).Open()
		if problem, ok := errors.AsType[*sensor.Problem](err); !ok || problem.Absent != c.absent || problem.Fix == "" {
			t.Errorf("%+v gave %#v", c, err)
		}
	}
}

func TestState(t *testing.T) {
	gpu := probetest.NewNVIDIA(t)
	s := probetest.OpenSensor(t, state(gpu))
	for _, c := range []struct {
		mask    float64
		level   sensor.Thermal
		reasons []string
	}{
		{0x13, sensor.Nominal, nil},
		{0x84, sensor.Nominal, []string{"power_cap", "power_brake"}},
		{0x20, sensor.Fair, []string{"software_thermal"}},
		{0x68, sensor.Serious, []string{"hardware_slowdown", "software_thermal", "hardware_thermal"}},
	} {
		gpu.Set("reasons", c.mask)
		want := sensor.State{
			Thermal: c.level, ThrottleReasons: c.reasons,
			GPUs: []sensor.GPUState{{
				ID: "nvidia0", Name: "Stand-in GPU", Busy: new(0.75), ClockMHz: new(probetest.GPUClockMHz), MemoryUsed: new(int64(6 << 30)), MemoryTotal: new(int64(24 << 30)),
			}},
			Temperatures: []sensor.Temperature{{ID: "nvidia0", Celsius: 66}},
		}
		if d := cmp.Diff(want, probetest.Read(t, s).State); d != "" {
			t.Error(d)
		}
	}
}

func TestProcessMemory(t *testing.T) {
	gpu := probetest.NewNVIDIA(t)
	gpu.Set("gpus", 2)
	gpu.Set("processes", 100) // more than the first buffer holds
	want := map[int]int64{}
	for i := range 100 {
		want[1000+i] = 10 << 30
	}
	if d := cmp.Diff(want, nvml.ProcessMemory(gpu.Path)); d != "" {
		t.Error(d)
	}
}
