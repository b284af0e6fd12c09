package diagnose

import (
	"fmt"

	"asiai-proxy/internal/conversation"
	"asiai-proxy/internal/report"
)

const (
	// Templates and slots lose a few tokens between any two turns.
	minRereadTokens = 64
	// A prompt is unlike another if they share less than this part of it, which a template alone can.
	unlikeShare = 0.1
	// Bytes and times are only a rough guide to tokens, so what is worked out from them counts by this share.
	trustedShare = 0.5
	// A change is the cause only if it accounts for this share of what was read again.
	leastBlamedShare = 0.25
	// By time alone, a read must take this many times what its new tokens need to show an eviction; more, with no cause in sight.
	timesNewTokens, timesWithoutCause = 3, 8
)

// shareOf returns a share of a count.
func shareOf(share float64, n int) int { return int(share * float64(n)) }

// A reading is what it took the engine to read a prompt.
type reading struct {
	tokens int
	ms     float64 // 0 if unknown
	// fresh is how many of the tokens were not cached: counted by the engine, worked out from the
	// time, or, with neither, all of them.
	fresh            int
	counted, deduced bool
}

func (r *reading) cached() int { return r.tokens - r.fresh }

func (r *reading) costOf(tokens int) float64 {
	return r.ms * min(float64(tokens)/float64(max(r.fresh, 1)), 1)
}

// explainPrompt finds out whether the prompt was cut or read again, and remembers it.
func (q *inquiry) explainPrompt() {
	rec, o := q.rec, &q.outline
	if rec.PromptTokens == nil || o.Size == 0 {
		return
	}
	read := q.read()
	previous := q.prompts.Continued(rec, o)
	truncated := q.explainTruncation(previous, read)
	var closest conversation.Match
	if !truncated && read.fresh >= minRereadTokens && (read.ms >= minLostMs || read.ms == 0 && rec.DurationMs >= noticedMs) {
		closest = q.prompts.Closest(rec, o)
		q.explainReread(&closest, read)
		if closest.Kept > closest.Common {
			previous = closest.Prompt
		}
	}
	q.learnPrefill(read, previous == nil && !truncated && (closest.Prompt == nil || closest.Common < shareOf(unlikeShare, o.Size)))
	if read.tokens >= minRereadTokens || truncated {
		q.prompts.Remember(&conversation.Prompt{
			Outline: *o, Engine: rec.Engine, Model: rec.Model, Client: rec.Client, Ended: rec.Ended(), Tokens: read.tokens, Truncated: truncated,
		}, previous)
	}
}

func (q *inquiry) read() reading {
	rec, perToken := q.rec, q.model.prefill.perToken()
	r := reading{tokens: *rec.PromptTokens, fresh: uncached(rec), counted: rec.CachedTokens != nil}
	switch {
	case rec.PrefillMs != nil:
		r.ms = *rec.PrefillMs
	case q.timed && (q.alone || r.counted):
		r.ms = max(q.startMs, 1e-3)
	case r.counted && !q.loaded:
		r.ms = min(perToken*float64(r.fresh), q.startMs)
	}
	r.deduced = !r.counted && r.ms > 0 && perToken > 0
	if r.deduced {
		r.fresh = int(min(r.ms/perToken, float64(r.tokens)))
	}
	return r
}

// learnPrefill takes the rate from a request whose uncached tokens are known. Without a count that
// means a prompt unlike any remembered, and not the first: the engine may have had that before the proxy started.
func (q *inquiry) learnPrefill(read reading, unlike bool) {
	rec := q.rec
	if rec.Concurrency > 1 || rec.PrefillMs == nil && (q.loaded || !q.timed) {
		return
	}
	switch {
	case read.counted:
		q.model.prefill.add(read.ms, read.fresh)
	case q.loaded || unlike && read.ms >= minLostMs && !q.model.served.IsZero():
		q.model.prefill.add(read.ms, read.tokens)
	}
}

