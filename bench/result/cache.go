package result

import (
	"github.com/samber/lo"

	"asiai-proxy/internal/record"
)

// ColdTurn names the first request of a conversation, the only one that no cache can help.
const ColdTurn = "turn_1"

// CacheFigures says what an engine's prefix cache does for the later turns of a conversation.
type CacheFigures struct {
	ColdTTFTMs   *float64      `json:"cold_ttft_ms,omitempty"`
	CachedTTFTMs *float64      `json:"cached_ttft_ms,omitempty"`
	ReusedShare  *float64      `json:"reused_share,omitempty"` // of a later turn's prompt, from 0 to 1
	ReusedSource record.Source `json:"reused_source,omitempty"`
	Verdict      string        `json:"verdict,omitempty"` // yes, partial or no
}

// SplitTurns parts the first turns of conversations from the later ones.
func SplitTurns(runs []*Run) (cold, later []*Run) {
	return lo.FilterReject(runs, func(r *Run, _ int) bool { return r.Prompt == ColdTurn })
}

// The shares of a prompt from which a cache works, or works in part. Time is weaker evidence than a count, so it must show more.
const (
	countedYes, countedPartial = 0.5, 0.1
	timedYes, timedPartial     = 0.8, 0.5
)

// CacheFiguresOf judges a cache by the runs of conversations.
func CacheFiguresOf(runs []*Run) *CacheFigures {
	cold, later := SplitTurns(runs)
	f := &CacheFigures{ColdTTFTMs: medianOf(cold, ClientTTFT), CachedTTFTMs: medianOf(later, ClientTTFT)}
	f.ReusedShare, f.ReusedSource = medianOf(later, cachedShare), record.FromEngine
	yes, partial := countedYes, countedPartial
	if f.ReusedShare == nil {
		left := Ratio(f.CachedTTFTMs, f.ColdTTFTMs)
		if left == nil {
			f.ReusedSource = ""
			return f
		}
		f.ReusedShare, f.ReusedSource, yes, partial = new(max(1-*left, 0)), record.FromEstimate, timedYes, timedPartial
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
	return Ratio(new(float64(*r.CachedTokens)), promptTokens(r))
}
