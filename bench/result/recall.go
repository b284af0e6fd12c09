package result

import (
	"maps"
	"slices"
	"strings"

	"asiai-proxy/internal/record"
)

// A drafter that remembers its replies, as llama.cpp's ngram-mod does, writes them several times as fast when it meets
// a prompt again. That shows in the share of a reply that came from accepted drafts, against the first reply's.

// recallMargin is more than a draft model's luck varies by from one reply to the next.
const recallMargin = 0.2

// MarkRecalled marks the runs whose replies the engine knew, from this benchmark or from one with the same setup.
func (r *Result) MarkRecalled(history []*Baseline) {
	first := r.firstDrafts()
	for _, earlier := range slices.Backward(history) {
		if len(earlier.changesTo(r.Setup, r.Settings)) == 0 {
			maps.Copy(first, earlier.FirstDrafts)
		}
	}
	for _, run := range r.All() {
		run.Recalled = run.Dropped == "" && run.draftedShare() > first[run.promptKey()]+recallMargin
	}
}

// firstDrafts returns the drafted share of the first reply to each prompt.
func (r *Result) firstDrafts() map[string]float64 {
	shares := map[string]float64{}
	for _, run := range slices.Backward(r.All()) {
		if run.Dropped == "" {
			shares[run.promptKey()] = run.draftedShare()
		}
	}
	return shares
}

// hasDrafter also holds for one that had nothing to draft from yet.
func (r *Result) hasDrafter() bool {
	return slices.ContainsFunc(r.All(), func(run *Run) bool { return run.draftedShare() > 0 }) ||
		slices.ContainsFunc(r.Settings.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--spec-") })
}

func (r *Run) draftedShare() float64 {
	return float64(record.Or(r.AcceptedDraftTokens, 0)) / float64(max(record.Or(r.CompletionTokens, 0), 1))
}
