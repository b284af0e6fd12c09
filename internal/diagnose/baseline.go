package diagnose

import (
	"math"
	"slices"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

const (
	maxSamples = 32
	minSamples = 6
	// Fewer tokens give a rate that is mostly noise.
	minRateTokens = 16
	// A rate is slow below slowShare of the usual one, and beyond noise when also noiseFactor
	// standard deviations below it.
	slowShare   = 0.75
	noiseFactor = 4
	// So many slow requests in a row are the new normal.
	maxStreak = 20
)

// speeds holds a model's usual decode rates by the size of the context, which slows every model.
// Each size is √2 times the one before, from 512 tokens to a million.
type speeds [24]*baseline

func sizeOf(rec *record.Record) int {
	const smallest, sizesPerDoubling = 512, 2
	tokens := float64(record.Or(rec.PromptTokens, 0) + record.Or(rec.CompletionTokens, 0)/2) // halfway through the reply
	return min(int(max(sizesPerDoubling*math.Log2(tokens/smallest)+1, 0)), len(speeds{})-1)
}

// near returns the usual rate at the request's size or, failing that, a little above, which can only understate it.
func (s *speeds) near(rec *record.Record) (tokPerSec float64, known bool) {
	size := sizeOf(rec)
	for _, at := range [...]int{size, size + 1, size + 2, size - 1} {
		if at >= 0 && at < len(s) && s[at] != nil && rec.PromptTokens != nil && rec.CompletionTokens != nil {
			return s[at].median, true
		}
	}
	return 0, false
}

// A baseline holds the latest rates of requests that had the engine to themselves on a machine at ease.
type baseline struct {
	rates  []float32
	median float64
	clocks []float32    // the GPU's, in MHz, during those that were not slow
	setup  record.Setup // of the latest of them
	// streak holds the slow rates since. They join the rest if they turn out to be noise, and replace them if they last.
	streak []float32
}

func (b *baseline) isSlow(rate float64) bool {
	if len(b.rates) < minSamples || rate >= slowShare*b.median {
		return false
	}
	// By ratios: measured in tok/s, wide noise would reach below zero and excuse any loss at all.
	var deviations [maxSamples]float32
	for i, r := range b.rates {
		deviations[i] = float32(math.Abs(math.Log(float64(r) / b.median)))
	}
	return math.Log(b.median/rate) > noiseFactor*stats.MADToDeviation*median(deviations[:len(b.rates)])
}

func median(values []float32) float64 {
	var buffer [maxSamples]float32
	sorted := append(buffer[:0], values...)
	slices.Sort(sorted)
	return stats.Quantile(sorted, 0.5)
}

func (s *speeds) add(rec *record.Record) {
	size, rate := sizeOf(rec), *rec.DecodeTokPerSec
	if s[size] == nil {
		s[size] = &baseline{}
	}
	b := s[size]
	slow := b.isSlow(rate)
	b.streak = append(b.streak, float32(rate))
	if slow {
		if len(b.streak) < maxStreak {
			return
		}
		b.rates, b.clocks = b.rates[:0], b.clocks[:0]
	}
	if rec.GPUClockMHz != nil {
		b.clocks = append(slices.Delete(b.clocks, 0, max(len(b.clocks)+1-maxSamples, 0)), float32(*rec.GPUClockMHz))
	}
	excess := max(len(b.rates)+len(b.streak)-maxSamples, 0)
	b.rates, b.streak = append(slices.Delete(b.rates, 0, excess), b.streak...), b.streak[:0]
	b.median, b.setup = median(b.rates), rec.Setup()
}

// isSample reports whether a record, with its findings, shows what its model does when nothing is in the way.
func isSample(rec *record.Record) bool {
	return hasRate(rec) && rec.Concurrency == 1 && !slices.ContainsFunc(machineStates(rec, nil, evidence{}), func(s machineState) bool { return s.severe }) &&
		!slices.ContainsFunc(rec.Findings, func(f record.Finding) bool {
			return f.Code == Stalled || f.Code == CPUOffload || f.Code == Throttled || f.Code == MemoryPressure
		})
}

func hasRate(rec *record.Record) bool {
	return rec.DecodeTokPerSec != nil && rec.Exact() && rec.PromptTokens != nil && record.Or(rec.CompletionTokens, 0) >= minRateTokens
}

// Recall learns a model's usual speed from a stored record. Records should come oldest first.
func (d *Diagnoser) Recall(rec *record.Record) {
	if rec.MetricsVersion == record.MetricsVersion && isSample(rec) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.models.find(rec).speeds.add(rec)
	}
}
