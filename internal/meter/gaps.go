package meter

import (
	"slices"
	"time"

	"asiai-proxy/internal/stats"
)

// Up to this many gaps the quantiles are exact; beyond it they come from an even sample.
const maxGaps = 4096

// gaps collects the waits between arrivals of output, in bounded memory.
type gaps struct {
	sample  []float32 // milliseconds; every 2^thinned-th gap
	thinned int
	seen    int
	longest time.Duration
}

func (g *gaps) reset() { *g = gaps{sample: g.sample[:0]} }

func (g *gaps) add(gap time.Duration) {
	g.longest = max(g.longest, gap)
	g.seen++
	if g.seen&(1<<g.thinned-1) != 0 {
		return
	}
	g.sample = append(g.sample, float32(gap.Seconds()*1e3))
	if len(g.sample) == maxGaps {
		for i := range maxGaps / 2 {
			g.sample[i] = g.sample[2*i+1]
		}
		g.sample = g.sample[:maxGaps/2]
		g.thinned++
	}
}

// quantiles reorders the sample, so it is for the end of the stream.
func (g *gaps) quantiles() (p50, p99 time.Duration) {
	slices.Sort(g.sample)
	at := func(q float64) time.Duration {
		return min(time.Duration(stats.Quantile(g.sample, q)*1e6).Round(time.Microsecond), g.longest)
	}
	return at(0.5), at(0.99)
}
