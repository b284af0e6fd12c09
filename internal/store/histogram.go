package store

import (
	"math"
	"slices"
)

// A bin is 2^(1/64) wide, so its middle is within 0.55% of anything in it.
const (
	binsPerDoubling = 64
	lowestBin       = -10 * binsPerDoubling
	highestBin      = 30 * binsPerDoubling
)

// A histogram gives quantiles of values that are not kept. Unlike quantiles, histograms add up.
type histogram struct {
	first       int // the bin of counts[0]
	counts      []uint32
	least, most float64
}

func (h *histogram) add(value float64) {
	bin := lowestBin
	if value > 0 {
		bin = int(min(max(math.Floor(math.Log2(value)*binsPerDoubling), lowestBin), highestBin))
	}
	h.cover(bin, bin, value, value)
	h.counts[bin-h.first]++
}

func (h *histogram) merge(o *histogram) {
	if len(o.counts) == 0 {
		return
	}
	h.cover(o.first, o.first+len(o.counts)-1, o.least, o.most)
	counts := h.counts[o.first-h.first:]
	for i, count := range o.counts {
		counts[i] += count
	}
}

// cover widens the histogram to take in the bins from low to high, and the values from least to most.
func (h *histogram) cover(low, high int, least, most float64) {
	if len(h.counts) == 0 {
		h.first, h.least, h.most = low, least, most
	}
	h.least, h.most = min(h.least, least), max(h.most, most)
	if low < h.first {
		h.counts, h.first = slices.Insert(h.counts, 0, make([]uint32, h.first-low)...), low
	}
	if missing := high - h.first + 1 - len(h.counts); missing > 0 {
		h.counts = append(h.counts, make([]uint32, missing)...)
	}
}

func (h *histogram) size() (n int64) {
	for _, count := range h.counts {
		n += int64(count)
	}
	return n
}

// quantile is stats.Quantile of the values, or nil when there are none.
func (h *histogram) quantile(q float64) *float64 {
	n := h.size()
	if n == 0 {
		return nil
	}
	rank, between := math.Modf(q * float64(n-1))
	below, above := h.at(int64(rank), n), h.at(int64(rank)+1, n)
	return new(below + between*(above-below))
}

// at returns the value of that rank among n. The two ends are exact.
func (h *histogram) at(rank, n int64) float64 {
	if rank == 0 {
		return h.least
	}
	if rank < n-1 {
		for i, count := range h.counts {
			rank -= int64(count)
			if rank < 0 {
				return min(max(math.Exp2((float64(h.first+i)+0.5)/binsPerDoubling), h.least), h.most)
			}
		}
	}
	return h.most
}
