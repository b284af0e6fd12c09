package wording_test

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/wording"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
)

type watts = map[string]float64

var allRails, gpuOnly = watts{"gpu": 60, "cpu": 15, "dram": 6}, watts{"gpu": 60}

// metered makes a result with a run of a second and 100 tokens for each reading.
func metered(engine string, readings ...watts) *result.Result {
	x := benchtest.Result(engine, benchtest.Speeds{"p": slices.Repeat([]float64{100}, len(readings))})
	for i, run := range x.Runs {
		run.DurationMs, run.CompletionTokens = 1000, new(100)
		run.WattsByRail, run.EnergyJoules = readings[i], lo.EmptyableToPtr(lo.Sum(lo.Values(readings[i])))
	}
	return x
}

func words(r *result.Report) string { return strings.Join(strings.Fields(benchtest.Text(r)), " ") }

func TestEnergyNamesItsRails(t *testing.T) {
	r := benchtest.Report(metered("a", allRails, allRails, nil), metered("b", allRails, allRails, allRails))
	want.Says(t, words(r), "Engine J/token (GPU+CPU+DRAM) a 0.810 b 0.810")
	want.Says(t, want.JSON(t, r.WithoutRuns()), `"energy_rails":"gpu+cpu+dram","joules_per_token":0.81`)
	want.Equal(t, "warnings", len(r.Warnings), 0)
}

func TestRunsOverOtherRailsAreLeftOut(t *testing.T) {
	r := benchtest.Report(metered("a", allRails, gpuOnly, gpuOnly))
	want.Says(t, words(r), "J/token (GPU) a 0.600")
	want.Near(t, "a request", r.Results[0].MedianEnergyJoules, 60, 0)
	benchtest.Warned(t, r.Warnings, warning.RailsChanged, "that of GPU in 2 runs, and leaves out 1 run")
	want.Says(t, words(benchtest.Report(metered("a", gpuOnly, allRails))), "J/token (GPU+CPU+DRAM) a 0.810")

	var table strings.Builder
	want.NoError(t, wording.WriteCSV(&table, r))
	rows, err := csv.NewReader(strings.NewReader(table.String())).ReadAll()
	want.NoError(t, err)
	rails := slices.Index(rows[0], "energy_rails")
	want.Equal(t, "rails of each run", rows[1][rails]+" "+rows[2][rails], "gpu+cpu+dram gpu")
}

func TestDifferentRailsShareNoColumnOrChart(t *testing.T) {
	for workload, test := range map[result.Workload]struct {
		at   result.Point
		says []string
	}{
		"standard":    {says: []string{"J/token (GPU+CPU+DRAM) J/token (GPU) a 0.810 - b - 0.600"}},
		"concurrency": {result.Point{Concurrency: 2}, []string{"tok/J (GPU+CPU+DRAM) tok/J (GPU)", " 1.23 - ", " - 1.67 "}},
		"depth":       {result.Point{ContextSize: 1024}, []string{"J/request (GPU+CPU+DRAM) J/request (GPU)", " 81.0 - ", " - 60.0 "}},
	} {
		a, b := metered("a", allRails, allRails), metered("b", gpuOnly, gpuOnly)
		a.Point, b.Point = test.at, test.at
		r := benchtest.Finish(&result.Report{Workload: workload, Results: []*result.Result{a, b}})
		want.Says(t, words(r), test.says...)
		benchtest.Warned(t, r.Warnings, warning.RailsDiffer, "(GPU+CPU+DRAM and GPU), so they do not compare")
		if workload == "depth" {
			var lines []string
			for _, chart := range wording.Benchmark(r).Charts {
				for _, series := range chart.Series {
					lines = append(lines, chart.Title+": "+series.Name)
				}
			}
			want.Equal(t, "energy charts", strings.Join(lines[len(lines)-2:], "; "), "Energy for one request (GPU+CPU+DRAM): a; Energy for one request (GPU): b")
		}
	}
}

func TestSystemWattsClockAndSwap(t *testing.T) {
	x := metered("a", nil, nil, nil)
	x.Runs[0].Machine = record.Machine{SystemWatts: new(100.0), GPUClockMHz: new(1400.0), SwapInBytes: new(int64(5 << 20)), SwapOutBytes: new(int64(0))}
	x.Runs[1].Machine = record.Machine{SystemWatts: new(60.0), GPUClockMHz: new(1000.0), SwapInBytes: new(int64(2 << 20)), SwapOutBytes: new(int64(0))}
	x.Runs[1].DurationMs = 3000
	r := benchtest.Report(x)
	want.Says(t, words(r), "Engine System W a 70.0", "Engine Most swapped in GPU clock a 5.00 MiB 1100 MHz")
	want.Says(t, want.JSON(t, r.WithoutRuns()), `"system_watts":70`, `"gpu_clock_mhz":1100`, `"swap_in_bytes":5242880,"swap_out_bytes":0`)
}

func TestWithoutAGPUNothingIsCalledVRAM(t *testing.T) {
	x := metered("a", nil)
	x.ContextSize, x.Runs[0].ResidentBytes = 1024, new(int64(1<<30))
	r := benchtest.Finish(&result.Report{Workload: "depth", Results: []*result.Result{x}})
	want.Says(t, words(r), "Resident a 1k 1.00 GiB")
	d := wording.Benchmark(r)
	want.Equal(t, "last chart", d.Charts[len(d.Charts)-1].Title, "Resident memory")
	want.Equal(t, "VRAM is named", strings.Contains(words(r), "VRAM"), false)
}
