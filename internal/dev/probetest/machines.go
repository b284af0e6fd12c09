package probetest

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"asiai-proxy/probes"
	"asiai-proxy/probes/apple"
	"asiai-proxy/probes/dylib"
)

// The known readings of this package's machines. A Fake has only the first two rails, and an
// NVIDIA machine only the first.
const (
	GPUWatts  = 20.0
	CPUWatts  = 5.0
	DRAMWatts = 2.0

	SystemWatts = 40.0   // of a Mac
	GPUClockMHz = 1200.0 // of a Mac or an NVIDIA machine

	Chip      = "Apple M4 Pro" // of a Mac
	OSVersion = "macOS 26.1"
)

// A Mac stands in for CoreFoundation, IOReport, IOKit and libSystem.
type Mac struct {
	*StandIn
	// AddChannel lists an IOReport energy channel. An empty unit is given as NULL.
	AddChannel func(group, subgroup, name, unit string, watts float64)
	// SetChannel changes how the channels of a name behave; see standin/apple.c.
	SetChannel func(name, setting string, value float64)
	// SetKey gives the SMC a float, or with NaN takes it away.
	SetKey func(name string, value float64)
	pmset  string
}

// NewMac returns a Mac whose rails draw the known watts.
func NewMac(tb testing.TB) *Mac {
	tb.Helper()
	mac := NewBareMac(tb)
	mac.AddChannel("Energy Model", "", "GPU Energy", "nJ", GPUWatts)
	mac.AddChannel("Energy Model", "", "CPU Energy", "mJ", CPUWatts)
	mac.AddChannel("Energy Model", "", "PACC0_CPU", "mJ", CPUWatts/2)
	mac.AddChannel("Energy Model", "", "DRAM", "mJ", DRAMWatts)
	mac.SetKey("PSTR", SystemWatts)
	return mac
}

// AddEstimates gives the Mac an M5's other ways to the known watts of CPU and DRAM.
func (m *Mac) AddEstimates() {
	m.AddChannel("PMP", "Energy", "PACC0", "", CPUWatts-1)
	m.AddChannel("PMP", "Energy", "PACC0 SRAM", "", 1)
	m.AddChannel("PMP", "Energy", "EACC0", "", 0)
	m.AddChannel("PMP", "Energy", "AGX", "", 9)
	m.SetKey("PZD0", DRAMWatts)
	m.SetKey("PZD1", DRAMWatts*0.75)
	m.SetKey("PZD2", DRAMWatts*0.25)
}

// NewBareMac returns a Mac without energy channels, as a virtual one is.
func NewBareMac(tb testing.TB) *Mac {
	tb.Helper()
	mac := &Mac{StandIn: load(tb, "apple"), pmset: filepath.Join(tb.TempDir(), "pmset")}
	check(tb, dylib.Bind(mac.Path, dylib.Symbols{
		"standin_add_channel": &mac.AddChannel, "standin_set_channel": &mac.SetChannel, "standin_set_key": &mac.SetKey,
	}))
	check(tb, os.WriteFile(mac.pmset, []byte("#!/bin/sh\necho ' lowpowermode         0'\n"), 0o700)) //nolint:gosec // it must run
	return mac
}

// Config returns the settings that make the macOS binding load the stand-in.
func (m *Mac) Config() probes.Config {
	return probes.Config{
		Platform: "darwin", Interval: Interval,
		Apple: apple.Paths{IOReport: m.Path, CoreFoundation: m.Path, IOKit: m.Path, System: m.Path, PMSet: m.pmset},
	}
}

// NVIDIA stands in for NVML, on a Linux machine with no other sensor.
type NVIDIA struct {
	*StandIn
	root string
}

// NewNVIDIA returns a machine with one GPU that draws GPUWatts.
func NewNVIDIA(tb testing.TB) *NVIDIA {
	tb.Helper()
	n := &NVIDIA{load(tb, "nvml"), tb.TempDir()}
	n.Set("watts", GPUWatts)
	return n
}

// Config returns the settings that make the NVML binding load the stand-in.
func (n *NVIDIA) Config() probes.Config {
	return probes.Config{Platform: "linux", Interval: Interval, NVML: n.Path, Root: n.root}
}

// Open returns a Sampler that has taken its first readings, and closes it when the test ends.
func Open(tb testing.TB, config probes.Config) *probes.Sampler {
	tb.Helper()
	sampler := probes.Open(config)
	tb.Cleanup(sampler.Close)
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	defer cancel()
	sampler.Refresh(ctx)
	check(tb, ctx.Err())
	return sampler
}
