package bench

import (
	"sync"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/record"
)

// A cacheAudit looks for cached tokens that the replay's earlier requests cannot account for.
type cacheAudit struct {
	mu      sync.Mutex
	waiting []*result.Run // in the order they were sent, which is not that of their records
	arrived map[*result.Run]bool
	lengths map[int]bool // of the earlier prompts
	longest int          // prompt and reply together
}

// expect takes a run that is about to be sent.
func (a *cacheAudit) expect(run *result.Run) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.arrived == nil {
		a.arrived, a.lengths = map[*result.Run]bool{}, map[int]bool{}
	}
	a.waiting = append(a.waiting, run)
}

// admit takes a run that has its record. It returns one that found a warm cache, or nil.
func (a *cacheAudit) admit(run *result.Run) *result.Run {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.arrived[run] = true
	for ; len(a.waiting) > 0 && a.arrived[a.waiting[0]]; a.waiting = a.waiting[1:] {
		next := a.waiting[0]
		if a.isUnexplained(next) {
			return next
		}
		length := record.Or(next.PromptTokens, 0)
		a.lengths[length], a.longest = true, max(a.longest, length+record.Or(next.CompletionTokens, 0))
	}
	return nil
}

func (a *cacheAudit) isUnexplained(run *result.Run) bool {
	const templateTokens = 100 // which the warm-up may have left
	cached, length := record.Or(run.CachedTokens, 0), record.Or(run.PromptTokens, 0)
	// An engine always reads the last token. To know all the others it must have met this very prompt.
	knewItAll := cached > 1 && cached >= length-1
	return knewItAll && !a.lengths[length] || cached > a.longest+templateTokens
}
