package energy

import "time"

// A Series keeps the course of two running totals that are read together, such as the bytes swapped in and out.
// The zero value is ready.
type Series struct{ readings history[totals] }

type totals struct {
	at     time.Duration
	values [2]float64
}

func (t totals) when() time.Duration { return t.at }

// Add takes a reading. A total that falls was reset, so no stretch may reach back over it.
func (s *Series) Add(at time.Duration, first, second float64) {
	if lastFirst, lastSecond := s.Latest(); first < lastFirst || second < lastSecond {
		s.readings = history[totals]{}
	}
	s.readings.add(totals{at, [2]float64{first, second}})
}

// Latest returns the totals so far.
func (s *Series) Latest() (first, second float64) {
	if len(s.readings.items) == 0 {
		return 0, 0
	}
	last := s.readings.items[len(s.readings.items)-1]
	return last.values[0], last.values[1]
}

// Rise returns what was added between the readings nearest to two instants. There is no figure if
// those readings miss the instants by more than half of the stretch in all.
func (s *Series) Rise(from, to time.Duration) (first, second float64, ok bool) {
	if len(s.readings.items) == 0 {
		return 0, 0, false
	}
	a, b := s.nearest(from), s.nearest(to)
	missed := (a.at - from).Abs() + (b.at - to).Abs()
	return b.values[0] - a.values[0], b.values[1] - a.values[1], b.at > a.at && missed <= (to-from)/2
}

func (s *Series) nearest(at time.Duration) totals {
	items := s.readings.items
	i := s.readings.search(at)
	if i == len(items) || i > 0 && at-items[i-1].at < items[i].at-at {
		i--
	}
	return items[i]
}
