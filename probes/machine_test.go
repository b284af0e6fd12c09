package probes_test

import (
	"encoding/json"
	"os"
	"runtime"
	"strings"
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

// These tests go through the real bindings.

func wantWatts(t *testing.T, want, got map[string]float64) {
	t.Helper()
	if d := cmp.Diff(want, got, cmpopts.EquateApprox(0.01, 0)); d != "" {
		t.Errorf("watts -want +got:\n%s", d)
	}
}

func statuses(health []probes.Health) map[string]probes.Status {
	byName := map[string]probes.Status{}
	for _, h := range health {
		byName[h.Sensor] = h.Status
	}
	return byName
}

func TestMacFillsARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mac := probetest.NewMac(t)
		mac.UseVirtualTime()
		mac.Set("thermal", 2)
		mac.AddEstimates()
		s := probetest.Open(t, mac.Config())
		rec := settle(t, request(s, time.Second), reply(500, 25, 50))
		wantWatts(t, map[string]float64{"gpu": 20, "cpu": 5, "dram": 2}, rec.WattsByRail)
		diff(t, []any{probetest.Chip, probetest.OSVersion, "ioreport", "serious", true},
			[]any{rec.HWChip, rec.OSVersion, rec.PowerSource, rec.ThermalLevel, rec.EnergyJoules != nil})
		for _, h := range s.Health(t.Context()) {
			diff(t, probes.Health{Sensor: h.Sensor, Status: probes.Working}, h)
		}
	})
}

func TestMacSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const gib = 1 << 30
		mac := probetest.NewMac(t)
		mac.UseVirtualTime()
		s := probetest.Open(t, mac.Config())
		watch := s.Watch()
		time.Sleep(200 * time.Millisecond)
		snapshot := s.Measure(t.Context())
		watch.Stop(t.Context())
		diff(t, sensor.State{
			Thermal: "nominal", Pressure: "normal", PowerMode: "automatic", Supply: "mains",
			GPUs:         []sensor.GPUState{{ID: "gpu", Busy: new(0.75), ClockMHz: new(probetest.GPUClockMHz)}},
			Temperatures: []sensor.Temperature{{ID: "cpu", Celsius: 62.5}, {ID: "gpu", Celsius: 71.5}},
			MemoryTotal:  new(int64(64 * gib)), MemoryUsed: new(int64(25 * gib)), SwapUsed: new(int64(5 * gib)),
			SwapIn: new(int64(0)), SwapOut: new(int64(0)),
		}, snapshot.State)
		diff(t, new(probetest.SystemWatts), snapshot.SystemWatts)
		watts := map[string]float64{}
		for _, rail := range snapshot.Rails {
			watts[rail.Name] = rail.Watts
		}
		wantWatts(t, map[string]float64{"gpu": 20, "cpu": 5, "dram": 2}, watts)
		if text, err := json.Marshal(snapshot); err != nil || !strings.Contains(string(text), `"thermal_speed_limit":100`) {
			t.Errorf("JSON is %s, %v", text, err)
		}

		var dump strings.Builder
		if err := s.Dump(&dump); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"Apple M4 Pro, macOS 26.1", "Energy Model\tPACC0_CPU\tmJ", "GPUPH", `"Tg0D"	71.5`, `"power_mode":"automatic"`} {
			if !strings.Contains(dump.String(), want) {
				t.Errorf("the dump lacks %q:\n%s", want, &dump)
			}
		}
	})
}

func TestMissingLibraryOrSymbolCostsItsReadingOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mac := probetest.NewMac(t)
		mac.UseVirtualTime()
		config := mac.Config()
		config.Apple.IOKit = "/no/such/library"
		config.Apple.IOReport = probetest.NewNVIDIA(t).Path // loads, but has none of the symbols
		health := probetest.Open(t, config).Health(t.Context())
		diff(t, map[string]probes.Status{
			"power (IOReport)": probes.Broken, "battery": probes.Broken, "die temperature (SMC)": probes.Broken,
			"thermal level": probes.Working, "memory pressure": probes.Working, "memory and swap": probes.Working,
			"power mode (pmset)": probes.Working, "swap traffic": probes.Working, "system power (SMC)": probes.Broken,
			"CPU power estimate (PMP)": probes.Broken, "memory power estimate (SMC)": probes.Broken,
		}, statuses(health))
		if !strings.Contains(health[0].Reason, "has no function IOReport") {
			t.Errorf("the reason is %q", health[0].Reason)
		}
	})
}

func TestNVIDIAFillsARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gpu := probetest.NewNVIDIA(t)
		gpu.UseVirtualTime()
		gpu.Set("gpus", 2)
		s := probetest.Open(t, gpu.Config())
		rec := settle(t, request(s, 2*time.Second), record.Record{})
		wantWatts(t, map[string]float64{"gpu": 40}, rec.WattsByRail)
		diff(t, []any{"nvml", new(probetest.GPUClockMHz)}, []any{rec.PowerSource, rec.GPUClockMHz})
	})
}

func TestEveryMissingSensorSaysWhy(t *testing.T) {
	s := probetest.Open(t, probes.Config{Platform: "linux", NVML: "/no/such/library", Root: t.TempDir()})
	health := s.Health(t.Context())
	diff(t, 11, len(health))
	for _, h := range health {
		if h.Status == probes.Working || h.Reason == "" || h.Fix == "" {
			t.Errorf("%+v", h)
		}
	}
}

func TestThisMachine(t *testing.T) {
	s := probetest.Open(t, probes.Config{})
	host, snapshot := s.Host(), s.Snapshot()
	name, _ := os.Hostname()
	diff(t, []any{name, runtime.GOARCH, &host.MemoryBytes}, []any{host.Name, host.Arch, snapshot.MemoryTotal})
	if used := record.Or(snapshot.MemoryUsed, 0); used <= 0 || used > host.MemoryBytes || host.OSVersion == "" || snapshot.SwapIn == nil {
		t.Errorf("%d bytes used on %+v", used, host)
	}
}

func TestChannelWithoutAValueIsAbsentUntilItHasOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mac := probetest.NewMac(t)
		mac.UseVirtualTime()
		mac.SetChannel("DRAM", "invalid", 1)
		s := probetest.Open(t, mac.Config())
		wantWatts(t, map[string]float64{"gpu": 20, "cpu": 5}, settle(t, request(s, time.Second), record.Record{}).WattsByRail)

		mac.SetChannel("DRAM", "invalid", 0)
		start := time.Now()
		s.Refresh(t.Context())
		wantWatts(t, map[string]float64{"gpu": 20, "cpu": 5, "dram": 2}, settle(t, request(s, time.Second), record.Record{}).WattsByRail)
		for _, rail := range s.Snapshot().Rails {
			if rail.Name == sensor.DRAM && rail.Joules > probetest.DRAMWatts*(time.Since(start).Seconds()+1) {
				t.Errorf("energy since boot was counted: %+v", rail)
			}
		}
	})
}
