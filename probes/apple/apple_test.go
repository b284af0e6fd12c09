package apple_test

import (
	"encoding/csv"
	"math"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/probes/apple"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sensor"
)

const power = "power (IOReport)"

func probe(mac *probetest.Mac, name string) sensor.Probe {
	return probetest.Named(apple.Probes(mac.Config().Apple), name)
}

// watts takes two readings, and divides by the channels' own times.
func watts(t *testing.T, s sensor.Sensor, apart time.Duration) map[string]float64 {
	t.Helper()
	before := probetest.Read(t, s).Counters
	time.Sleep(apart)
	byRail := map[string]float64{}
	for i, c := range probetest.Read(t, s).Counters {
		if c.At.After(before[i].At) {
			byRail[c.Rail] += (c.Joules - before[i].Joules) / c.At.Sub(before[i].At).Seconds()
		}
	}
	return byRail
}

func wantWatts(t *testing.T, want, got map[string]float64) {
	t.Helper()
	if d := cmp.Diff(want, got, cmpopts.EquateApprox(0.01, 0)); d != "" {
		t.Errorf("watts -want +got:\n%s", d)
	}
}

func channelsByChip(t *testing.T) map[string][][]string {
	t.Helper()
	table, err := os.ReadFile("testdata/channels.tsv")
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(strings.NewReader(string(table)))
	reader.Comma, reader.Comment = '\t', '#'
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	chips := map[string][][]string{}
	for _, row := range rows[1:] {
		chips[row[0]] = append(chips[row[0]], row[1:])
	}
	return chips
}

func TestEachChipGivesItsWatts(t *testing.T) {
	for chip, channels := range channelsByChip(t) {
		t.Run(chip, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mac := probetest.NewBareMac(t)
				mac.UseVirtualTime()
				want := map[string]float64{}
				for i, c := range channels {
					group, subgroup, _ := strings.Cut(c[3], "/")
					mac.AddChannel(group, subgroup, c[0], c[1], float64(10+i)) // no two alike
					want[c[2]] += float64(10 + i)
				}
				if want["gpu"] == 0 && want["gpu_fallback"] > 0 {
					want["gpu"] = want["gpu_fallback"]
				}
				delete(want, "gpu_fallback")
				delete(want, "skip")
				s := probetest.OpenSensor(t, probe(mac, power))
				if len(want) > 0 {
					wantWatts(t, want, watts(t, s, 60*time.Millisecond))
				} else if reading, err := s.Read(); err == nil || len(reading.Counters) > 0 {
					t.Errorf("parts without their totals gave %v, %v", reading.Counters, err)
				}
			})
		})
	}
}

func TestTenThousandSamplesHoldNothing(t *testing.T) {
	mac := probetest.NewMac(t)
	s := probetest.OpenSensor(t, probe(mac, power))
	held := mac.Live()
	for i := range 10_000 {
		if n := len(probetest.Read(t, s).Counters); n != 3 {
			t.Fatalf("sample %d has %d counters", i, n)
		}
		if i%1000 == 0 {
			runtime.GC()
		}
	}
	if live, misuse := mac.Live(), mac.Misuse(); live != held || misuse != "" {
		t.Errorf("%d objects grew to %d; misuse: %q", held, live, misuse)
	}
}

func TestStandInCatchesASecondRelease(t *testing.T) {
	mac := probetest.NewMac(t)
	s, err := probe(mac, power).Open()
	if err != nil || mac.Live() == 0 {
		t.Fatalf("%d objects, %v", mac.Live(), err)
	}
	s.Close()
	s.Close()
	if misuse := mac.Misuse(); !strings.Contains(misuse, "after release") {
		t.Errorf("misuse = %q", misuse)
	}
}

func TestNullResults(t *testing.T) {
	if _, err := probetest.OpenSensor(t, probe(probetest.NewBareMac(t), power)).Read(); err == nil {
		t.Error("read without channels")
	}
	for _, setting := range []string{"no_subscription", "no_subscribed"} {
		mac := probetest.NewMac(t)
		mac.Set(setting, 1)
		if _, err := probe(mac, power).Open(); err == nil {
			t.Errorf("opened with %s", setting)
		}
	}
	mac := probetest.NewMac(t)
	mac.Set("no_sample", 1)
	if _, err := probetest.OpenSensor(t, probe(mac, power)).Read(); err == nil {
		t.Error("read a NULL sample")
	}
	mac.Set("smc", 0)
	if _, err := probe(mac, "die temperature (SMC)").Open(); err == nil {
		t.Error("opened a missing SMC")
	}
}

