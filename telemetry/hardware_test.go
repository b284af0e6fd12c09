package telemetry

import (
	"regexp"
	"strings"
	"testing"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/logging"
	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
)

func TestTheMachinesSeries(t *testing.T) {
	tel, err := Start(t.Context(), Options{Log: logging.New(t.Output())})
	want.NoError(t, err)
	var now probes.Snapshot
	want.NoError(t, tel.ObserveMachine(func() probes.Snapshot { return now }))
	series := func() string {
		return strings.Join(regexp.MustCompile(`(?m)^(asiai|hw)_.*`).FindAllString(scrape(tel), -1), "\n")
	}

	now.GPUs = []sensor.GPUState{{ID: "0"}}
	want.Equal(t, "with nothing known", series(), "")

	now.SwapIn, now.SwapOut = new(int64(5000)), new(int64(9000))
	want.Equal(t, "what was swapped before the start", series(), "asiai_swap_in_bytes_total 0\nasiai_swap_out_bytes_total 0")

	now.SwapIn, now.SwapOut = new(int64(5100)), new(int64(9020))
	now.SystemWatts, now.GPUs[0].ClockMHz = new(41.5), new(1398.0)
	want.Equal(t, "later", series(), `asiai_gpu_clock_MHz{hw_id="0",hw_type="gpu"} 1398
asiai_swap_in_bytes_total 100
asiai_swap_out_bytes_total 20
hw_host_power_watts{hw_id="system"} 41.5`)
	want.NoError(t, tel.Shutdown(t.Context()))
}
