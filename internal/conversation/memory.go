package conversation

import (
	"slices"
	"time"

	"asiai-proxy/internal/record"
)

// Enough for a few agents with their side requests. An engine's own cache holds fewer.
const maxPrompts = 32

// Crossing is how close two events may be for the proxy and the engine to see them in a different order: a
// client acts on a closing event before the body ends, and two requests race to the engine.
const Crossing = 50 * time.Millisecond

// A Prompt is one that an engine has read, and so may still have in its cache.
type Prompt struct {
	Outline
	Engine, Model, Client string
	Ended                 time.Time
	Tokens                int
	Truncated             bool
}

// TokensIn estimates the tokens in so many of the prompt's bytes.
func (p *Prompt) TokensIn(size int) int { return int(int64(p.Tokens) * int64(size) / int64(p.Size)) }

// readBefore reports whether the request's model had finished with the prompt when the request was sent.
func (p *Prompt) readBefore(rec *record.Record) bool {
	return p.Model == rec.Model && p.Engine == rec.Engine && p.Ended.Sub(rec.Time) < Crossing
}

// A Memory holds the latest turn of each recent conversation. It is not safe for concurrent use.
type Memory struct {
	prompts []*Prompt // the oldest first
	hashes  hashSet
}

// Remember keeps a prompt in place of an earlier one, which may be nil.
func (m *Memory) Remember(p, replacing *Prompt) {
	if at := slices.Index(m.prompts, replacing); at >= 0 || len(m.prompts) == maxPrompts {
		at = max(at, 0)
		m.prompts = slices.Delete(m.prompts, at, at+1)
	}
	m.prompts = append(m.prompts, p)
}

// Continued returns the longest prompt that the request repeats whole, as the next turn of a conversation does.
func (m *Memory) Continued(rec *record.Record, o *Outline) (longest *Prompt) {
	for _, p := range m.prompts {
		last := len(p.parts) - 1
		if last < len(o.parts) && p.parts[last].hash == o.parts[last].hash &&
			(longest == nil || p.Size >= longest.Size) && p.readBefore(rec) && samePrefix(p.parts, o.parts) > last {
			longest = p
		}
	}
	return longest
}

// Closest returns the earlier prompt that has the most in common with the request's. Its Prompt is nil if there is none.
func (m *Memory) Closest(rec *record.Record, o *Outline) (best Match) {
	m.hashes.fill(o.parts)
	for _, p := range slices.Backward(m.prompts) {
		if whole := (Match{Common: p.Size, Kept: p.Size}); p.readBefore(rec) && whole.score() > best.score() {
			if found := compare(p, o, &m.hashes, p.Client == rec.Client); found.score() > best.score() {
				best = found
			}
		}
	}
	return best
}
