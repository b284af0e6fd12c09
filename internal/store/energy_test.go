package store

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEnergyOverDifferentRailsIsNotAddedUp(t *testing.T) {
	var before, after, all totals
	for key := range int64(2) {
		r := measuredRequest(100)
		r.EnergyJoules, r.WattsByRail = new(81.0), map[string]float64{"gpu": 60, "cpu": 15, "dram": 6}
		before.add(key, r)
	}
	frozen, short := measuredRequest(100), measuredRequest(100)
	frozen.EnergyJoules, short.EnergyJoules = new(60.0), nil
	after.add(3, frozen)
	after.add(4, short)
	succeed(t, all.decode(after.encode()))
	if f := all.figures(); f.EnergyRails != "gpu" || *f.EnergyJoules != 60 || *f.JoulesPerToken != 0.6 {
		t.Errorf("over one set of rails: %+v", f)
	}
	all.merge(&before)
	succeed(t, all.decode(all.encode()))
	f := all.figures()
	if diff := cmp.Diff([]Energy{{"gpu+cpu+dram", 2, new(162.0), new(0.81)}, {"gpu", 1, new(60.0), new(0.6)}}, f.EnergyByRails); diff != "" {
		t.Error(diff)
	}
	if f.Metered != 3 || f.EnergyJoules != nil || f.JoulesPerToken != nil || f.EnergyRails != "" {
		t.Errorf("over two: %+v", f)
	}
}

func TestTheFirstFormHasRailsOnlyWhereItsWattsProveThem(t *testing.T) {
	for cpuMs, want := range map[float64]Energy{2000: {"gpu+cpu", 2, new(141.0), new(0.705)}, 1000: {"", 2, new(141.0), new(0.705)}} {
		stored := encoder{2, 0, 0, 0}
		for _, s := range []sum{{}, {}, {}, {141, 2}, {141, 200}} {
			stored.sum(s)
		}
		stored.int(0)
		stored.histogram(&histogram{})
		stored.histogram(&histogram{})
		stored.tallies(tallies{{name: "cpu", sum: sum{21 * cpuMs, cpuMs}}, {name: "gpu", sum: sum{60 * 2000, 2000}}})
		stored.tallies(nil)
		var got totals
		succeed(t, got.decode(stored))
		got.add(3, measuredRequest(100)) // over the GPU alone, and so apart from either
		succeed(t, got.decode(got.encode()))
		if diff := cmp.Diff([]Energy{want, {"gpu", 1, new(12.5), new(0.125)}}, got.figures().EnergyByRails); diff != "" {
			t.Error(diff)
		}
	}
}
