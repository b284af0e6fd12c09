package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/store"
)

// A replay sends prompts that an engine may have read before, most of all the one that they were
// recorded on. It would then answer from its cache, and win for no merit.

const cacheWarm = "cache_warm"

var errCached = errors.New("in its cache from before")

func (p *Plan) mayFindCached() bool { return p.Recording != nil && !p.Cold }

// emptyCaches unloads the models where the engines can, which takes their caches with them.
func (r *runner) emptyCaches(ctx context.Context) {
	loaded := keep(r.contenders, func(c *contender) bool {
		state := c.engine.State()
		return state.SwapsModels() && state.Holds(c.Model)
	})
	// LM Studio would load it again without the settings that the user gave it, such as the context length.
	if slices.ContainsFunc(loaded, func(c *contender) bool { return c.kind == engine.LMStudio }) {
		r.warnNow(cacheWarm, "LM Studio has the model loaded and may have these prompts in its cache, so the replay runs with --cold. To send them unchanged, eject the model first.")
		r.plan.Cold = true
		return
	}
	if at := slices.IndexFunc(r.contenders, r.mayHideCache); at >= 0 {
		r.warnNow(cacheWarm, "%s may have these prompts in its cache, and neither empties it nor says so, so the replay runs with --cold.", r.contenders[at])
		r.plan.Cold = true
		return
	}
	for _, c := range loaded {
		r.unload(ctx, c)
	}
}

// mayHideCache holds for an engine that could answer from its cache unnoticed, and has met the prompts
// while they were recorded, or may have in an earlier replay.
func (r *runner) mayHideCache(c *contender) bool {
	if c.found.SwapsModels() || c.kind.CountsCachedTokens() {
		return false
	}
	earlier, _ := List(r.db, store.Filter{Engine: c.Engine, Model: c.Model}) // a database that fails is reported when it is written to
	return slices.ContainsFunc(earlier, func(b *Report) bool { return b.Workload == Replay }) ||
		slices.ContainsFunc(r.plan.Recording.requests, func(q recordedRequest) bool { return q.Engine != "" && q.Model == c.Model })
}

// abandonIfCached watches the runs that the trial is about to make, for an engine that cannot unload.
func (t *trial) abandonIfCached(runs []*Run) {
	audit := newCacheAudit(runs)
	t.recorded = func(run *Run) {
		if warm := audit.admit(run); warm != nil {
			t.runner.abandon(fmt.Errorf("%s had the prompt of %s %w", t.Contender, warm.Prompt, errCached))
		}
	}
}

// startAgainCold discards all runs, so that every contender is measured on the same text.
func (r *runner) startAgainCold(ctx context.Context, reason error) {
	r.warnNow(cacheWarm, "%v, which flatters TTFT. The replay starts again with --cold; give that flag to skip the first try.", reason)
	r.plan.Cold, r.report.Results = true, []*Result{}
	r.store(func(*store.Store) error { return r.saveWhole() })
	r.coolDown(ctx)
	_ = r.measureAll(ctx) // only ctx can cut a cold one short
}

// A cacheAudit looks for cached tokens that the replay's earlier requests cannot account for.
type cacheAudit struct {
	mu      sync.Mutex
	waiting []*Run // in the order they were sent, which is not that of their records
	arrived map[*Run]bool
	lengths map[int]bool // of the earlier prompts
	longest int          // prompt and reply together
}

func newCacheAudit(runs []*Run) *cacheAudit {
	return &cacheAudit{waiting: runs, arrived: map[*Run]bool{}, lengths: map[int]bool{}}
}

// admit takes a run that has its record. It returns one that found a warm cache, or nil.
func (a *cacheAudit) admit(run *Run) *Run {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.arrived[run] = true; len(a.waiting) > 0 && a.arrived[a.waiting[0]]; a.waiting = a.waiting[1:] {
		next := a.waiting[0]
		if a.isUnexplained(next) {
			return next
		}
		length := record.Or(next.PromptTokens, 0)
		a.lengths[length], a.longest = true, max(a.longest, length+record.Or(next.CompletionTokens, 0))
	}
	return nil
}

func (a *cacheAudit) isUnexplained(run *Run) bool {
	const templateTokens = 100 // which the warm-up may have left
	cached, length := record.Or(run.CachedTokens, 0), record.Or(run.PromptTokens, 0)
	// An engine always reads the last token. To know all the others it must have met this very prompt.
	knewItAll := cached > 1 && cached >= length-1
	return knewItAll && !a.lengths[length] || cached > a.longest+templateTokens
}

// dwarfsTemplate reports whether a run's prompt is so long that it hardly matters if the engine had the chat template cached.
func (c *contender) dwarfsTemplate(run *Run) bool {
	const times = 10
	return c.warmUpPrompt != nil && record.Or(run.PromptTokens, 0) >= times**c.warmUpPrompt
}
