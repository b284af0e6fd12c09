package bench

import (
	"slices"

	"asiai-proxy/internal/record"
)

// coldTurn names the first request of a conversation, the only one that no cache can help.
const coldTurn = "turn_1"

// CacheFigures says what an engine's prefix cache does for the later turns of a conversation.
type CacheFigures struct {
	ColdTTFTMs   *float64      `json:"cold_ttft_ms,omitempty"`
	CachedTTFTMs *float64      `json:"cached_ttft_ms,omitempty"`
	ReusedShare  *float64      `json:"reused_share,omitempty"` // of a later turn's prompt, from 0 to 1
	ReusedSource record.Source `json:"reused_source,omitempty"`
	Verdict      string        `json:"verdict,omitempty"` // yes, partial or no
}

func splitTurns(runs []*Run) (cold, later []*Run) {
	isCold := func(r *Run) bool { return r.Prompt == coldTurn }
	return keep(runs, isCold), slices.DeleteFunc(slices.Clone(runs), isCold)
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}

func cacheFigures(runs []*Run) *CacheFigures {
	cold, later := splitTurns(runs)
	f := &CacheFigures{ColdTTFTMs: medianOf(cold, clientTTFT), CachedTTFTMs: medianOf(later, clientTTFT)}
	f.ReusedShare, f.ReusedSource = medianOf(later, cachedShare), record.FromEngine
	yes, partial := 0.5, 0.1
	if f.ReusedShare == nil {
		// Time is weaker evidence than a count, so it must show more.
		left := ratio(f.CachedTTFTMs, f.ColdTTFTMs)
		if left == nil {
			f.ReusedSource = ""
			return f
		}
		f.ReusedShare, f.ReusedSource, yes, partial = new(max(1-*left, 0)), record.FromEstimate, 0.8, 0.5
	}
	switch {
	case *f.ReusedShare >= yes:
		f.Verdict = "yes"
	case *f.ReusedShare >= partial:
		f.Verdict = "partial"
	default:
		f.Verdict = "no"
	}
	return f
}

func cachedShare(r *Run) *float64 {
	if r.CachedTokens == nil {
		return nil
	}
	return ratio(new(float64(*r.CachedTokens)), promptTokens(r))
}
