package result

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

// LoadFigures describes an engine under several requests at once.
type LoadFigures struct {
	Requests       int       `json:"requests"`
	FailedRequests int       `json:"failed_requests"`
	TotalTokPerSec *float64  `json:"total_tok_per_sec,omitempty"` // of all streams together; the median round's
	TTFTMs         Quantiles `json:"ttft_client_ms"`
	// ITLMs is over requests, of each one's mean time between tokens. That hides a stall; ITLMaxMs does not.
	ITLMs    Quantiles `json:"itl_ms"`
	ITLMaxMs *float64  `json:"itl_max_ms,omitempty"`
	SLOShare *float64  `json:"slo_share,omitempty"` // of the requests that met the SLO, from 0 to 1
	MeetsSLO *bool     `json:"meets_slo,omitempty"`
}

// Quantiles holds those that the sample is large enough for.
type Quantiles struct {
	P50 *float64 `json:"p50,omitempty"`
	P90 *float64 `json:"p90,omitempty"`
	P99 *float64 `json:"p99,omitempty"`
}

func quantilesOf(values []float64) Quantiles {
	return Quantiles{stats.Supported(values, 0.5), stats.Supported(values, 0.9), stats.Supported(values, 0.99)}
}

// An SLO is what one request must achieve. A zero field asks for nothing.
type SLO struct {
	TTFTMs    float64 `json:"ttft_ms,omitempty"`
	TokPerSec float64 `json:"tok_per_sec,omitempty"`
}

// SLOShare of a load's requests must meet the SLO for the load to meet it.
const SLOShare = 0.9

func (s SLO) metBy(r *Run) bool {
	return (s.TTFTMs == 0 || r.TTFTClientMs != nil && *r.TTFTClientMs <= s.TTFTMs) && record.Or(r.TokPerSec, 0) >= s.TokPerSec
}

// LoadFiguresOf counts dropped runs as failures.
func LoadFiguresOf(result *Result, slo SLO) *LoadFigures {
	runs := result.Runs
	f := &LoadFigures{
		Requests: len(runs) + len(result.Dropped), FailedRequests: len(result.Dropped),
		TotalTokPerSec: Median(TotalRates(result.Attempts()).Values()),
		TTFTMs:         quantilesOf(ValuesOf(runs, ClientTTFT)),
		ITLMs:          quantilesOf(ValuesOf(runs, tokenInterval)),
	}
	if longest := ValuesOf(runs, func(r *Run) *float64 { return r.ITLMaxMs }); len(longest) > 0 {
		f.ITLMaxMs = new(slices.Max(longest))
	}
	if slo != (SLO{}) {
		share := float64(lo.CountBy(runs, slo.metBy)) / float64(f.Requests)
		f.SLOShare, f.MeetsSLO = &share, new(share >= SLOShare)
	}
	return f
}

// TotalRates returns, for each round of many requests, the tokens delivered from the sending of
// the first to the end of the last. A failed request takes its time and delivers nothing.
func TotalRates(requests []*Run) Sample {
	rates := Sample{}
	for _, run := range lo.PartitionBy(requests, func(r *Run) int { return r.Run }) {
		var tokens int
		var end time.Time
		for _, r := range run {
			if r.Dropped == "" {
				tokens += record.Or(r.CompletionTokens, 0)
			}
			if r.Ended().After(end) {
				end = r.Ended()
			}
		}
		if rate := record.PerSecond(tokens, record.Millis(end.Sub(run[0].Time))); rate != nil {
			rates.Put(run[0].PromptDigest, run[0].Run, *rate)
		}
	}
	return rates
}

// A Capacity is the highest load tried at which a contender met the SLO. Its Point is zero if there is none.
type Capacity struct {
	Subject
	Message   string `json:"message"`
	IsHighest bool   `json:"-"` // no higher load was tried
}

func (r *Report) capacities() (found []Capacity) {
	if r.SLO == (SLO{}) {
		return nil
	}
	for _, results := range r.Steps() {
		c := Capacity{Contender: results[0].Contender}
		for _, result := range results {
			c.IsHighest = result.Load != nil && *result.Load.MeetsSLO
			if c.IsHighest {
				c.Point = result.Point
			}
		}
		found = append(found, c)
	}
	return found
}
