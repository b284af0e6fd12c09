package result

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/record"
)

// A Run is one measured request.
type Run struct {
	record.Record
	Prompt string `json:"prompt"`
	// PromptDigest changes with the prompt's text and its token limit, which the name may outlast.
	PromptDigest string `json:"prompt_digest"`
	Run          int    `json:"run"` // its round, from 1
	MaxTokens    int    `json:"max_tokens,omitempty"`
	// ExpectedPromptTokens is what the prompt should have counted, where that is known.
	ExpectedPromptTokens int           `json:"expected_prompt_tokens,omitempty"`
	Dropped              string        `json:"dropped,omitempty"`         // the code of the warning that says why
	Cause                warning.Cause `json:"-"`                         // of its failure
	RecordedClient       string        `json:"recorded_client,omitempty"` // who sent the request that it replays

	MachinePace float64 `json:"machine_pace_gb_per_sec,omitempty"` // before its turn

	Disturbed Disturbance `json:"disturbed,omitempty"`
	Repeated  bool        `json:"repeated,omitempty"` // its turn was taken again
	Recalled  bool        `json:"recalled,omitempty"` // the engine drafted the reply from its memory of an earlier one
	IsAside   bool        `json:"set_aside,omitempty"`
}

func InOrder(runs []*Run) []*Run {
	slices.SortStableFunc(runs, func(a, b *Run) int { return a.Time.Compare(b.Time) })
	return runs
}

// Throttled reports whether heat held the machine back.
func (r *Run) Throttled() bool { return record.Or(r.ThermalSpeedLimit, 100) < 100 }

// CountsUnder reports whether the engine counted less than a share of the prompt that it was sent.
func (r *Run) CountsUnder(share float64) bool {
	return r.PromptTokens != nil && float64(*r.PromptTokens) < share*float64(r.ExpectedPromptTokens)
}

// Problem says how a request failed.
func Problem(rec *record.Record) string {
	return strings.TrimSuffix(cmp.Or(rec.Error, string(rec.Outcome)), ".")
}

// RunsOf returns the kept runs of several results.
func RunsOf(results ...*Result) []*Run {
	return lo.FlatMap(results, func(x *Result, _ int) []*Run { return x.Runs })
}