func TestOddChannels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mac := probetest.NewBareMac(t)
		mac.UseVirtualTime()
		mac.AddChannel("Energy Model", "", "GPU Energy", " uJ ", 20)
		mac.AddChannel("Energy Model", "", "ANE0", "mJ", 0)
		mac.AddChannel("Energy Model", "", "DRAM0_0", "", 3)
		mac.AddChannel("Energy Model", "", "DRAM0_1", "kWh", 3)
		mac.AddChannel("Energy Model", "", "DCS", "mJ", 3)
		mac.SetChannel("DCS", "invalid", 1)
		mac.AddChannel("Energy Model", "", "CPU Energy", "mJ", 3)
		mac.SetChannel("CPU Energy", "stuck", 1)
		wantWatts(t, map[string]float64{"gpu": 20, "ane": 0}, watts(t, probetest.OpenSensor(t, probe(mac, power)), 60*time.Millisecond))
	})
}

func TestBatchesAreDividedByTheirOwnTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mac := probetest.NewMac(t)
		mac.UseVirtualTime()
		mac.SetChannel("CPU Energy", "batch", 0.2)
		wantWatts(t, map[string]float64{"gpu": 20, "cpu": 5, "dram": 2}, watts(t, probetest.OpenSensor(t, probe(mac, power)), 300*time.Millisecond))
	})
}

func TestThawAndResetShowInTheCounter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mac := probetest.NewMac(t)
		mac.UseVirtualTime()
		mac.SetChannel("CPU Energy", "frozen", 300)
		s := probetest.OpenSensor(t, probe(mac, power))
		before := probetest.Read(t, s).Counters
		mac.SetChannel("CPU Energy", "frozen", -1)
		mac.SetChannel("GPU Energy", "reset", 0)
		after := probetest.Read(t, s).Counters
		if gap := after[1].At.Sub(before[1].At).Seconds(); gap < 299 || math.Abs((after[1].Joules-before[1].Joules)/gap-5) > 0.01 {
			t.Errorf("the jump is not spread over the freeze: %+v, then %+v", before[1], after[1])
		}
		if after[0].Joules >= before[0].Joules {
			t.Errorf("the reset is hidden: %+v, then %+v", before[0], after[0])
		}
	})
}

func TestUndatedBatchesAdmitTheirLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mac := probetest.NewMac(t)
		mac.UseVirtualTime()
		mac.Set("no_stamps", 1)
		mac.SetChannel("CPU Energy", "batch", 1)
		s := probetest.OpenSensor(t, probe(mac, power))
		for range 6 {
			probetest.Read(t, s)
			time.Sleep(250 * time.Millisecond)
		}
		for _, c := range probetest.Read(t, s).Counters {
			if (c.Lag > 0) != (c.Rail == sensor.CPU) {
				t.Errorf("%+v", c)
			}
		}
	})
}

func TestConditions(t *testing.T) {
	mac := probetest.NewBareMac(t)
	for _, c := range []struct {
		probe, setting string
		value          float64
		want           sensor.Condition
	}{
		{"thermal level", "thermal", 1, sensor.Condition{Thermal: sensor.Fair}},
		{"thermal level", "thermal", 3, sensor.Condition{Thermal: sensor.Critical}},
		{"thermal level", "thermal", 4, sensor.Condition{Thermal: sensor.Critical}},
		{"thermal level", "thermal", 30, sensor.Condition{}},
		{"memory pressure", "pressure", 2, sensor.Condition{Pressure: sensor.PressureWarn}},
		{"memory pressure", "pressure", 4, sensor.Condition{Pressure: sensor.PressureCritical}},
		{"memory pressure", "pressure", 3, sensor.Condition{}},
		{"battery", "battery_seconds", -1, sensor.Condition{Supply: sensor.Battery}},
		{"battery", "battery_seconds", 7200, sensor.Condition{Supply: sensor.Battery}},
	} {
		mac.Set(c.setting, c.value)
		reading, err := probetest.OpenSensor(t, probe(mac, c.probe)).Read()
		if reading.Condition != c.want || (err != nil) != (c.want == sensor.Condition{}) {
			t.Errorf("%s %v gave %+v, %v", c.setting, c.value, reading.Condition, err)
		}
	}
}

func TestProcessMemory(t *testing.T) {
	system, err := apple.Processes(probetest.NewBareMac(t).Config().Apple)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := system.Memory(42); got != (process.Memory{Footprint: 5 << 30, Resident: 9 << 30}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := system.Memory(1); err == nil {
		t.Error("another user's process has a figure")
	}
}
