package energy

import (
	"sort"
	"time"
)

const (
	// horizon is the age at which history is forgotten, and so the longest request with a figure.
	horizon = 24 * time.Hour
	// fineness bounds the loss by thinning: no gap grows beyond 1/fineness of its age.
	fineness = 1024
)

type dated interface{ when() time.Duration }

func (m Mark) when() time.Duration { return m.At }

// A history holds values in order of time. It thins them as they age, so its size grows with
// the logarithm of the time covered.
type history[T dated] struct {
	items  []T
	thinAt int
}

func (h *history[T]) add(items ...T) {
	h.items = append(h.items, items...)
	if len(h.items) > h.thinAt+fineness {
		h.thin()
		h.thinAt = len(h.items)
	}
}

func (h *history[T]) thin() {
	newest := h.items[len(h.items)-1]
	oldest := max(h.search(newest.when()-horizon)-1, 0)
	h.items[0] = h.items[oldest]
	kept := h.items[:1]
	for i := oldest + 1; i < len(h.items)-1; i++ {
		next := h.items[i+1].when()
		if next-kept[len(kept)-1].when() > (newest.when()-next)/fineness {
			kept = append(kept, h.items[i])
		}
	}
	kept = append(kept, newest)
	h.items = kept
}

// search returns the index of the first item not before at.
func (h *history[T]) search(at time.Duration) int {
	return sort.Search(len(h.items), func(i int) bool { return h.items[i].when() >= at })
}
