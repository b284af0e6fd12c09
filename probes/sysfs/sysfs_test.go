package sysfs_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
	"asiai-proxy/probes/sysfs"
)

type files = map[string]string

const (
	powercap = "sys/class/powercap/"
	hwmon    = "sys/class/hwmon/hwmon3/"
	zone     = "sys/class/thermal/thermal_zone0/"
	supply   = "sys/class/power_supply/"
	rapl     = "CPU power (RAPL)"
)

func workstation(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for id, name := range map[string]string{
		"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "dram",
		"intel-rapl:1": "psys", "intel-rapl-mmio:0": "package-0",
	} {
		probetest.WriteFiles(t, filepath.Join(root, powercap, id), files{"name": name, "energy_uj": "262100000000", "max_energy_range_uj": "262143000000"})
	}
	probetest.WriteFiles(t, root, files{
		hwmon + "name": "amdgpu", hwmon + "power1_average": "150000000", hwmon + "temp1_input": "61000", hwmon + "freq1_input": "2400000000",
		hwmon + "device/gpu_busy_percent": "90", hwmon + "device/mem_info_vram_used": "100", hwmon + "device/mem_info_vram_total": "800",
		"sys/class/hwmon/hwmon0/name": "nvme", "sys/class/hwmon/hwmon0/power1_input": "3000000",
		zone + "type": "acpitz", zone + "temp": "55500",
		zone + "trip_point_0_type": "active", zone + "trip_point_0_temp": "40000",
		zone + "trip_point_1_type": "passive", zone + "trip_point_1_temp": "90000",
		zone + "trip_point_2_type": "passive", zone + "trip_point_2_temp": "-274000",
		zone + "trip_point_3_type": "hot", zone + "trip_point_3_temp": "100000",
		supply + "BAT0/type": "Battery", supply + "BAT0/status": "Not charging",
		supply + "mouse/type": "Battery", supply + "mouse/scope": "Device", supply + "mouse/status": "Discharging",
		"sys/firmware/acpi/platform_profile": "balanced",
		"proc/pressure/memory":               "some avg10=0.50 avg60=20.00 avg300=0.00 total=1\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=1",
		"proc/meminfo":                       "MemTotal:   1000 kB\nMemFree: 1 kB\nMemAvailable: 400 kB\nSwapTotal: 50 kB\nSwapFree: 40 kB",
		"proc/cpuinfo":                       "processor\t: 0\nmodel\t\t: 97\nmodel name\t: AMD Ryzen 9 7950X",
		"proc/sys/kernel/osrelease":          "6.12.0",
		"etc/os-release":                     "NAME=x\nPRETTY_NAME=\"Debian GNU/Linux 13\"",
	})
	return root
}

func diff(t *testing.T, want, got any) {
	t.Helper()
	if d := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); d != "" {
		t.Errorf("-want +got:\n%s", d)
	}
}

func open(t *testing.T, root, name string) sensor.Sensor {
	t.Helper()
	return probetest.OpenSensor(t, probetest.Named(sysfs.Probes(root), name))
}

func joulesByRail(t *testing.T, s sensor.Sensor) map[string]float64 {
	t.Helper()
	joules := map[string]float64{}
	for _, c := range probetest.Read(t, s).Counters {
		joules[c.Rail] += c.Joules
	}
	return joules
}

