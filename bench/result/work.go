package result

import (
	"cmp"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
)

// FullLengthRate is the tok/s that a reply would have shown had it run to its limit. The methodology divides N tokens
// by N - 1 intervals, which flatters one that stops early.
func FullLengthRate(r *Run) *float64 {
	n, limit := float64(r.length()), float64(r.MaxTokens)
	if r.TokPerSec == nil || n < 2 || n >= limit {
		return r.TokPerSec
	}
	return new(*r.TokPerSec * (n - 1) / n * limit / (limit - 1))
}

// SameWork returns the time of a request had it written as much as the longest reply to its prompt in the field.
// The tokens that it left out take as long as its engine's others, or if those are untimed, as the slowest in the field.
func SameWork(runs, field []*Run) Figure {
	longest := map[string]int{}
	for _, r := range field {
		longest[r.promptKey()] = max(longest[r.promptKey()], r.length())
	}
	msPerToken := cmp.Or(record.Or(medianOf(runs, tokenInterval), 0), lo.Max(ValuesOf(field, tokenInterval)))
	return func(r *Run) *float64 {
		return new(r.DurationMs + msPerToken*float64(longest[r.promptKey()]-r.length()))
	}
}

func tokenInterval(r *Run) *float64 { return Ratio(new(1e3), r.DecodeTokPerSec) }

// WorkFigures is the time that a list of requests takes, in one round.
type WorkFigures struct {
	Requests  int     `json:"requests"` // that every contender answered; only those are in the times
	TotalMs   float64 `json:"total_ms"`
	WaitingMs float64 `json:"waiting_ms"` // for first tokens
	WritingMs float64 `json:"writing_ms"`
}

// WorkFiguresOf adds up the median of each request that passes the filter, for the same work as its rivals.
func WorkFiguresOf(x *Result, rivals []*Result, keep func(*Run) bool) *WorkFigures {
	answeredBy, contenders := map[string]int{}, 0
	for _, rival := range rivals {
		contenders += min(len(rival.Runs), 1)
		for _, run := range lo.UniqBy(rival.Runs, (*Run).promptKey) {
			answeredBy[run.promptKey()]++
		}
	}
	f, total := &WorkFigures{}, SameWork(x.Runs, RunsOf(rivals...))
	for _, rounds := range lo.PartitionBy(x.Runs, (*Run).promptKey) {
		if keep(rounds[0]) && answeredBy[rounds[0].promptKey()] == contenders {
			f.Requests++
			f.TotalMs += *medianOf(rounds, total)
			f.WaitingMs += *medianOf(rounds, func(r *Run) *float64 { return cmp.Or(r.TTFTClientMs, &r.DurationMs) })
		}
	}
	f.WritingMs = f.TotalMs - f.WaitingMs
	return f
}
