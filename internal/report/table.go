package report

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Column heads a table's cells. Numbers are set to the right.
type Column struct {
	Title   string
	Numeric bool
}

// Table sets rows in columns, leaving out any column in which nothing is known. Where the terminal
// is too narrow for that, each row becomes a block of "title  value" lines, so nothing is cut off.
func (t Terminal) Table(columns []Column, rows [][]string) string {
	const gap = "  "
	var shown, widths []int
	total, widestTitle := 0, 0
	for i, column := range columns {
		width := 0
		for _, row := range rows {
			if row[i] != Absent {
				width = max(width, ansi.StringWidth(row[i]))
			}
		}
		if width > 0 {
			width = max(width, ansi.StringWidth(column.Title))
			shown, widths = append(shown, i), append(widths, width)
			total, widestTitle = total+width+len(gap), max(widestTitle, ansi.StringWidth(column.Title))
		}
	}
	var out strings.Builder
	if t.Width > 0 && total-len(gap) > t.Width {
		for n, row := range rows {
			if n > 0 {
				out.WriteString("\n")
			}
			for _, i := range shown {
				if row[i] != Absent && row[i] != "" {
					out.WriteString(t.Wrap(t.Paint(Faint, pad(columns[i].Title, widestTitle, false))+gap, row[i]))
				}
			}
		}
		return out.String()
	}
	line := func(cell func(i int) string) string {
		cells := make([]string, len(shown))
		for n, i := range shown {
			cells[n] = pad(cell(i), widths[n], columns[i].Numeric)
		}
		return strings.TrimRight(strings.Join(cells, gap), " ")
	}
	out.WriteString(t.Paint(Faint, line(func(i int) string { return columns[i].Title })) + "\n")
	for _, row := range rows {
		out.WriteString(line(func(i int) string { return row[i] }) + "\n")
	}
	return out.String()
}

func pad(s string, width int, toRight bool) string {
	spaces := strings.Repeat(" ", max(width-ansi.StringWidth(s), 0))
	if toRight {
		return spaces + s
	}
	return s + spaces
}
