package probes

import (
	"slices"
	"sort"
	"time"

	"asiai-proxy/probes/sensor"
)

// maxSpells bounds the log. Beyond it the oldest spells merge, keeping the worse of them.
const maxSpells = 256

// A spell is a run of readings that gave the same condition.
type spell struct {
	first, last time.Duration
	sensor.Condition
}

type conditionLog []spell

func (l *conditionLog) add(at time.Duration, c sensor.Condition) {
	spells := *l
	if n := len(spells); n > 0 && spells[n-1].Condition == c {
		spells[n-1].last = at
		return
	}
	if len(spells) == maxSpells {
		spells[1].first, spells[1].Condition = spells[0].first, spells[0].Worst(spells[1].Condition)
		*l = slices.Delete(spells, 0, 1)
	}
	*l = append(*l, spell{at, at, c})
}

// worst returns the worst condition seen between two instants. Where no reading fell between
// them it takes the next one, or else the last: the one before may be a minute old.
func (l conditionLog) worst(from, to time.Duration) sensor.Condition {
	if len(l) == 0 {
		return sensor.Condition{}
	}
	i := sort.Search(len(l)-1, func(i int) bool { return l[i].last >= from })
	worst := l[i].Condition
	for _, spell := range l[i+1:] {
		if spell.first > to {
			break
		}
		worst = worst.Worst(spell.Condition)
	}
	return worst
}
