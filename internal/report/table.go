package report

import (
	"cmp"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/samber/lo"
)

// A Table has a cell for each column in every row. A cell that is not known is Absent.
type Table struct {
	Title   string // may be empty
	Columns []Column
	Rows    [][]string
}

// A Column heads a table's cells. Numbers are set to the right.
type Column struct {
	Title   string
	Numeric bool
}

// A Field is a column together with how to fill it.
type Field[T any] struct {
	Column
	Cell func(T) string
}

// Left makes a field of words.
func Left[T any](title string, cell func(T) string) Field[T] {
	return Field[T]{Column{title, false}, cell}
}

// Right makes a field of numbers.
func Right[T any](title string, cell func(T) string) Field[T] {
	return Field[T]{Column{title, true}, cell}
}

// TableOf makes a row of each item, and leaves out the columns in which nothing is known. An empty cell is Absent.
func TableOf[T any](title string, items []T, fields ...Field[T]) Table {
	t := Table{Title: title, Rows: make([][]string, len(items))}
	for _, f := range fields {
		cells := lo.Map(items, func(item T, _ int) string { return cmp.Or(f.Cell(item), Absent) })
		if lo.Count(cells, Absent) < len(cells) {
			t.Columns = append(t.Columns, f.Column)
			for i, cell := range cells {
				t.Rows[i] = append(t.Rows[i], cell)
			}
		}
	}
	return t
}

// Table sets rows in columns. Where the terminal is too narrow for that, each row becomes a block
// of "title  value" lines, so nothing is cut off.
func (t Terminal) Table(table Table) string {
	titles := lo.Map(table.Columns, func(c Column, _ int) string { return c.Title })
	widths := lo.Map(titles, func(title string, _ int) int { return ansi.StringWidth(title) })
	widestTitle := lo.Max(widths)
	for _, row := range table.Rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	if t.Width > 0 && lo.Sum(widths)+len(gap)*(len(widths)-1) > t.Width {
		return t.blocks(table, widestTitle)
	}
	line := func(row []string) string {
		cells := lo.Map(row, func(cell string, i int) string { return pad(cell, widths[i], table.Columns[i].Numeric) })
		return strings.TrimRight(strings.Join(cells, gap), " ")
	}
	var out strings.Builder
	out.WriteString(t.Paint(Faint, line(titles)) + "\n")
	for _, row := range table.Rows {
		out.WriteString(line(row) + "\n")
	}
	return out.String()
}

const gap = "  "

func (t Terminal) blocks(table Table, titleWidth int) string {
	blocks := make([]string, len(table.Rows))
	for n, row := range table.Rows {
		for i, cell := range row {
			if cell != Absent {
				blocks[n] += t.Wrap(t.Paint(Faint, pad(table.Columns[i].Title, titleWidth, false))+gap, cell)
			}
		}
	}
	return strings.Join(blocks, "\n")
}

func pad(s string, width int, toRight bool) string {
	spaces := strings.Repeat(" ", max(width-ansi.StringWidth(s), 0))
	if toRight {
		return spaces + s
	}
	return s + spaces
}
