// Package chart lays charts out. Every position is a share of the plot, so that one SVG fits
// any width while its text keeps its size.
package chart

import (
	"math"
	"strings"
)

// A Chart is values at places along an x axis.
type Chart struct {
	Places  []Mark // in order; a place's label heads its values on hover
	XTicks  []Mark
	Series  []Series
	Stacked bool // bars on top of each other, at evenly spaced places, in place of lines
	Whole   bool // the values are counts
	MayLog  bool // use a logarithmic axis if the values lie far apart

	Value func(float64) string // words a value, with its unit
	Tick  func(float64) string // words a tick; nil for Round
}

// A Mark is a labelled position.
type Mark struct {
	At    Percent
	Label string
}

// A Series has a value for each place. An absent one is nil, and leaves a gap.
type Series struct {
	Name, Colour string
	Values       []*float64
}

// A Drawing is a chart laid out. Y grows downwards.
type Drawing struct {
	XTicks, YTicks []Mark
	Shapes         []Shape
	Tips           []Tip
	Log            bool
}

// A Shape is one series. Its paths are in a square of 100 by 100.
type Shape struct {
	Name, Colour string
	Line, Bars   string
	Dots         []Dot
}

// A Dot marks a value.
type Dot struct{ X, Y Percent }

// A Tip is what a place shows on hover: for each series with a value there, its colour, name and value.
type Tip struct {
	X     float64     `json:"x"`
	Title string      `json:"title"`
	Rows  [][3]string `json:"rows"`
}

const (
	logSpread  = 50   // the ratio of largest to smallest value at which small ones vanish on a linear axis
	mostDotted = 24   // a series of more values has dots only where there is no line
	barShare   = 0.72 // of its place; the rest parts it from the next
)

// Draw lays the chart out, without the series that have no value. It returns nil if none has.
func (c Chart) Draw() *Drawing {
	least, most := c.extent()
	if least > most {
		return nil
	}
	d := &Drawing{XTicks: c.XTicks, Tips: c.tips(), Log: c.MayLog && least > 0 && most/least > logSpread}
	axis := Linear(most, c.Whole)
	if d.Log {
		axis = Logarithmic(least, most)
	}
	if c.Tick == nil {
		c.Tick = Round
	}
	for _, tick := range axis.Ticks {
		d.YTicks = append(d.YTicks, Mark{100 - axis.At(tick), c.Tick(tick)})
	}
	floors := make([]float64, len(c.Places))
	for _, series := range c.Series {
		shape := Shape{Name: series.Name, Colour: series.Colour}
		if c.Stacked {
			shape.Bars = c.bars(series.Values, floors, axis)
		} else {
			shape.Line, shape.Dots = c.line(series.Values, axis)
		}
		if shape.Bars+shape.Line != "" {
			d.Shapes = append(d.Shapes, shape)
		}
	}
	return d
}

func (c Chart) extent() (least, most float64) {
	least, most = math.Inf(1), math.Inf(-1)
	for place := range c.Places {
		stack := 0.0
		for _, series := range c.Series {
			if value := series.Values[place]; value != nil {
				if !c.Stacked {
					stack = 0
				}
				stack += *value
				least, most = min(least, stack), max(most, stack)
			}
		}
	}
	return least, most
}

func (c Chart) tips() (tips []Tip) {
	for place, mark := range c.Places {
		tip := Tip{X: mark.At.rounded(), Title: mark.Label}
		for _, series := range c.Series {
			if value := series.Values[place]; value != nil {
				tip.Rows = append(tip.Rows, [3]string{series.Colour, series.Name, c.Value(*value)})
			}
		}
		if tip.Rows != nil {
			tips = append(tips, tip)
		}
	}
	return tips
}

func (c Chart) line(values []*float64, axis Axis) (string, []Dot) {
	var path strings.Builder
	var all, alone []Dot
	known := func(place int) bool { return place >= 0 && place < len(values) && values[place] != nil }
	for place, value := range values {
		if value == nil {
			continue
		}
		dot := Dot{c.Places[place].At, 100 - axis.At(*value)}
		all = append(all, dot)
		if !known(place-1) && !known(place+1) {
			alone = append(alone, dot)
		}
		pen := "M"
		if known(place - 1) {
			pen = "L"
		}
		path.WriteString(pen + dot.X.number() + " " + dot.Y.number())
	}
	if len(all) > mostDotted {
		return path.String(), alone
	}
	return path.String(), all
}

// bars stands the values on floors, and raises those.
func (c Chart) bars(values []*float64, floors []float64, axis Axis) string {
	var path strings.Builder
	width := Percent(barShare * 100 / float64(len(c.Places)))
	for place, value := range values {
		if value == nil {
			continue
		}
		left, bottom := c.Places[place].At-width/2, 100-axis.At(floors[place])
		floors[place] += *value
		path.WriteString("M" + left.number() + " " + bottom.number() + "V" + (100 - axis.At(floors[place])).number() + "h" + width.number() + "V" + bottom.number() + "z")
	}
	return path.String()
}
