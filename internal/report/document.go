package report

import (
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/stats"
)

// A Document is a result in words, tables and plain data, for any medium. Its fields are in the
// order in which to show them. All text is plain, and may hold names that need escaping.
type Document struct {
	Title       string
	Facts       []string // lines under the title: when, where and how
	Summary     string   // one sentence, for a document whose first table does not give the answer at a glance
	Tables      []Table
	Verdicts    []string // the conclusions, a sentence or two each
	Charts      []Chart
	Notes       []string // how to read the above
	Regressions []string
	Warnings    []Notice
}

// A Notice is a warning, as it is shown.
type Notice struct{ Code, Title, Message string }

// Minutes is the layout of a time in a document.
const Minutes = "2006-01-02 15:04"

// A Chart has either Bars or Series. Its values are never negative.
type Chart struct {
	Title  string
	Better string // "higher" or "lower"
	Unit   string // of a bar's value or a point's Y: tok/s, ms, MiB, J, ...
	Bars   []Bar
	XTitle string // with Series
	Series []Series
}

// A Bar is one value. Low and High are the least and the most measured; both are 0 without a spread.
type Bar struct {
	Label            string
	Group            string // bars of one group have one colour; without it, each has its own
	Value, Low, High float64
}

// A Series is one line, in order of X. Series of one chart need not have the same Xs.
type Series struct {
	Name   string
	Points []XY
}

// An XY is one point of a series. Label is X as a person would write it, such as "4 at once"; Tick leaves out what the axis says.
type XY struct {
	X, Y        float64
	Label, Tick string
}

// Caption says how to read the chart.
func (c Chart) Caption() string { return c.Better + " is better" }

// Format words one of the chart's values.
func (c Chart) Format(value float64) string { return InUnit(value, c.Unit) }

// AddBar adds the median of the values, with their range.
func (c *Chart) AddBar(label, group string, values []float64) {
	if len(values) == 0 {
		return
	}
	bar := Bar{Label: label, Group: group, Value: stats.Median(values)}
	if len(values) > 1 {
		bar.Low, bar.High = slices.Min(values), slices.Max(values)
	}
	c.Bars = append(c.Bars, bar)
}

// FilledTables returns the tables that have rows.
func (d Document) FilledTables() []Table {
	return lo.Filter(d.Tables, func(t Table, _ int) bool { return len(t.Rows) > 0 })
}
