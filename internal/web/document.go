package web

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/report"
)

// WriteReport writes a document as one HTML file, which needs no other file and no network.
func WriteReport(w io.Writer, d report.Document) error {
	return templates().ExecuteTemplate(w, "page", reportPage(d))
}

func reportPage(d report.Document) page { return page{view: documentView(d, link{})} }

type document struct {
	report.Document
	Download   link
	Lead, Rest []report.Table // before and after the charts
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

func documentView(d report.Document, download link) view {
	tables := d.FilledTables()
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

func barChartOf(c report.Chart, colours palette) (shown barChart) {
	most, format, ranged := 0.0, c.Format, false
	for _, b := range c.Bars {
		most = max(most, b.Value, b.High)
	}
	for _, b := range c.Bars {
		row := bar{Label: b.Label, Value: format(b.Value), Colour: colours.of(cmp.Or(b.Group, b.Label)), Length: part(b.Value, most)}
		if b.High > 0 {
			row.Range, row.Low, row.High, ranged = format(b.Low)+" to "+format(b.High), part(b.Low, most), part(b.High, most), true
		}
		shown.Rows = append(shown.Rows, row)
	}
	shown.Title, shown.About = c.Title, c.Caption()
	if ranged {
		shown.About += " · the line spans all runs"
	}
	return shown
}

// sweepOf spaces the points of a sweep evenly, since each is usually a multiple of the last.
func sweepOf(c report.Chart, colours palette) figure {
	points := map[float64]report.XY{}
	for _, series := range c.Series {
		for _, point := range series.Points {
			points[point.X] = point
		}
	}
	xs := slices.Sorted(maps.Keys(points))
	drawn := chart.Chart{Value: c.Format, MayLog: c.Unit == "ms"}
	about := c.Unit + ", " + c.Caption()
	if c.Unit == "ms" {
		drawn.Tick, about = roundMillis, c.Caption() // each tick has its own unit
	}
	const mostTicks = 6 // on a phone
	for i, x := range xs {
		place := chart.Mark{At: part(float64(i)+0.5, float64(len(xs))), Label: points[x].Label}
		drawn.Places = append(drawn.Places, place)
		if i%((len(xs)+mostTicks-1)/mostTicks) == 0 {
			drawn.XTicks = append(drawn.XTicks, chart.Mark{At: place.At, Label: points[x].Tick})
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
	return figure{Title: c.Title, About: about, XTitle: c.XTitle, Empty: "Nothing was measured.", Drawing: drawn.Draw()}
}
