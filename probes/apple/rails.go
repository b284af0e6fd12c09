package apple

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"asiai-proxy/probes/sensor"
)

const (
	// noValue is kIOReportInvalidIntValue.
	noValue = math.MinInt64

	gpuEnergyChannel = "GPU Energy"
)

// The Energy Model has rank 0. These stand in for it where it lacks a rail, or is frozen.
const (
	pmpRank = iota + 1
	estimateRank
)

// totalName matches a channel that is a rail's total. The Energy Model is a tree of totals and
// their parts, so only whole names count: adding all that contain "CPU" triples the figure.
var totalName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:DIE_\d+_)?(CPU) Energy|(GPU) Energy|(GPU|ANE|DRAM|DCS)(?:\d+(?:_\d+)?)?)$`)
})

// pmpCluster matches the CPU's clusters, which add up to it in the PMP group: that has no total.
var pmpCluster = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[EMP]CPU\d*$`) })

// railOf returns the rail, or nothing. Rails are named as Apple's blocks are, in lower case.
func railOf(c channel) string {
	if c.group == pmpGroup && pmpCluster().MatchString(c.name) {
		return sensor.CPU
	}
	match := totalName().FindStringSubmatch(c.name)
	if match == nil || c.group == gpuGroup {
		return ""
	}
	return strings.ToLower(strings.Join(match[1:], ""))
}

// totalsOf picks the channels to add up, group by group. The GPU is listed more than once, and
// the graphics driver's figure is the better.
func totalsOf(channels []channel) []channel {
	hasDrivers := slices.ContainsFunc(channels, func(c channel) bool { return c.name == gpuEnergyChannel })
	return slices.DeleteFunc(slices.Clone(channels), func(c channel) bool {
		rail := railOf(c)
		return rail == "" || rail == sensor.GPU && hasDrivers && c.name != gpuEnergyChannel
	})
}

// joules converts a channel's value. An unknown unit gives no figure, never a guess.
func (c channel) joules() (float64, bool) {
	if c.value < 0 {
		return 0, false
	}
	switch c.unit {
	case "mJ":
		return float64(c.value) / 1e3, true
	case "uJ":
		return float64(c.value) / 1e6, true
	case "nJ":
		return float64(c.value) / 1e9, true
	}
	return 0, false
}

// canRest says whether a rail may truly use nothing. The CPU and memory cannot, since reading
// them uses both; for them, no change means a frozen counter.
func canRest(rail string) bool { return rail == sensor.GPU || rail == sensor.ANE }
