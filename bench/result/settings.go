package result

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
)

// Settings are how an engine was set up. Unknown is zero.
type Settings struct {
	ContextLength int      `json:"context_length,omitempty"`
	Slots         int      `json:"slots,omitempty"`
	Flags         []string `json:"flags,omitzero"` // of its process, and its variables; empty if it has none
}

// ChangesTo lists what is known on both sides and differs.
func (s Settings) ChangesTo(now Settings) (changes []record.Change) {
	count := func(what string, from, to int) {
		if from != to && from > 0 && to > 0 {
			changes = append(changes, record.Change{What: what, From: strconv.Itoa(from), To: strconv.Itoa(to)})
		}
	}
	count("context", s.ContextLength, now.ContextLength)
	count("slots", s.Slots, now.Slots)
	if gone, added := lo.Difference(s.Flags, now.Flags); s.Flags != nil && now.Flags != nil && len(gone)+len(added) > 0 {
		words := func(flags []string) string { return cmp.Or(strings.Join(flags, " "), "the defaults") }
		changes = append(changes, record.Change{What: "flags", From: words(gone), To: words(added)})
	}
	return changes
}
