package diagnose

import (
	"slices"
	"time"

	"asiai-proxy/internal/record"
)

// Enough for a few agents with their side requests. An engine's own cache holds fewer.
const maxPrompts = 32

// A prompt is one that an engine has read, and so may still have in its cache.
type prompt struct {
	outline
	model     *model
	client    string
	ended     time.Time
	tokens    int
	truncated bool
}

// tokensIn estimates the tokens in so many of the prompt's bytes.
func (p *prompt) tokensIn(size int) int { return int(int64(p.tokens) * int64(size) / int64(p.size)) }

// prompts holds the latest turn of each recent conversation, the oldest first.
type prompts []*prompt

func (ps *prompts) remember(p, replacing *prompt) {
	if at := slices.Index(*ps, replacing); at >= 0 || len(*ps) == maxPrompts {
		at = max(at, 0)
		*ps = slices.Delete(*ps, at, at+1)
	}
	*ps = append(*ps, p)
}

// readBefore reports whether the model had finished with the prompt when the request was sent.
func (p *prompt) readBefore(m *model, rec *record.Record) bool {
	return p.model == m && p.ended.Sub(rec.Time) < crossing
}

// continued returns the longest prompt that the request repeats whole, as the next turn of a conversation does.
func (ps prompts) continued(m *model, rec *record.Record, o *outline) (longest *prompt) {
	for _, p := range ps {
		last := len(p.parts) - 1
		if p.model == m && last < len(o.parts) && p.parts[last].hash == o.parts[last].hash &&
			(longest == nil || p.size >= longest.size) && p.readBefore(m, rec) && samePrefix(p.parts, o.parts) > last {
			longest = p
		}
	}
	return longest
}

func samePrefix(a, b []part) (n int) {
	for n < min(len(a), len(b)) && a[n].hash == b[n].hash {
		n++
	}
	return n
}

// A match says how a request's prompt stands to an earlier one. Sizes are bytes of the earlier one.
type match struct {
	*prompt
	common int // before the first difference
	// kept is common plus what is still there after the difference. It is common alone unless
	// the two are turns of one conversation.
	kept int

	changed  part // where the first difference lies
	from, to int  // and between which offsets of that part
}

func (m *match) score() int { return m.common + m.kept }

// closest returns the earlier prompt that has the most in common with the request's. Its prompt is nil if there is none.
func (ps prompts) closest(m *model, rec *record.Record, o *outline, hashes *hashSet) (best match) {
	hashes.fill(o.parts)
	for _, p := range slices.Backward(ps) {
		if p.readBefore(m, rec) && 2*p.size > best.score() {
			if found := compare(p, o, hashes, p.client == rec.Client); found.score() > best.score() {
				best = found
			}
		}
	}
	return best
}

func compare(p *prompt, o *outline, hashes *hashSet, sameClient bool) match {
	m := match{prompt: p}
	same := samePrefix(p.parts, o.parts)
	for _, shared := range p.parts[:same] {
		m.common += int(shared.size)
	}
	if m.kept = m.common; same == len(p.parts) || same == len(o.parts) {
		return m
	}
	// Where the sections differ, the one that comes first was added or removed.
	was, is := &p.parts[same], &o.parts[same]
	if m.changed = *is; was.section < is.section {
		m.changed = *was
	} else if was.section == is.section {
		m.from, m.to = firstDifference(p.chunksOf(was), o.chunksOf(is), int(is.size))
	}
	m.common += m.from
	if m.kept = m.common; sameClient {
		m.kept = max(m.common, keptOfConversation(p, o, hashes, same))
	}
	return m
}

func firstDifference(was, is []chunk, size int) (from, to int) {
	for i, c := range is {
		if i == len(was) || c != was[i] {
			return from, int(c.end)
		}
		from = int(c.end)
	}
	return from, size
}

// keptOfConversation returns the bytes of p that o still has, or 0 if o is another conversation:
// one that lacks most of p's messages, or puts them to another task under a new system prompt.
func keptOfConversation(p *prompt, o *outline, hashes *hashSet, firstChanged int) (kept int) {
	grown := o.replies > p.replies
	var messages, keptMessages, system, keptSystem int
	for i := range p.parts {
		was := &p.parts[i]
		found := i < firstChanged || hashes.has(was.hash)
		// Only a reply shows that a request with a different message is not a new one from the same template.
		if !found && (was.section < inMessages || grown && i == firstChanged) {
			found = isEdited(p, was, o)
		}
		size := 0
		if found {
			size = int(was.size)
		}
		switch kept += size; was.section {
		case inTools:
		case inSystem:
			system, keptSystem = system+int(was.size), keptSystem+size
		default:
			messages, keptMessages = messages+1, keptMessages+min(size, 1)
		}
	}
	if 2*keptMessages <= messages || 2*keptSystem < system && !grown {
		return 0
	}
	return kept
}

// isEdited reports whether o has, in the place of was, much the same text.
func isEdited(p *prompt, was *part, o *outline) bool {
	at := slices.IndexFunc(o.parts, func(is part) bool { return is.section == was.section && is.number == was.number })
	if at < 0 {
		return false
	}
	is := &o.parts[at]
	same, _ := firstDifference(p.chunksOf(was), o.chunksOf(is), 0)
	const stampBytes = 8 // by which a date or a counter may change its length
	apart := max(was.size-is.size, is.size-was.size)
	return 2*same >= int(was.size) || was.tail != 0 && was.tail == is.tail && 2*apart < was.size ||
		was.section < inMessages && apart <= stampBytes
}

// A hashSet holds the hashes of one outline's parts. It is open-addressed, as it is filled for each
// slow request and a map would take several times as long.
type hashSet [4 * maxParts]uint32

func (s *hashSet) fill(parts []part) {
	clear(s[:])
	for _, p := range parts {
		*s.slot(p.hash) = p.hash
	}
}

func (s *hashSet) has(hash uint32) bool { return *s.slot(hash) != 0 }

func (s *hashSet) slot(hash uint32) *uint32 {
	for at := hash; ; at++ {
		if slot := &s[at%uint32(len(s))]; *slot == 0 || *slot == hash {
			return slot
		}
	}
}
