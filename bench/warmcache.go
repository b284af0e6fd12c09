package bench

import (
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/history"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/store"
)

// A replay sends prompts that an engine may have read before, most of all the one that they were
// recorded on. It would then answer from its cache, and win for no merit.

// measureUnaided sends the prompts as they are if no earlier cache can help, and otherwise cold.
func (r *runner) measureUnaided(ctx context.Context, script workload.Script) {
	if script.ReadBy == nil || r.emptyCaches(ctx, script) {
		found, wasCached := errors.AsType[foundCached](r.measureAll(ctx, script))
		if !wasCached {
			return
		}
		// All runs are discarded, so that every contender is measured on the same text.
		r.WarnNow(found.Warning)
		r.report.Results, r.report.Failed = []*result.Result{}, nil
		r.keeper.Replace()
	}
	cold := r.plan
	cold.Cold = true
	_ = r.measureAll(ctx, r.workload.Script(cold)) // only ctx can cut a cold one short
}

// emptyCaches unloads the models where the engines can, which takes their caches with them.
// It reports false, and unloads nothing, if a cache would be left that could go unnoticed.
func (r *runner) emptyCaches(ctx context.Context, script workload.Script) bool {
	loaded := lo.Filter(r.Standing(), func(c *session.Contender, _ int) bool {
		return c.Found.SwapsModels() && c.Server.State().Holds(c.Model)
	})
	if c, found := lo.Find(loaded, func(c *session.Contender) bool { return c.Found.Traits().LosesSettings }); found {
		r.WarnNow(warning.CacheKept.With(c.Found.Kind.Title()))
		return false
	}
	if c, found := lo.Find(r.Standing(), func(c *session.Contender) bool { return r.mayHideCache(c, script) }); found {
		r.WarnNow(warning.CacheHidden.With(c))
		return false
	}
	for _, c := range loaded {
		r.Unload(ctx, c)
	}
	return true
}

// mayHideCache holds for an engine that could answer from its cache unnoticed, and has met the prompts
// while they were recorded, or may have in an earlier replay.
func (r *runner) mayHideCache(c *session.Contender, script workload.Script) bool {
	if c.Found.SwapsModels() || c.Found.Traits().CountsCachedTokens {
		return false
	}
	earlier, _ := history.List(r.keeper.DB, store.Filter{Engine: c.Engine, Model: c.Model}) // a database that fails is reported when it is written to
	return script.ReadBy(c.Model) || slices.ContainsFunc(earlier, func(b *result.Report) bool { return b.Workload == r.report.Workload })
}

// foundCached ends a pass.
type foundCached struct{ warning.Warning }

func (f foundCached) Error() string { return f.Message }

func (t *trial) abandonIfCached(run *result.Run) {
	if warm := t.audit.admit(run); warm != nil {
		t.abandon(foundCached{warning.CacheFound.With(t.contender, warm.Prompt)})
	}
}
