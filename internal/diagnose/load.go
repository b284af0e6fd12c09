package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// onlyLoads reports whether the request is Ollama's way to load or unload a model, and so no victim of a load.
func (q *inquiry) onlyLoads() bool {
	return q.rec.FinishReason == "load" || q.rec.FinishReason == "unload"
}

func (q *inquiry) noteResidence() {
	m, rec := q.model, q.rec
	if rec.FinishReason == "unload" {
		m.dismissed = rec.Ended()
		return
	}
	if ended := rec.Ended(); ended.After(m.served) {
		m.served = ended
	}
	m.askedContext = rec.AskedContext()
	// The latest state may already show what became of the model after this request.
	m.probed = time.Time{}
	m.observe(q.after, time.Now())
	switch {
	case rec.LoadMs == nil:
	case q.loaded:
		m.lastLoadMs = *rec.LoadMs
	case m.quickestLoadMs == 0 || *rec.LoadMs < m.quickestLoadMs:
		m.quickestLoadMs = *rec.LoadMs
	}
}

// wasAbsent reports whether the engine's model list, or a client's unload request, shows that the
// model was not in memory when the request needed it.
func (q *inquiry) wasAbsent() bool {
	m, rec := q.model, q.rec
	loadedAt := m.served
	listed, isCurrent := q.before.Find(rec.Model), q.before.Probed.After(m.served)
	if listed == nil && isCurrent && q.before.SwapsModels() && q.after.Find(rec.Model) != nil {
		return true // it has only just been downloaded
	}
	if listed != nil && listed.Loaded != nil && isCurrent {
		// The expiry is put off while a request runs.
		if !*listed.Loaded || !listed.Expires.IsZero() && listed.Expires.Before(rec.Time) && rec.Concurrency == 1 {
			return true
		}
		loadedAt = q.before.Probed
	}
	return m.dismissed.After(loadedAt) || m.absent.After(loadedAt) && m.absent.Before(rec.At(record.Or(rec.TTFTClientMs, rec.DurationMs)))
}

// mayShareWeights reports whether the model, having just answered, is still listed as absent beside one
// that was loaded all along. Ollama serves all models of one file from one runner, and lists only the first.
func (q *inquiry) mayShareWeights() bool {
	listed := q.after.Find(q.rec.Model)
	return listed != nil && !listed.IsLoaded() && slices.ContainsFunc(q.after.Models, func(other engine.Model) bool {
		return other.IsLoaded() && q.before.Holds(other.ID)
	})
}

func (q *inquiry) explainLoad() {
	rec := q.rec
	was, is := q.contextChange()
	q.loaded = was != is || q.wasAbsent() && !q.mayShareWeights()
	lost, known := q.waitMs()
	if rec.LoadMs != nil {
		lost, known = *rec.LoadMs, true
		q.loaded = lost >= minLostMs && (q.loaded || q.model.isTrueLoad(lost))
	} else if !q.loaded {
		return
	}
	if !known {
		if atMost := q.startMs; atMost >= minLostMs {
			q.find(ModelLoaded, 0, "The model had to be loaded, in an unreported part of %s, because %s.", report.Millis(atMost), q.whyLoaded(was, is))
		}
		q.startMs, q.timed = 0, false
		return
	}
	q.startMs = max(q.startMs-lost, 0)
	if q.loaded && q.worth(lost) {
		q.find(ModelLoaded, lost, "The request waited %s%s for the model to load, because %s.", about(rec.LoadMs == nil), report.Millis(lost), q.whyLoaded(was, is))
	}
}

func about(estimated bool) string {
	if estimated {
		return "about "
	}
	return ""
}

// isTrueLoad judges a reported load time when the engine's state, which may be old, showed the model as loaded.
func (r *residence) isTrueLoad(ms float64) bool {
	const neverWarmMs, timesWarm = 1500, 10
	if r.quickestLoadMs > 0 {
		return ms >= min(timesWarm*r.quickestLoadMs, neverWarmMs+r.quickestLoadMs)
	}
	return ms >= neverWarmMs || r.lastLoadMs > 0 && ms >= r.lastLoadMs/2
}

// contextChange returns the model's context length before this request and in it, or two zeros
// unless the request asked for another than the one before it.
func (q *inquiry) contextChange() (was, is int) {
	m := q.model
	was, is = m.askedContext, q.rec.AskedContext()
	if was == is {
		return 0, 0
	}
	// Where a request left the length to the engine, a state from just after it has the figure.
	listedIn := func(state *engine.State, since time.Time) int {
		if listed := state.Find(m.name); listed != nil && state.Probed.After(since) {
			return listed.ContextLength
		}
		return 0
	}
	was, is = cmp.Or(was, listedIn(q.before, m.served), m.context), cmp.Or(is, listedIn(q.after, q.rec.Time))
	if was == 0 || is == 0 {
		return 0, 0
	}
	return was, is
}

// whyLoaded words the reason, and what to do about it.
func (q *inquiry) whyLoaded(wasContext, isContext int) string {
	m := q.model
	idle := max(q.rec.Time.Sub(m.served), 0)
	keep := cmp.Or(q.before.Traits().KeepAdvice, "raise the engine's idle timeout")
	switch {
	case m.dismissed.After(m.served):
		return "a client had it unloaded; leave it loaded between requests"
	case m.keptFor > 0 && idle > m.keptFor:
		return "it expired after " + report.Millis(record.Millis(m.keptFor)) + " idle; " + keep
	case wasContext != isContext:
		return fmt.Sprintf("num_ctx changed from %d to %d; have every client use the same num_ctx", wasContext, isContext)
	case m.served.IsZero():
		return "this is its first use through the proxy; load it ahead of time"
	}
	for _, other := range q.models {
		if other != m && other.engine == m.engine && other.served.After(m.served) {
			return "the engine had switched to " + other.name + "; use one model for both jobs, or make room for both"
		}
	}
	return "it was unloaded in the " + report.Millis(record.Millis(idle)) + " since its last request; unless a benchmark or a person did that, " + keep
}
