package store

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
)

// An Energy is what the requests that were measured over the same rails used.
type Energy struct {
	Rails          record.Rails `json:"energy_rails,omitempty"` // absent where a rollup of the first form does not tell
	Metered        int64        `json:"metered"`
	Joules         *float64     `json:"energy_joules"`
	JoulesPerToken *float64     `json:"joules_per_token,omitempty"`
}

// energySums holds one entry for each set of rails, since joules over different ones do not add up.
type energySums []energySum

type energySum struct {
	rails      record.Rails
	byRequests sum
	byTokens   sum // of the requests whose completion tokens the engine counted
}

func (es *energySums) add(r *record.Record) {
	if r.EnergyJoules == nil {
		return
	}
	e := energySum{rails: r.EnergyRails(), byRequests: sum{*r.EnergyJoules, 1}}
	if tokens := record.Or(r.CompletionTokens, 0); tokens > 0 && r.Exact() {
		e.byTokens = sum{*r.EnergyJoules, float64(tokens)}
	}
	es.merge(e)
}

func (es *energySums) merge(o energySum) {
	at := slices.IndexFunc(*es, func(e energySum) bool { return e.rails == o.rails })
	if at < 0 {
		*es = append(*es, o)
		return
	}
	(*es)[at].byRequests.add(o.byRequests.value, o.byRequests.weight)
	(*es)[at].byTokens.add(o.byTokens.value, o.byTokens.weight)
}

// fill gives the figures each set of rails, that of most requests first.
func (es energySums) fill(f *Figures) {
	for _, e := range es {
		f.EnergyByRails = append(f.EnergyByRails, Energy{e.rails, int64(e.byRequests.weight), e.byRequests.total(), e.byTokens.mean()})
		f.Metered += int64(e.byRequests.weight)
	}
	slices.SortFunc(f.EnergyByRails, func(a, b Energy) int {
		return cmp.Or(cmp.Compare(b.Metered, a.Metered), cmp.Compare(a.Rails, b.Rails))
	})
	if len(es) == 1 {
		only := f.EnergyByRails[0]
		f.EnergyRails, f.EnergyJoules, f.JoulesPerToken = only.Rails, only.Joules, only.JoulesPerToken
	}
}

// EnergyOver returns the energy over just these rails. It is empty if no request was measured so.
func (f Figures) EnergyOver(rails record.Rails) Energy {
	return lo.FindOrElse(f.EnergyByRails, Energy{}, func(e Energy) bool { return e.Rails == rails })
}

// railsOfAll works out the rails of a rollup that did not keep them. If every rail was read for the same
// time, every request had them all. Otherwise there is no telling.
func railsOfAll(watts tallies) record.Rails {
	if slices.ContainsFunc(watts, func(rail tally) bool { return rail.weight != watts[0].weight }) {
		return ""
	}
	return record.RailsOf(watts.means())
}
