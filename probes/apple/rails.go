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

// totalName matches a channel that is a rail's total. The Energy Model is a tree of totals and
// their parts, so only whole names count: adding all that contain "CPU" triples the figure.
var totalName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:DIE_\d+_)?(CPU) Energy|(GPU) Energy|(GPU|ANE|DRAM|DCS)(?:\d+(?:_\d+)?)?)$`)
})

// railOf returns the rail, or nothing. Rails are named as Apple's blocks are, in lower case.
func railOf(channel string) string {
	match := totalName().FindStringSubmatch(channel)
	if match == nil {
		return ""
	}
	return strings.ToLower(strings.Join(match[1:], ""))
}

// totalsOf picks the channels to add up. Where the same energy is listed twice, the graphics
// driver's figure beats the Energy Model's other one, and that beats the PMP group's.
func totalsOf(channels []channel) []channel {
	rank := func(c channel) int {
		switch {
		case c.name == gpuEnergyChannel:
			return 3
		case c.group == energyGroup:
			return 2
		}
		return 1
	}
	best := map[string]int{}
	var totals []channel
	for _, c := range channels {
		if rail := railOf(c.name); rail != "" && c.group != gpuGroup {
			best[rail] = max(best[rail], rank(c))
			totals = append(totals, c)
		}
	}
	return slices.DeleteFunc(totals, func(c channel) bool { return rank(c) < best[railOf(c.name)] })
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
