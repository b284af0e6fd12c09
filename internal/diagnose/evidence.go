package diagnose

import (
	"fmt"
	"math"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// A healthy machine swaps a little, and moves its GPU's clock with the work. So neither is a finding
// by itself: each is evidence about a loss that was measured, and only if it is large enough to account for it.

const freeMemory = "close other programs, or use a smaller model or context"

// evidence holds the words for each reading that can account for a slow decode.
type evidence struct{ swapping, fallenClock string }

// evidenceFor is empty unless the rate was slow beyond noise.
func (b *baseline) evidenceFor(rec *record.Record, rate, lostMs float64) evidence {
	if b == nil || lostMs == 0 || !b.isSlow(rate) {
		return evidence{}
	}
	return evidence{swapping(rec, lostMs), b.fallenClock(rec, rate)}
}

// while returns the clause that adds a piece of evidence to a sentence, if there is any.
func while(seen string) string { return lo.Ternary(seen == "", "", " while "+seen) }

// swapping words the swap traffic during a request, or is empty if that was too little to cost lostMs.
func swapping(rec *record.Record, lostMs float64) string {
	const slowestDisk = 16 << 20 // bytes a second, for an SSD that takes one small page at a time
	in, out := record.Or(rec.SwapInBytes, 0), record.Or(rec.SwapOutBytes, 0)
	if float64(in+out) < slowestDisk*max(lostMs/1e3, 1) {
		return ""
	}
	switch {
	case out == 0:
		return "the machine swapped " + report.Bytes(in) + " in"
	case in == 0:
		return "the machine swapped " + report.Bytes(out) + " out"
	}
	return "the machine swapped " + report.Bytes(in) + " in and " + report.Bytes(out) + " out"
}

// fallenClock words the GPU's clock, or is empty unless its fall is, by ratios, half of the rate's or more.
func (b *baseline) fallenClock(rec *record.Record, rate float64) string {
	if rec.GPUClockMHz == nil || len(b.clocks) < minSamples {
		return ""
	}
	usual := median(b.clocks)
	if *rec.GPUClockMHz > usual*math.Sqrt(rate/b.median) {
		return ""
	}
	return fmt.Sprintf("the GPU ran at %s against its usual %s", report.Clock(*rec.GPUClockMHz), report.Clock(usual))
}

// explainSwappedStart finds a first token that waited for memory to come back from swap, as after a long pause.
// perToken is what reading took before this request.
func (q *inquiry) explainSwappedStart(perToken float64) {
	rec := q.rec
	if len(rec.Findings) > 0 || !q.timed || q.loaded || rec.Concurrency > 1 || perToken == 0 || rec.PromptTokens == nil {
		return
	}
	reading := perToken * float64(max(uncached(rec), minRereadTokens))
	lost := q.startMs - reading
	swapped := swapping(rec, lost)
	if swapped != "" && lost >= noticedMs && q.startMs >= timesWithoutCause*reading {
		q.find(MemoryPressure, lost, "The first token came about %s later than its prompt accounts for, while %s; %s.", report.Millis(lost), swapped, freeMemory)
	}
}
