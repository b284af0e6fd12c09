package apple

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"asiai-proxy/probes/sensor"
)

// clusterName matches the histogram of a cluster of CPU cores, or of its cache.
var clusterName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z]ACC\d*( SRAM)?$`) })

// cpuHistograms estimates the CPU's energy from the time that each cluster spent in each band of watts.
type cpuHistograms struct {
	report  *ioReport
	last    []channel
	counter sensor.Counter
}

func (p Paths) openCPUHistograms() (sensor.Sensor, error) {
	const subgroup = "Energy"
	absent := sensor.Absent("IOReport has no histograms of the CPU's watts", "None: not every chip has them.")
	report, err := openIOReport(p, absent,
		selection{pmpGroup, subgroup}, selection{"PMP0", subgroup}, selection{"PMP1", subgroup}, selection{"PMP2", subgroup}, selection{"PMP3", subgroup})
	if err != nil {
		return nil, err
	}
	s := &cpuHistograms{report: report, counter: sensor.Counter{Source: "pmp-estimate", Rail: sensor.CPU, Rank: estimateRank}}
	clusters, err := s.clusters()
	if err == nil && len(clusters) == 0 {
		err = absent
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// clusters returns all of them or none. A chip of several dies has a group for each, and leaves the plain one empty.
func (s *cpuHistograms) clusters() ([]channel, error) {
	clusters, err := s.report.sample(clusterName().MatchString)
	if err := errors.Join(err, s.report.refusal); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(clusters, func(c channel) bool { return c.group == pmpGroup }) {
		clusters = slices.DeleteFunc(clusters, func(c channel) bool { return c.group != pmpGroup })
	}
	return clusters, nil
}

func (s *cpuHistograms) Read() (sensor.Reading, error) {
	clusters, err := s.clusters()
	if err != nil {
		return sensor.Reading{}, err
	}
	now := time.Now()
	counter := s.counter
	if s.last == nil {
		s.last, s.counter.At = clusters, now
		return sensor.Reading{Counters: []sensor.Counter{s.counter}}, nil
	}
	watts, moved := clusterWatts(s.last, clusters)
	if moved && now.Sub(counter.At) >= shortestBatch {
		counter.Joules, counter.At = counter.Joules+watts*now.Sub(counter.At).Seconds(), now
		s.last, s.counter.At = clusters, now
		if !math.IsNaN(watts) {
			s.counter = counter
		}
	}
	return sensor.Reading{Counters: []sensor.Counter{counter}}, nil
}

// clusterWatts returns the mean between two samples, which is NaN unless it is known for every cluster.
func clusterWatts(before, after []channel) (watts float64, moved bool) {
	if len(before) != len(after) {
		return math.NaN(), true
	}
	for i, c := range after {
		spent, all, ok := c.since(before[i])
		if !ok {
			return math.NaN(), true
		}
		if all > 0 { // a cluster that is switched off counts no time
			watts, moved = watts+meanBand(spent, all), true
		}
	}
	return watts, moved
}

// meanBand takes a band's name, such as "0.250W", for its watts. An idle cluster sits in the lowest, which counts as 0.
// The highest has no upper end, so the mean is unknown if most of the time falls in it.
func meanBand(spent []residency, all int64) (watts float64) {
	if 2*spent[len(spent)-1].ticks > all {
		return math.NaN()
	}
	for _, r := range spent[1:] {
		number, hasUnit := strings.CutSuffix(strings.TrimSpace(r.state), "W")
		band, err := strconv.ParseFloat(number, 64)
		if !hasUnit || err != nil || !plausibleWatts(band) {
			return math.NaN()
		}
		watts += band * float64(r.ticks) / float64(all)
	}
	return watts
}

func (s *cpuHistograms) Dump(w *bytes.Buffer) {
	channels, _ := s.report.sample(func(string) bool { return true }) // what came is worth seeing
	for _, c := range channels {
		c.dump(w)
		w.WriteByte('\n')
	}
}

func (s *cpuHistograms) Close() { s.report.close() }
