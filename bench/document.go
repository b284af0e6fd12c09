package bench

import (
	"cmp"
	"slices"

	"asiai-proxy/internal/report"
)

// A Document is a result in words, tables and plain data, for any medium. Its fields are in the
// order in which to show them. All text is plain, and may hold names that need escaping.
type Document struct {
	Title       string
	Facts       []string // lines under the title: when, where and how
	Tables      []Table
	Verdicts    []string // the conclusions, a sentence or two each
	Charts      []Chart
	Notes       []string // how to read the above
	Regressions []string
	Warnings    []Warning
}

// A Table has a cell for each column in every row. A cell that is not known is report.Absent.
type Table struct {
	Title   string // may be empty
	Columns []report.Column
	Rows    [][]string
}

// A Chart has either Bars or Series. Its values are never negative.
type Chart struct {
	Title  string // says which direction is better
	Unit   string // of a bar's value or a point's Y: tok/s, ms, MiB, J, ...
	Bars   []Bar
	XTitle string // with Series
	Series []Series
}

// A Bar is one value. Low and High are the least and the most measured; both are 0 without a spread.
type Bar struct {
	Label            string
	Value, Low, High float64
}

// A Series is one line, in order of X. Series of one chart need not have the same Xs.
type Series struct {
	Name   string
	Points []XY
}

// An XY is one point of a series. Label is X as a person would write it, such as "8k".
type XY struct {
	X, Y  float64
	Label string
}

// A column is a table's column together with how to fill it.
type column[T any] struct {
	report.Column
	cell func(T) string
}

func left[T any](title string, cell func(T) string) column[T] {
	return column[T]{report.Column{Title: title}, cell}
}

func right[T any](title string, cell func(T) string) column[T] {
	return column[T]{report.Column{Title: title, Numeric: true}, cell}
}

// tableOf makes a row of each item, and leaves out the columns in which nothing is known.
func tableOf[T any](title string, items []T, columns ...column[T]) Table {
	t := Table{Title: title, Rows: make([][]string, len(items))}
	for _, c := range columns {
		if slices.ContainsFunc(items, func(item T) bool { return c.cell(item) != report.Absent }) {
			t.Columns = append(t.Columns, c.Column)
			for i, item := range items {
				t.Rows[i] = append(t.Rows[i], c.cell(item))
			}
		}
	}
	return t
}

// minutes is the layout of a benchmark's time.
const minutes = "2006-01-02 15:04"

func text(s string) string         { return cmp.Or(s, report.Absent) }
func number(value *float64) string { return report.Optional(value, report.Number) }
func millis(value *float64) string { return report.Optional(value, report.Millis) }