func TestStateAndHost(t *testing.T) {
	root := workstation(t)
	s := probetest.Open(t, probes.Config{Platform: "linux", Root: root, NVML: "/no/such/library"})
	diff(t, sensor.State{
		Thermal: "nominal", Pressure: "normal", PowerMode: "automatic", Supply: "mains",
		GPUs:         []sensor.GPUState{{ID: "amdgpu-hwmon3", Busy: new(0.9), ClockMHz: new(2400.0), MemoryUsed: new(int64(100)), MemoryTotal: new(int64(800))}},
		Temperatures: []sensor.Temperature{{ID: "amdgpu-hwmon3", Celsius: 61}, {ID: "acpitz-zone0", Celsius: 55.5}},
		MemoryTotal:  new(int64(1000 << 10)), MemoryUsed: new(int64(600 << 10)), SwapUsed: new(int64(10 << 10)),
	}, s.Snapshot().State)
	diff(t, sensor.Host{Chip: "AMD Ryzen 9 7950X", OSVersion: "Debian GNU/Linux 13, kernel 6.12.0", MemoryBytes: 1000 << 10}, sysfs.Host(root))

	probetest.WriteFiles(t, root, files{
		zone + "temp": "91000", supply + "BAT0/status": "Discharging", "sys/firmware/acpi/platform_profile": "low-power",
		"proc/pressure/memory": "some avg10=12.00 total=1\nfull avg10=3.00 total=1",
	})
	diff(t, sensor.Condition{Thermal: "fair", Pressure: "warn", PowerMode: "low", Supply: "battery"}, s.Refresh(t.Context()).Condition)

	probetest.WriteFiles(t, root, files{zone + "temp": "101000", "proc/pressure/memory": "some avg10=40.00\nfull avg10=30.00"})
	diff(t, sensor.Condition{Thermal: "serious", Pressure: "critical", PowerMode: "low", Supply: "battery"}, s.Refresh(t.Context()).Condition)

	probetest.WriteFiles(t, root, files{zone + "temp": "", "proc/pressure/memory": "?", "sys/firmware/acpi/platform_profile": "custom"})
	diff(t, sensor.Condition{Supply: "battery"}, s.Refresh(t.Context()).Condition)
}

func TestRAPLCountsEachJouleOnceAcrossAWrap(t *testing.T) {
	root := workstation(t)
	synctest.Test(t, func(t *testing.T) {
		s := open(t, root, rapl)
		diff(t, map[string]float64{"cpu": 262100, "dram": 262100}, joulesByRail(t, s))
		step := func(microjoules string) float64 {
			time.Sleep(time.Second)
			probetest.WriteFiles(t, root, files{powercap + "intel-rapl:0/energy_uj": microjoules})
			return joulesByRail(t, s)["cpu"]
		}
		diff(t, 262100.0+43+7, step("7000000"))
		diff(t, 262100.0+43+57, step("57000000"))
		diff(t, 1.0, step("1000000")) // no package wraps that far in a second: a reset

		var dump bytes.Buffer
		s.Dump(&dump)
		if !strings.Contains(dump.String(), "intel-rapl:0/energy_uj\t1000000") {
			t.Errorf("the dump is %q", &dump)
		}
	})
}

func TestRAPLForRootOnlyGivesTheFix(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read any file")
	}
	root := workstation(t)
	if err := os.Chmod(filepath.Join(root, powercap, "intel-rapl:0/energy_uj"), 0); err != nil {
		t.Fatal(err)
	}
	_, err := probetest.Named(sysfs.Probes(root), rapl).Open()
	if problem, ok := errors.AsType[*sensor.Problem](err); !ok || !strings.Contains(problem.Fix, "chmod") {
		t.Errorf("got %v", err)
	}
}

func TestAMDPowerIsIntegrated(t *testing.T) {
	root := workstation(t)
	synctest.Test(t, func(t *testing.T) {
		s := open(t, root, "AMD GPU power")
		probetest.Read(t, s)
		time.Sleep(2 * time.Second)
		probetest.WriteFiles(t, root, files{hwmon + "power1_average": "50000000"})
		diff(t, map[string]float64{"gpu": 200}, joulesByRail(t, s))
		time.Sleep(2 * time.Second)
		probetest.WriteFiles(t, root, files{hwmon + "device/power/runtime_status": "suspended", hwmon + "power1_average": ""})
		diff(t, map[string]float64{"gpu": 250}, joulesByRail(t, s))
	})
}

func TestAPUIsNotAddedToRAPL(t *testing.T) {
	root := workstation(t)
	probetest.WriteFiles(t, root, files{hwmon + "in1_label": "vddnb"})
	diff(t, map[string]float64{"soc": 0}, joulesByRail(t, open(t, root, "AMD GPU power")))
	if _, err := probetest.Named(sysfs.Probes(root), rapl).Open(); err == nil {
		t.Error("RAPL is read beside an APU")
	}
}
