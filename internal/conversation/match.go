package conversation

import (
	"fmt"
	"slices"
)

func samePrefix(a, b []part) (n int) {
	for n < min(len(a), len(b)) && a[n].hash == b[n].hash {
		n++
	}
	return n
}

// A Match says how a request's prompt stands to an earlier one. Sizes are bytes of the earlier one.
type Match struct {
	*Prompt
	Common int // before the first difference
	// Kept is Common plus what is still there after the difference. It is Common alone unless
	// the two are turns of one conversation.
	Kept int

	changed  part // where the first difference lies
	From, To int  // and between which offsets of that part; both 0 if it was added or removed
}

// InPreamble reports whether the first difference lies in the tools or the system prompt.
func (m *Match) InPreamble() bool { return m.changed.section < inMessages }

// Place names the part in which the first difference lies.
func (m *Match) Place() string {
	return [...]string{
		inTools:         "The tool list",
		inSystem:        "The system prompt",
		inMessages:      fmt.Sprintf("Message %d", m.changed.number),
		inLaterMessages: fmt.Sprintf("The text after message %d", maxParts),
		inRawPrompt:     "The prompt",
	}[m.changed.section]
}

func (m *Match) score() int { return m.Common + m.Kept }

func compare(p *Prompt, o *Outline, hashes *hashSet, sameClient bool) Match {
	m := Match{Prompt: p}
	same := samePrefix(p.parts, o.parts)
	for _, shared := range p.parts[:same] {
		m.Common += int(shared.size)
	}
	m.Kept = m.Common
	if same == len(p.parts) || same == len(o.parts) {
		return m
	}
	// Where the sections differ, the one that comes first was added or removed.
	was, is := &p.parts[same], &o.parts[same]
	m.changed = *is
	if was.section < is.section {
		m.changed = *was
	} else if was.section == is.section {
		m.From, m.To = firstDifference(p.chunksOf(was), o.chunksOf(is), int(is.size))
	}
	m.Common += m.From
	m.Kept = m.Common
	if sameClient {
		m.Kept = max(m.Common, keptOfConversation(p, o, hashes, same))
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
func keptOfConversation(p *Prompt, o *Outline, hashes *hashSet, firstChanged int) (kept int) {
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
		kept += size
		switch was.section {
		case inTools:
		case inSystem:
			system, keptSystem = system+int(was.size), keptSystem+size
		default:
			messages, keptMessages = messages+1, keptMessages+min(size, 1)
		}
	}
	if keptMessages <= messages-keptMessages || !isHalfOrMore(keptSystem, system) && !grown {
		return 0
	}
	return kept
}

func isHalfOrMore(part, whole int) bool { return part >= whole-part }

// isEdited reports whether o has, in the place of was, much the same text.
func isEdited(p *Prompt, was *part, o *Outline) bool {
	at := slices.IndexFunc(o.parts, func(is part) bool { return is.section == was.section && is.number == was.number })
	if at < 0 {
		return false
	}
	is := &o.parts[at]
	same, _ := firstDifference(p.chunksOf(was), o.chunksOf(is), 0)
	const stampBytes = 8 // by which a date or a counter may change its length
	apart := max(was.size-is.size, is.size-was.size)
	return isHalfOrMore(same, int(was.size)) || was.tail != 0 && was.tail == is.tail && !isHalfOrMore(int(apart), int(was.size)) ||
		was.section < inMessages && apart <= stampBytes
}

// A hashSet holds the hashes of one outline's parts. It is open-addressed, as it is filled for each
// slow request and a map would take several times as long.
type hashSet [4 * maxParts]uint32 // mostly empty, so that a probe is short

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
