package web

import (
	"io"
	"maps"
	"slices"
	"strings"

	"asiai-proxy/bench"
	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/report"
)

// WriteReport writes a document as one HTML file, which needs no other file and no network.
func WriteReport(w io.Writer, d bench.Document) error {
	return templates().ExecuteTemplate(w, "page", reportPage(d))
}

func reportPage(d bench.Document) page { return page{view: documentView(d, link{})} }

type document struct {
	bench.Document
	Download   link
	Lead, Rest []bench.Table // before and after the charts
	Bars       []barChart
	Figures    []figure
}

type barChart struct {
	Title, About string
	Rows         []bar
}

type bar struct {
	Label, Value, Range, Colour string
	Length, Low, High           chart.Percent
}

func documentView(d bench.Document, download link) view {
	tables := slices.DeleteFunc(slices.Clone(d.Tables), func(t bench.Table) bool { return len(t.Rows) == 0 })
	// The main table comes before the charts, unless it would push them out of sight.
	const mostRowsInLead = 8
	lead := 0
	if len(tables) > 0 && len(tables[0].Rows) <= mostRowsInLead {
		lead = 1
	}
	shown := document{Document: d, Download: download, Lead: tables[:lead], Rest: tables[lead:]}
	colours := palette{}
	for _, c := range d.Charts {
		if len(c.Bars) > 0 {
			shown.Bars = append(shown.Bars, barChartOf(c, colours))
		} else {
			shown.Figures = append(shown.Figures, sweepOf(c, colours))
		}
	}
	return view{Template: "document", Title: d.Title, Tab: "benchmarks", Data: shown}
}

// A palette gives a name the same colour in every chart.
type palette map[string]string

func (p palette) of(name string) string {
	if p[name] == "" {
		p[name] = colour(len(p))
	}
	return p[name]
}

// variant returns what a bar's label ends in, as "ollama, cold" and "ollama qwen3 in 7" do, or else
// all of it. Coloured by that, bars that come in pairs take two colours.
func variant(label string) string {
	return label[max(strings.LastIndex(label, ", "), strings.LastIndex(label, " in "), 0):]
}

// caption splits "Speed (higher is better)" into a title and a remark.
func caption(c bench.Chart) (title, remark string) {
	title, remark, _ = strings.Cut(c.Title, " (")
	return title, strings.TrimSuffix(remark, ")")
}

func inUnit(unit string) func(float64) string {
	if unit == "ms" {
		return report.Millis
	}
	return func(value float64) string { return report.Number(value) + " " + unit }
}

func barChartOf(c bench.Chart, colours palette) (shown barChart) {
	most, format, ranged := 0.0, inUnit(c.Unit), false
	for _, b := range c.Bars {
		most = max(most, b.Value, b.High)
	}
	for _, b := range c.Bars {
		row := bar{Label: b.Label, Value: format(b.Value), Colour: colours.of(variant(b.Label)), Length: part(b.Value, most)}
		if b.High > 0 {
			row.Range, row.Low, row.High, ranged = format(b.Low)+" to "+format(b.High), part(b.Low, most), part(b.High, most), true
		}
		shown.Rows = append(shown.Rows, row)
	}
	if shown.Title, shown.About = caption(c); ranged {
		shown.About = strings.TrimPrefix(shown.About+" · the line spans all runs", " · ")
	}
	return shown
}

// sweepOf spaces the points of a sweep evenly, since each is usually a multiple of the last.
func sweepOf(c bench.Chart, colours palette) figure {
	labels := map[float64]string{}
	for _, series := range c.Series {
		for _, point := range series.Points {
			labels[point.X] = point.Label
		}
	}
	xs := slices.Sorted(maps.Keys(labels))
	drawn := chart.Chart{Value: inUnit(c.Unit), MayLog: c.Unit == "ms"}
	unit := c.Unit
	if unit == "ms" {
		drawn.Tick, unit = roundMillis, "" // each tick has its own
	}
	const mostTicks = 6 // on a phone
	for i, x := range xs {
		place := chart.Mark{At: part(float64(i)+0.5, float64(len(xs))), Label: labels[x]}
		if drawn.Places = append(drawn.Places, place); i%((len(xs)+mostTicks-1)/mostTicks) == 0 {
			place.Label, _, _ = strings.Cut(place.Label, " ") // the axis has the unit
			drawn.XTicks = append(drawn.XTicks, place)
		}
	}
	for _, series := range c.Series {
		values := make([]*float64, len(xs))
		for _, point := range series.Points {
			at, _ := slices.BinarySearch(xs, point.X)
			values[at] = &point.Y
		}
		drawn.Series = append(drawn.Series, chart.Series{Name: series.Name, Colour: colours.of(series.Name), Values: values})
	}
	title, remark := caption(c)
	return figure{Title: title, About: strings.Trim(unit+", "+remark, ", "), XTitle: c.XTitle, Empty: "Nothing was measured.", Drawing: drawn.Draw()}
}
