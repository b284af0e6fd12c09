package result

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
)

// Output is how much a result wrote. A short reply can be allowed for in its own time, but not in what it spared the other requests.
type Output struct {
	Share      float64 `json:"share"` // of its token limits; 0 if unknown
	Overlapped bool    `json:"overlapped,omitempty"`
	Untimed    bool    `json:"untimed,omitempty"` // no reply was long enough to have a speed
}

func outputOf(runs []*Run) Output {
	o := Output{Untimed: len(ValuesOf(runs, tokenInterval)) == 0}
	if limits := lo.SumBy(runs, func(r *Run) int { return r.MaxTokens }); limits > 0 {
		o.Share = float64(lo.SumBy(runs, (*Run).length)) / float64(limits)
	}
	var ended time.Time
	for _, run := range InOrder(slices.Clone(runs)) {
		o.Overlapped, ended = o.Overlapped || run.Time.Before(ended), run.Ended()
	}
	return o
}

// ReachedLimit reports whether the engine says that the reply ran out of tokens, in any dialect's word.
func (r *Run) ReachedLimit() bool {
	return slices.Contains([]string{"length", "limit", "max_tokens", "max_output_tokens"}, r.FinishReason)
}

// length is the reply's in tokens. Its limit says more about that than an estimate does.
func (r *Run) length() int {
	tokens := record.Or(r.CompletionTokens, 0)
	if !r.Exact() && r.MaxTokens > 0 && (r.ReachedLimit() || tokens > r.MaxTokens) {
		return r.MaxTokens
	}
	return tokens
}

// miscount returns the logarithm of the factor by which the limits show the estimated counts to be off.
func miscount(runs []*Run) float64 {
	var known, estimated int
	for _, run := range runs {
		if !run.Exact() {
			known, estimated = known+run.length(), estimated+record.Or(run.CompletionTokens, 0)
		}
	}
	return math.Abs(math.Log(float64(max(known, 1)) / float64(max(estimated, 1))))
}

// favours returns 1 if the lengths of the replies flatter a's figure, -1 if b's, and otherwise 0.
func (m Metric) favours(a, b Output) int {
	if a.Share == 0 || b.Share == 0 || math.Abs(math.Log(a.Share/b.Share)) <= logOf(Matters) {
		return 0
	}
	if a.Share < b.Share {
		return -m.favours(b, a)
	}
	switch {
	case m.GrowsWithLength:
		return 1
	case a.Overlapped && !m.IsShare, m.NeedsField && b.Untimed:
		return -1
	}
	return 0
}
