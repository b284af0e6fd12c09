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
	tokens := float64(record.Or(rec.PromptTokens, 0) + record.Or(rec.CompletionTokens, 0)/2)
	return min(int(max(2*math.Log2(tokens/512)+1, 0)), len(speeds{})-1)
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
	setup  setup // of the latest of them
	// streak holds the slow rates since. They join the rest if they turn out to be noise, and replace them if they last.
	streak []float32
}

// A setup is what a model ran on.
type setup struct{ version, quantization, runner, os, chip string }

func setupOf(rec *record.Record) setup {
	return setup{rec.EngineVersion, rec.ModelQuantization, rec.Runner, rec.OSVersion, rec.HWChip}
}

// changesSince words what differs, of the things that are known on both sides.
func (s setup) changesSince(old setup) (changes []string) {
	note := func(what, was, is string) {
		if was != is && was != "" && is != "" {
			changes = append(changes, what+" changed from "+was+" to "+is)
		}
	}
	note("the engine's version", old.version, s.version)
	note("the quantization", old.quantization, s.quantization)
	note("the runner", old.runner, s.runner)
	note("the system", old.os, s.os)
	note("the chip", old.chip, s.chip)
	return changes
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
	const madToDeviation = 1.4826
	return math.Log(b.median/rate) > noiseFactor*madToDeviation*median(deviations[:len(b.rates)])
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
	if b.streak = append(b.streak, float32(rate)); slow {
		if len(b.streak) < maxStreak {
			return
		}
		b.rates = b.rates[:0]
	}
	excess := max(len(b.rates)+len(b.streak)-maxSamples, 0)
	b.rates, b.streak = append(slices.Delete(b.rates, 0, excess), b.streak...), b.streak[:0]
	b.median, b.setup = median(b.rates), setupOf(rec)
}

// isSample reports whether a record, with its findings, shows what its model does when nothing is in the way.
func isSample(rec *record.Record) bool {
	return hasRate(rec) && rec.Concurrency == 1 && !slices.ContainsFunc(machineStates(rec, nil), func(s machineState) bool { return s.severe }) &&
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
