package probes_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
)

// These tests are of IOReport's ways of failing, most of which came with macOS 27.

type rails = map[string]float64

var (
	allRails = rails{"gpu": 20, "cpu": 5, "dram": 2}
	gpuOnly  = rails{"gpu": 20}
)

// macOS27 returns with the rails frozen for five minutes, and due to catch up in 25.
func macOS27(mac *probetest.Mac) {
	mac.Set("catch_up", 1800)
	time.Sleep(5 * time.Minute)
}

// wantEnergy requires the joules of exactly those rails.
func wantEnergy(t *testing.T, s *probes.Sampler, length time.Duration, watts rails, source string) {
	t.Helper()
	rec := measured(t, s, length)
	diff(t, []any{watts, new(lo.Sum(lo.Values(watts)) * length.Seconds()), source}, []any{rec.WattsByRail, rec.EnergyJoules, rec.PowerSource})
}

func TestFrozenRailsComeFromLiveSources(t *testing.T) {
	const estimated = "ioreport+pmp-estimate+smc-estimate"
	dies := func(mac *probetest.Mac) {
		mac.AddChannel("PMP0", "Energy", "PACC0", "", 2)
		mac.AddChannel("PMP1", "Energy", "MACC1", "", 3)
	}
	withCPU, withDRAM := rails{"gpu": 20, "cpu": 5}, rails{"gpu": 20, "dram": 2}
	estimatesAnd := func(change func(*probetest.Mac)) func(*probetest.Mac) {
		return func(mac *probetest.Mac) { mac.AddEstimates(); change(mac) }
	}
	for name, c := range map[string]struct {
		setUp  func(*probetest.Mac)
		watts  rails
		source string
	}{
		"none, as on M2":               {func(*probetest.Mac) {}, gpuOnly, "ioreport"},
		"estimates, as on M5":          {(*probetest.Mac).AddEstimates, allRails, estimated},
		"a group for each die":         {dies, withCPU, "ioreport+pmp-estimate"},
		"dies beside the plain group":  {estimatesAnd(dies), allRails, estimated},
		"one die is refused":           {func(m *probetest.Mac) { dies(m); m.SetChannel("MACC1", "refused", 1) }, gpuOnly, "ioreport"},
		"bands that are not watts":     {estimatesAnd(func(m *probetest.Mac) { m.SetChannel("EACC0", "invalid", 1) }), withDRAM, "ioreport+smc-estimate"},
		"a cluster above the top band": {estimatesAnd(func(m *probetest.Mac) { m.AddChannel("PMP", "Energy", "PACC1", "", 50) }), withDRAM, "ioreport+smc-estimate"},
		"a key that reads as noise":    {estimatesAnd(func(m *probetest.Mac) { m.SetKey("PZD2", math.Inf(1)) }), withCPU, "ioreport+pmp-estimate"},
		"counters, as on M1": {estimatesAnd(func(m *probetest.Mac) {
			for name, watts := range (rails{"ECPU": 1, "PCPU": 4, "PCORE0": 2, "DRAM": 2, "GPU": 19}) {
				m.AddChannel("PMP", "Energy Counters", name, "mJ", watts)
			}
		}), allRails, "ioreport+pmp"},
	} {
		t.Run(name, func(t *testing.T) {
			onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
				c.setUp(mac)
				macOS27(mac)
				s := open()
				wantEnergy(t, s, 3*time.Second, c.watts, c.source)
				time.Sleep(100 * time.Second)
				wantEnergy(t, s, 3*time.Second, c.watts, c.source)
				now := rails{}
				for _, rail := range s.Snapshot().Rails {
					now[rail.Name] = rail.Watts
				}
				diff(t, c.watts, now)
			})
		})
	}
}

func TestDoctorNamesRailsWithoutALiveSource(t *testing.T) {
	onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
		mac.SetKey("PZD1", 2)
		mac.AddChannel("Energy Model", "", "DCS", "mJ", 1)
		macOS27(mac)
		diff(t, probes.Absent, statuses(open().Health(t.Context()))["power rails: cpu, dcs"])
	})
}

