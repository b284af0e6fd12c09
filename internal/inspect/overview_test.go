package inspect

import (
	"strings"
	"testing"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/report"
	"asiai-proxy/probes/energy"
	"asiai-proxy/probes/sensor"
)

func TestMonitorShowsSystemWattsClockAndSwap(t *testing.T) {
	var o Overview
	m := &o.Machine
	m.SwapIn, m.SwapOut = new(int64(0)), new(int64(0))
	want.Equal(t, "swap without traffic is shown", strings.Contains(o.Text(report.Terminal{}), "swapped"), false)

	m.Rails, m.SystemWatts = []energy.Rail{{Name: sensor.GPU, Source: "ioreport", Watts: 18}}, new(41.5)
	m.GPUs, m.SwapOut = []sensor.GPUState{{Busy: new(0.9), ClockMHz: new(1398.2)}}, new(int64(3<<30))
	want.Says(t, o.Text(report.Terminal{}), "GPU 18.0 W (ioreport), whole machine 41.5 W, GPU 90% busy, GPU clock 1398 MHz",
		"0 MiB swapped in and 3.00 GiB out since boot")
}
