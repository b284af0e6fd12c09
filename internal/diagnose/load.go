package diagnose

import (
	"fmt"
	"strconv"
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
	if m.dismissed = rec.FinishReason == "unload"; m.dismissed {
		return
	}
	if ended := rec.Ended(); ended.After(m.served) {
		m.served = ended
	}
	m.askedContext = record.Or(rec.Request.ContextLength, 0)
	// An engine that unloads at once is already seen to have done so.
	m.probed, m.absent = time.Time{}, time.Time{}
	m.observe(q.after)
	switch {
	case rec.LoadMs == nil:
	case q.loaded:
		m.lastLoadMs = *rec.LoadMs
	case m.quickestLoadMs == 0 || *rec.LoadMs < m.quickestLoadMs:
		m.quickestLoadMs = *rec.LoadMs
	}
}

func (q *inquiry) explainLoad() {
	m, rec := q.model, q.rec
	if m.served.IsZero() {
		m.probed = time.Time{}
		m.observe(q.before)
	}
	expired := m.expiresSeen.After(m.served) && !m.expires.IsZero() && m.expires.Before(rec.Time)
	absent := m.dismissed || expired || m.absent.After(m.served) && m.absent.Before(rec.At(record.Or(rec.TTFTClientMs, 0)))
	was, is := q.contextChange()
	lost, known := q.waitMs()
	if rec.LoadMs != nil {
		lost, known = *rec.LoadMs, true
		q.loaded = lost >= minLostMs && (absent || was != is || m.isTrueLoad(lost))
	} else {
		q.loaded = absent || was != is && q.before.Kind == engine.Ollama && was != "unset" && is != "unset"
	}
	switch {
	case !q.loaded:
		if rec.LoadMs != nil {
			q.startMs = max(q.startMs-lost, 0)
		}
	case known:
		if q.startMs = max(q.startMs-lost, 0); q.worth(lost) {
			why, advice := q.whyLoaded(expired, was, is)
			q.find(ModelLoaded, lost, "Loading the model took %s%s, because %s; %s.", about(rec.LoadMs == nil), report.Millis(lost), why, advice)
		}
	default:
		if atMost := record.Or(rec.TTFTClientMs, rec.DurationMs); atMost >= minLostMs {
			why, advice := q.whyLoaded(expired, was, is)
			q.find(ModelLoaded, 0, "The model was loaded first, in an unreported part of %s, because %s; %s.", report.Millis(atMost), why, advice)
		}
		q.startMs, q.timed = 0, false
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

// contextChange returns the model's num_ctx before this request and in it. They are equal unless it changed.
func (q *inquiry) contextChange() (was, is string) {
	before, now := q.model.askedContext, record.Or(q.rec.Request.ContextLength, 0)
	if before == now && !q.model.served.IsZero() {
		return "", ""
	}
	if listed := q.before.Find(q.rec.Model); before == 0 && listed != nil && q.before.Probed.After(q.model.served) {
		before = listed.ContextLength
	}
	if before == 0 && q.model.served.IsZero() || now == 0 && q.model.askedContext == 0 {
		return "", ""
	}
	word := func(tokens int) string {
		if tokens == 0 {
			return "unset"
		}
		return strconv.Itoa(tokens)
	}
	return word(before), word(now)
}

func (q *inquiry) whyLoaded(expired bool, was, is string) (why, advice string) {
	m, rec := q.model, q.rec
	keep := "raise the engine's idle timeout"
	if q.before.Kind == engine.Ollama {
		keep = "raise keep_alive or OLLAMA_KEEP_ALIVE"
	}
	switch {
	case m.dismissed:
		return "a client had it unloaded", "leave it loaded between requests"
	case expired && m.served.IsZero():
		return "its idle time had run out", keep
	case expired:
		return "it expired after " + report.Millis(record.Millis(m.expires.Sub(m.served))) + " idle", keep
	case was != is:
		return fmt.Sprintf("num_ctx changed from %s to %s", was, is), "have every client use the same num_ctx"
	case m.served.IsZero():
		return "this is its first use through the proxy", "load it ahead of time"
	}
	for _, other := range q.models {
		if other != m && other.engine == m.engine && other.served.After(m.served) {
			return "the engine had switched to " + other.name, "use one model for both jobs, or make room for both"
		}
	}
	return "it was unloaded in the " + report.Millis(record.Millis(max(rec.Time.Sub(m.served), 0))) + " since its last request", keep
}
