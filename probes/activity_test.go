package probes_test

import (
	"math"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
)

// onMac runs a test at the default cadences, in virtual time. open starts the Sampler.
func onMac(t *testing.T, test func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		mac := probetest.NewMac(t)
		mac.UseVirtualTime()
		config := mac.Config()
		config.Interval = 0
		test(t, mac, func() *probes.Sampler { return probetest.Open(t, config) })
	})
}

func measured(t *testing.T, s *probes.Sampler, d time.Duration) record.Record {
	t.Helper()
	return settle(t, request(s, d), record.Record{})
}

func TestMacGivesSystemWattsClockAndSwap(t *testing.T) {
	onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
		const page = 16384
		mac.Set("swap_in_rate", 100)
		mac.Set("swap_out_rate", 40)
		s := open()
		time.Sleep(47 * time.Second)
		rec := measured(t, s, 3*time.Second)
		diff(t, []any{new(probetest.SystemWatts), new(probetest.GPUClockMHz), new(int64(300 * page)), new(int64(120 * page)), new(81.0)},
			[]any{rec.SystemWatts, rec.GPUClockMHz, rec.SwapInBytes, rec.SwapOutBytes, rec.EnergyJoules})
		diff(t, map[string]float64{"gpu": 20, "cpu": 5, "dram": 2}, rec.WattsByRail)
	})
}

func TestSystemWattsAllowForTheSMCsDelay(t *testing.T) {
	onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
		mac.SetKey("PSTR", 8)
		s := open()
		time.Sleep(47 * time.Second)
		time.AfterFunc(900*time.Millisecond, func() { mac.SetKey("PSTR", 80) })
		diff(t, new(80.0), measured(t, s, 4*time.Second).SystemWatts)
		diff(t, (*float64)(nil), measured(t, s, time.Second).SystemWatts)
	})
}

func TestSupplysWattsCountOnlyWithoutABattery(t *testing.T) {
	for name, c := range map[string]struct {
		driver, installed float64
		want              *float64
	}{
		"laptop":                      {1, 1, nil},
		"a driver that does not tell": {1, -1, nil},
		"desktop":                     {0, 0, new(6.5)},
		"desktop with the driver":     {1, 0, new(6.5)},
	} {
		t.Run(name, func(t *testing.T) {
			onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
				mac.Set("battery_driver", c.driver)
				mac.Set("battery_installed", c.installed)
				mac.SetKey("PSTR", 0)
				mac.SetKey("PDTR", 0)
				mac.SetKey("PD0R", 6.5)
				diff(t, c.want, measured(t, open(), 4*time.Second).SystemWatts)
			})
		})
	}
}

func TestNoClockWithoutATableOrWork(t *testing.T) {
	for setting, value := range map[string]float64{"gpu_clocks": 1, "gpu_busy": 0.02} {
		onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
			mac.Set(setting, value)
			s := open()
			diff(t, (*float64)(nil), measured(t, s, 3*time.Second).GPUClockMHz)
			if s.Snapshot().GPUs[0].Busy == nil {
				t.Errorf("with %s %v the busy share is lost too", setting, value)
			}
		})
	}
}

func TestRefusedCountOfStatisticsIsAskedAgain(t *testing.T) {
	for _, words := range []float64{38, 62, 104} {
		onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
			mac.Set("vm_words", words)
			s := open()
			mac.Set("vm_cached", 1)
			now := s.Refresh(t.Context())
			diff(t, []any{new(int64(25 << 30)), new(int64(0))}, []any{now.MemoryUsed, now.SwapIn})
		})
	}
}

func TestActivityIsThatOfTheRequestOnly(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		r.SetSwapping(1e6, 1e6)
		r.SetGPUClock(400)
		r.SetWatts(sensor.System, 9)
		time.Sleep(100 * time.Second)
		r.SetSwapping(0, 1000)
		r.SetGPUClock(1400)
		r.SetWatts(sensor.System, 60)
		time.AfterFunc(3100*time.Millisecond, func() { r.SetGPUClock(1000) })
		rec := measured(t, r.Sampler, 4*time.Second)
		diff(t, []any{new(int64(0)), new(1300.0), new(60.0), new(100.0)}, []any{rec.SwapInBytes, rec.GPUClockMHz, rec.SystemWatts, rec.EnergyJoules})
		if out := record.Or(rec.SwapOutBytes, 0); math.Abs(float64(out)-4000) > 1 {
			t.Errorf("%d bytes swapped out, want 4000", out)
		}
	})
}

func TestLinuxSwapTrafficNeedsNoPowerSensor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := t.TempDir()
		count := func(text string) {
			probetest.WriteFiles(t, root, map[string]string{"proc/vmstat": "pgpgin 5\n" + text})
		}
		count("pswpin 1000\npswpout 2000")
		s := probetest.Open(t, probes.Config{Platform: "linux", NVML: "/no/such/library", Root: root})
		time.AfterFunc(600*time.Millisecond, func() { count("pswpin 1007\npswpout 2003") })
		rec, page := measured(t, s, time.Second), int64(os.Getpagesize())
		diff(t, record.Machine{SwapInBytes: new(7 * page), SwapOutBytes: new(3 * page)}, rec.Machine)

		time.AfterFunc(600*time.Millisecond, func() { count("pswpin 1\npswpout 1") })
		diff(t, record.Machine{}, measured(t, s, time.Second).Machine)
	})
}