func TestCatchUpLandsOnNoRequest(t *testing.T) {
	for name, c := range map[string]struct {
		setUp  func(*probetest.Mac)
		watts  rails
		source string
	}{
		"no other source": {func(*probetest.Mac) {}, gpuOnly, "ioreport"},
		"no stamps":       {func(m *probetest.Mac) { m.Set("no_stamps", 1) }, gpuOnly, "ioreport"},
		"standing stamp":  {func(m *probetest.Mac) { m.SetChannel("CPU Energy", "undated", 0) }, gpuOnly, "ioreport"},
		"estimates":       {(*probetest.Mac).AddEstimates, allRails, "ioreport+pmp-estimate+smc-estimate"},
	} {
		t.Run(name, func(t *testing.T) {
			onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
				c.setUp(mac)
				mac.Set("catch_up", 60)
				time.Sleep(20 * time.Second)
				s := open()
				time.Sleep(33 * time.Second)
				for range 8 { // before, across and after
					wantEnergy(t, s, 3*time.Second, c.watts, c.source)
				}
				for _, rail := range s.Snapshot().Rails {
					if rail.Name == "cpu" && rail.Source == "ioreport" {
						t.Errorf("one catch-up passes for a working counter: %+v", rail)
					}
				}
				time.Sleep(42 * time.Second)
				wantEnergy(t, s, 62*time.Second, c.watts, c.source) // from one catch-up to the next
			})
		})
	}
}

func TestEstimatesServeOnlyWhileTheCountersFail(t *testing.T) {
	onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
		mac.AddEstimates()
		mac.SetChannel("CPU Energy", "batch", 2)
		s := open()
		time.Sleep(time.Minute)
		// Too short for the batches. An estimate would not compare with the longer requests.
		rec := measured(t, s, time.Second)
		diff(t, record.Machine{PowerWatts: new(20.0)}, record.Machine{PowerWatts: rec.PowerWatts, WattsByRail: rec.WattsByRail, EnergyJoules: rec.EnergyJoules})
		wantEnergy(t, s, 8*time.Second, allRails, "ioreport")

		mac.SetChannel("CPU Energy", "frozen", 0)
		time.Sleep(time.Minute)
		wantEnergy(t, s, 8*time.Second, allRails, "ioreport+pmp-estimate")

		mac.SetChannel("CPU Energy", "frozen", -1)
		time.Sleep(time.Minute)
		wantEnergy(t, s, 8*time.Second, allRails, "ioreport")
	})
}

func TestValueThatMovesUnderAStandingStamp(t *testing.T) {
	for _, age := range []float64{0, 600} {
		onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
			for _, name := range []string{"GPU Energy", "CPU Energy", "DRAM"} {
				mac.SetChannel(name, "undated", age)
			}
			s := open()
			wantEnergy(t, s, 3*time.Second, allRails, "ioreport")
			time.Sleep(100 * time.Second)
			wantEnergy(t, s, time.Second, allRails, "ioreport")
		})
	}
}

func TestRefusedGroupCostsItsOwnChannelsOnly(t *testing.T) {
	for refused, group := range map[string]string{"GPUPH": "GPU Stats", "ANE": "PMP"} {
		onMac(t, func(t *testing.T, mac *probetest.Mac, open func() *probes.Sampler) {
			mac.AddChannel("PMP", "Energy Counters", "ANE", "mJ", 0)
			mac.SetChannel(refused, "refused", 1)
			s := open()
			rec := measured(t, s, 3*time.Second)
			diff(t, []any{new(81.0), group != "PMP", group == "PMP"}, []any{rec.EnergyJoules, lo.HasKey(rec.WattsByRail, "ane"), rec.GPUClockMHz != nil})
			if reason := s.Health(t.Context())[0].Reason; !strings.HasSuffix(reason, "refused the subscription to "+group) {
				t.Errorf("the reason is %q", reason)
			}
		})
	}
}
