package record

import "testing"

func TestEnergyRails(t *testing.T) {
	for want, m := range map[Rails]Machine{
		"":                     {WattsByRail: map[string]float64{"gpu": 9}}, // too short for joules
		"gpu":                  {EnergyJoules: new(1.0), WattsByRail: map[string]float64{"gpu": 9}},
		"cpu+dram":             {EnergyJoules: new(1.0), WattsByRail: map[string]float64{"dram": 1, "cpu": 2}},
		"gpu+ane+cpu+dcs+dram": {EnergyJoules: new(1.0), WattsByRail: map[string]float64{"dram": 1, "cpu": 2, "gpu": 9, "dcs": 1, "ane": 0}},
	} {
		if got := m.EnergyRails(); got != want {
			t.Errorf("%v covers %q, want %q", m.WattsByRail, got, want)
		}
	}
}