func (q *inquiry) explainReread(m *conversation.Match, read reading) {
	if m.Prompt == nil || m.Truncated || !read.counted && read.ms == 0 {
		return
	}
	common, kept := min(m.TokensIn(m.Common), read.tokens), min(m.TokensIn(m.Kept), read.tokens)
	// Some templates leave the tools out or put them last, so only a whole prompt is sure to have been cached with them.
	sure := common
	if m.Common < m.Size {
		sure = shareOf(trustedShare, max(common-m.TokensIn(m.ToolsSize()), 0))
	}
	evicted := (read.counted || read.deduced) && read.cached() < shareOf(trustedShare, sure)
	if evicted && common-read.cached() >= kept-common {
		q.explainEviction(m, read, common-read.cached())
	} else if kept > common {
		q.explainChange(m, read, common, kept)
	}
}

func (q *inquiry) explainChange(m *conversation.Match, read reading, common, kept int) {
	reread := kept - read.cached()
	if !read.counted {
		// A change may be to a field that no template renders, above all in a message. Where the rate is
		// known, the time must therefore point to most of what the change would cost.
		if read.deduced && (reread < shareOf(trustedShare, kept-common) || read.tokens-kept > shareOf(trustedShare, read.fresh)) || !read.deduced && !m.InPreamble() {
			return
		}
		read.fresh, reread = read.tokens-common, kept-common
	}
	if lost, ok := q.rereadCost(read, reread); ok && kept-common >= shareOf(leastBlamedShare, reread) {
		advice := "leave earlier messages as they were sent"
		if m.InPreamble() {
			advice = "keep it the same from turn to turn, and put what varies in the last message"
		}
		q.find(PrefixChanged, lost, "%s, so %s; %s.", changeWords(m), rereadWords(read, reread, lost, m), advice)
	}
}

func changeWords(m *conversation.Match) string {
	switch {
	case m.To == 0:
		return m.Place() + " was added or removed"
	case m.From == 0:
		return fmt.Sprintf("%s changed in its first %d bytes", m.Place(), m.To)
	}
	return fmt.Sprintf("%s changed between bytes %d and %d", m.Place(), m.From, m.To)
}

func (q *inquiry) explainEviction(m *conversation.Match, read reading, reread int) {
	lost, ok := q.rereadCost(read, reread)
	added := read.tokens - m.TokensIn(m.Common)
	if !ok || !read.counted && timesNewTokens*added > read.fresh {
		return
	}
	var between *visit
	count := 0
	q.traffic.others(q.visit, func(other *visit) {
		if other.sent.Before(q.rec.Time) && (other.ended.IsZero() || other.ended.After(m.Ended)) {
			count++
			if between == nil {
				between = other
			}
		}
	})
	when, advice := "although no request came between", "check that the engine's prompt cache is on and works with this model"
	switch {
	case q.loaded:
		when, advice = "after the model was loaded again", "keep the model loaded"
	case count > 0:
		when = "after another request" + between.from()
		if count > 1 {
			when = fmt.Sprintf("after %d other requests, the last%s", count, between.from())
			if between.client == "" {
				when = fmt.Sprintf("after %d other requests", count)
			}
		}
		advice = "give the engine more slots or cache memory, or send other work to another model"
	case !read.counted && (q.rec.PrefillMs == nil || timesWithoutCause*added > read.fresh):
		return // with no cause in sight, a busy machine is likelier, unless the engine's own time is far out
	}
	q.find(CacheEvicted, lost, "The start of the prompt was unchanged, yet %s, %s; %s.", rereadWords(read, reread, lost, m), when, advice)
}

// rereadCost reports whether reading the tokens again is worth a finding. Its cost is 0 if unknown.
func (q *inquiry) rereadCost(read reading, tokens int) (lostMs float64, ok bool) {
	const manyTokens = 1000
	if read.ms == 0 {
		return 0, tokens >= manyTokens
	}
	lostMs = read.costOf(tokens)
	return lostMs, tokens >= minRereadTokens && q.worth(lostMs)
}

func rereadWords(read reading, tokens int, lostMs float64, m *conversation.Match) string {
	words := fmt.Sprintf("%s%d tokens were read again", about(!read.counted || m.Common < m.Size), tokens)
	if lostMs > 0 {
		words += " in " + report.Millis(lostMs)
	}
	return words
}
