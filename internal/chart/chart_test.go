package chart

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAxesEndOnRoundNumbers(t *testing.T) {
	for want, axis := range map[string]Axis{
		"0 20 40 60 80 100 ": Linear(87, false),
		"0 0.1 0.2 0.3 ":     Linear(0.27, false),
		"0 1 2 ":             Linear(2, true),
		"0 500 1k 1.5k ":     Linear(1200, true),
		"0 1 ":               Linear(0, true),
		"10 100 1k 10k ":     Logarithmic(45, 9000),
	} {
		got := ""
		for _, tick := range axis.Ticks {
			got += Round(tick) + " "
		}
		if got != want {
			t.Errorf("ticks %q, want %q", got, want)
		}
	}
}

func TestAnyValueFitsAndFillsItsAxis(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		most := math.Pow(10, 14*random.Float64()-4)
		if axis := Linear(most, false); len(axis.Ticks) > 7 || axis.At(most) > 100 || axis.At(most) < 60 {
			t.Fatalf("%v lies at %v of %v", most, axis.At(most), axis.Ticks)
		}
	}
}

func fourPlaces(series ...Series) Chart {
	return Chart{Places: []Mark{{12.5, "a"}, {37.5, "b"}, {62.5, "c"}, {87.5, "d"}}, Series: series, Value: Round}
}

func TestAbsentValuesLeaveAGap(t *testing.T) {
	none := Series{Name: "none", Values: make([]*float64, 4)}
	if d := fourPlaces(none).Draw(); d != nil {
		t.Errorf("no values gave %+v", d)
	}
	d := fourPlaces(none, Series{"s", "c0", []*float64{new(10.0), new(5.0), nil, new(0.0)}}).Draw()
	if diff := cmp.Diff([]Shape{{Name: "s", Colour: "c0", Line: "M12.5 0L37.5 50M87.5 100", Dots: []Dot{{12.5, 0}, {37.5, 50}, {87.5, 100}}}}, d.Shapes); diff != "" {
		t.Error(diff)
	}
	if len(d.Tips) != 3 || !cmp.Equal(d.Tips[2], Tip{87.5, "d", [][3]string{{"c0", "s", "0"}}}) {
		t.Errorf("tips: %v", d.Tips)
	}
}

func TestBarsStack(t *testing.T) {
	c := fourPlaces(Series{Values: []*float64{new(6.0), nil, nil, nil}}, Series{Values: []*float64{new(4.0), new(2.0), nil, nil}})
	c.Stacked = true
	if diff := cmp.Diff([]Shape{{Bars: "M3.5 100V40h18V100z"}, {Bars: "M3.5 40V0h18V40zM28.5 100V80h18V100z"}}, c.Draw().Shapes); diff != "" {
		t.Error(diff)
	}
}

func TestTheScaleIsLogarithmicOnlyForValuesFarApart(t *testing.T) {
	for least, want := range map[float64]bool{10: true, 900: false, 0: false} {
		c := fourPlaces(Series{Values: []*float64{&least, new(1000.0), nil, nil}})
		c.MayLog = true
		if c.Draw().Log != want {
			t.Errorf("from %v to 1000: logarithmic is %v", least, !want)
		}
	}
}
