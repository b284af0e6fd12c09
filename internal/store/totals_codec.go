package store

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"

	"asiai-proxy/internal/record"
)

// Totals are stored as a row of varints, since a view decodes thousands of them.
//
// They begin with a zero, their form, and how many counts and sums follow, so that a kind can be added
// to either list. Any other change takes a new form and a migration, and every form stays readable.
// The first had no such head, and is known by its count of requests, which is never zero. Its energy
// was two more sums, whatever the rails.
const (
	currentForm                    = 2
	firstFormCounts, firstFormSums = 4, 3
)

var errBadTotals = errors.New("a stored rollup is damaged")

type encoder []byte

func (e *encoder) int(n int64) { *e = binary.AppendUvarint(*e, uint64(n)) }

// float reverses the bytes, as encoding/gob does, which makes round numbers short.
func (e *encoder) float(f float64) { e.int(int64(bits.ReverseBytes64(math.Float64bits(f)))) }

func (e *encoder) name(name string) {
	e.int(int64(len(name)))
	*e = append(*e, name...)
}

func (e *encoder) sum(s sum) {
	e.float(s.value)
	e.float(s.weight)
}

// histogram writes each filled bin as its count and its distance from the last, then a zero.
func (e *encoder) histogram(h *histogram) {
	e.float(h.least)
	e.float(h.most)
	last := lowestBin
	for i, count := range h.counts {
		if count > 0 {
			e.int(int64(count))
			e.int(int64(h.first + i - last))
			last = h.first + i
		}
	}
	e.int(0)
}

func (e *encoder) tallies(ts tallies) {
	e.int(int64(len(ts)))
	for _, t := range ts {
		e.name(t.name)
		e.sum(t.sum)
		e.int(t.count)
		e.float(t.peak)
		e.int(t.worst)
		e.int(t.latest)
	}
}

func (e *encoder) energy(es energySums) {
	e.int(int64(len(es)))
	for _, over := range es {
		e.name(string(over.rails))
		e.sum(over.byRequests)
		e.sum(over.byTokens)
	}
}

func (t *totals) encode() []byte {
	const usualSize = 512
	e := make(encoder, 0, usualSize)
	for _, n := range [...]int64{0, currentForm, countKinds, sumKinds} {
		e.int(n)
	}
	for _, count := range t.counts {
		e.int(count)
	}
	for _, s := range t.sums {
		e.sum(s)
	}
	e.energy(t.energy)
	e.int(t.latest)
	e.histogram(&t.ttft)
	e.histogram(&t.speed)
	e.tallies(t.rails)
	e.tallies(t.causes)
	return e
}

// A decoder gives zeros from its first fault on.
type decoder struct {
	rest        []byte
	bad         bool
	isFirstForm bool
}

func (d *decoder) int() int64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		return int64(d.fail())
	}
	d.rest = d.rest[size:]
	return int64(n)
}

func (d *decoder) fail() int {
	d.rest, d.bad = nil, true
	return 0
}

func (d *decoder) atMost(limit int) int {
	if n := d.int(); n >= 0 && n <= int64(limit) {
		return int(n)
	}
	return d.fail()
}

func (d *decoder) float() float64 { return math.Float64frombits(bits.ReverseBytes64(uint64(d.int()))) }

func (d *decoder) sum() sum { return sum{d.float(), d.float()} }

func (d *decoder) histogram(h *histogram) {
	h.least, h.most = d.float(), d.float()
	bin := lowestBin
	for count := d.int(); count != 0; count = d.int() {
		bin += d.atMost(highestBin - bin)
		if len(h.counts) == 0 {
			h.first = bin
		}
		for len(h.counts) <= bin-h.first {
			h.counts = append(h.counts, 0)
		}
		h.counts[bin-h.first] = uint32(count)
	}
}

func (d *decoder) name() string {
	length := d.atMost(len(d.rest) - 1)
	if length > len(d.rest) {
		length = d.fail()
	}
	name := string(d.rest[:length])
	d.rest = d.rest[length:]
	return name
}

func (d *decoder) tallies(ts *tallies) {
	for left := d.int(); left != 0 && !d.bad; left-- {
		*ts = append(*ts, tally{d.name(), d.sum(), d.int(), d.float(), d.int(), d.int()})
	}
}

func (d *decoder) energy(es *energySums) {
	if d.isFirstForm {
		all := energySum{byRequests: d.sum(), byTokens: d.sum()}
		if all.byRequests.weight > 0 {
			*es = append(*es, all)
		}
		return
	}
	for left := d.int(); left != 0 && !d.bad; left-- {
		*es = append(*es, energySum{record.Rails(d.name()), d.sum(), d.sum()})
	}
}

// head returns how many counts and sums are stored.
func (d *decoder) head() (counts, sums int) {
	if d.isFirstForm {
		return firstFormCounts, firstFormSums
	}
	if zero, form := d.int(), d.int(); zero != 0 || form != currentForm {
		d.fail()
	}
	return d.atMost(countKinds), d.atMost(sumKinds)
}

// decode replaces the totals with stored ones.
func (t *totals) decode(stored []byte) error {
	t.reset()
	d := decoder{rest: stored, isFirstForm: len(stored) > 0 && stored[0] != 0}
	counts, sums := d.head()
	for i := range counts {
		t.counts[i] = d.int()
	}
	for i := range sums {
		t.sums[i] = d.sum()
	}
	d.energy(&t.energy)
	t.latest = d.int()
	d.histogram(&t.ttft)
	d.histogram(&t.speed)
	d.tallies(&t.rails)
	d.tallies(&t.causes)
	if d.bad || len(d.rest) > 0 {
		t.reset()
		return errBadTotals
	}
	if d.isFirstForm && len(t.energy) > 0 {
		t.energy[0].rails = railsOfAll(t.rails)
	}
	return nil
}
