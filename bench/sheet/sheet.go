// Package sheet lays a benchmark's results out in tables and charts.
package sheet

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/report"
)

// A Sheet is the document of one benchmark, while it is made.
type Sheet struct {
	*result.Report
	Doc        report.Document
	PointTitle string // heads the steps of a sweep
}

// A Field is a column of results.
type Field = report.Field[*result.Result]

// Label names a contender by just what tells it from the others.
func Label(r *result.Report, c result.Contender) string {
	switch {
	case !slices.ContainsFunc(r.AllResults(), func(x *result.Result) bool { return x.Engine == c.Engine && x.Model != c.Model }):
		c.Model = ""
	case !slices.ContainsFunc(r.AllResults(), func(x *result.Result) bool { return x.Engine != c.Engine }):
		c.Engine = ""
	}
	return c.String()
}

// Label names one of the sheet's contenders.
func (s *Sheet) Label(x *result.Result) string { return Label(s.Report, x.Contender) }

// LabelTitle says what the labels are.
func (s *Sheet) LabelTitle() string {
	if first := s.Results[0]; s.Label(first) == first.Model {
		return "Model"
	}
	return "Engine"
}

// Table has a row for each result, which starts with the contender's label and, in a sweep, the point.
func (s *Sheet) Table(title string, fields ...Field) report.Table {
	return report.TableOf(title, s.Results, append(s.heads(), fields...)...)
}

// Overview is the first table. It has a row for what gave no result too.
func (s *Sheet) Overview(fields ...Field) report.Table {
	guarded := lo.Map(fields, func(f Field, _ int) Field {
		cell := f.Cell
		f.Cell = func(x *result.Result) string {
			if len(x.Runs) == 0 {
				return report.Absent
			}
			return cell(x)
		}
		return f
	})
	return report.TableOf("", slices.Concat(s.Steps()...), slices.Concat(s.heads(), guarded, []Field{report.Left("Problem", problem)})...)
}

func (s *Sheet) heads() []Field {
	return []Field{report.Left(s.LabelTitle(), s.Label), report.Right(s.PointTitle, func(x *result.Result) string { return x.Point.String() })}
}

func problem(x *result.Result) string {
	switch {
	case x.Disturbed != "":
		return "disturbed"
	case len(x.Runs) > 0:
		return ""
	case len(x.Dropped) > 0:
		return report.Count(len(x.Dropped), "request") + ", none usable"
	case len(x.SetAside) > 0:
		return "all set aside"
	}
	return "failed"
}

// Add appends a table.
func (s *Sheet) Add(t report.Table) { s.Doc.Tables = append(s.Doc.Tables, t) }

// Note says how to read the tables.
func (s *Sheet) Note(format string, args ...any) {
	s.Doc.Notes = append(s.Doc.Notes, fmt.Sprintf(format, args...))
}

// Draw appends a chart, unless it is empty.
func (s *Sheet) Draw(c report.Chart) {
	if len(c.Bars)+len(c.Series) > 0 {
		s.Doc.Charts = append(s.Doc.Charts, c)
	}
}

// ChartOf returns an empty chart of a metric.
func ChartOf(m result.Metric) report.Chart {
	switch {
	case m.IsTime:
		return Times(m.Title)
	case m.IsShare:
		return report.Chart{Title: m.Title, Unit: "%", Better: "higher"}
	}
	return Speeds(m.Title)
}

// Speeds returns an empty chart of tok/s.
func Speeds(title string) report.Chart {
	return report.Chart{Title: title, Unit: "tok/s", Better: "higher"}
}

// Times returns an empty chart of milliseconds.
func Times(title string) report.Chart { return Costs(title, "ms") }

// Costs returns an empty chart of something of which less is better.
func Costs(title, unit string) report.Chart {
	return report.Chart{Title: title, Unit: unit, Better: "lower"}
}

// DrawBars charts each metric, with a bar for each result.
func (s *Sheet) DrawBars(metrics ...result.Metric) {
	for _, m := range metrics {
		chart := ChartOf(m)
		for _, x := range s.Results {
			chart.AddBar(s.Label(x), "", m.Sample(x.Runs, x.Runs).Values())
		}
		s.Draw(chart)
	}
}

// DrawLines charts a figure against the points of a sweep, with a line for each contender.
func (s *Sheet) DrawLines(chart report.Chart, axis string, pick func(*result.Result) *float64) {
	chart.XTitle = axis
	for _, results := range s.ByContender() {
		series := report.Series{Name: s.Label(results[0])}
		for _, x := range results {
			if y := pick(x); y != nil {
				series.Points = append(series.Points, report.XY{X: x.Size(), Y: *y, Label: x.Point.String(), Tick: x.Amount()})
			}
		}
		if len(series.Points) > 0 {
			chart.Series = append(chart.Series, series)
		}
	}
	s.Draw(chart)
}
