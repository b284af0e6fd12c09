package report

import (
	"math"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/samber/lo"
)

// Text sets the document for a terminal.
func (d Document) Text(t Terminal) string {
	head := t.Wrap("", t.Paint(Bold, d.Title))
	for _, fact := range d.Facts {
		head += t.Wrap("", fact)
	}
	blocks := []string{head}
	lines := func(items []string, first string, style Style) {
		var block string
		for _, item := range items {
			block += t.Wrap(first, t.Paint(style, item))
		}
		blocks = append(blocks, block)
	}
	lines(lo.Compact([]string{d.Summary}), "", Bold)
	for i, table := range d.Tables {
		var block string
		if table.Title != "" {
			block = t.Wrap("", t.Paint(Bold, table.Title))
		}
		if len(table.Rows) > 0 {
			blocks = append(blocks, block+t.Table(table))
		}
		if i == 0 { // the answer comes before the details
			lines(d.Verdicts, "", Bold)
		}
	}
	if len(d.Tables) == 0 {
		lines(d.Verdicts, "", Bold)
	}
	for _, chart := range d.Charts {
		if bars := chart.text(t); bars != "" {
			blocks = append(blocks, t.Wrap("", t.Paint(Bold, chart.heading()))+bars)
		}
	}
	lines(d.Notes, "", Faint)
	lines(d.Regressions, t.Paint(Red, "regression")+": ", Bold)
	var warnings string
	for _, warning := range d.Warnings {
		warnings += t.Wrap(t.Paint(Yellow, "warning")+": ", warning.Message)
	}
	return strings.Join(lo.Compact(append(blocks, warnings)), "\n")
}

func (c Chart) heading() string { return c.Title + " (" + c.Caption() + ")" }

// asBars turns series into a bar for each point.
func (c Chart) asBars() []Bar {
	bars := c.Bars
	for _, series := range c.Series {
		for _, point := range series.Points {
			bars = append(bars, Bar{Label: series.Name + ", " + point.Label, Value: point.Y})
		}
	}
	return bars
}

// text draws plain bars from zero. One bar alone shows nothing, and is not drawn.
func (c Chart) text(t Terminal) string {
	bars := c.asBars()
	var most float64
	var labelWidth int
	for _, bar := range bars {
		most, labelWidth = max(most, bar.Value), max(labelWidth, ansi.StringWidth(bar.Label))
	}
	if len(bars) < 2 || most == 0 {
		return ""
	}
	const valueWidth, widest = 16, 40 // cells
	width := widest
	if t.Width > 0 {
		labelWidth = min(labelWidth, t.Width/2)
		width = min(width, max(t.Width-labelWidth-valueWidth, 1))
	}
	var out strings.Builder
	for _, bar := range bars {
		label := ansi.Truncate(bar.Label, labelWidth, "…")
		out.WriteString("  " + pad(label, labelWidth+2, false))
		out.WriteString(t.Paint(Green, blocks(bar.Value/most*float64(width))) + " " + c.Format(bar.Value) + "\n")
	}
	return out.String()
}

// blocks draws a length in cells, to the nearest eighth and never as nothing.
func blocks(cells float64) string {
	eighths := max(int(math.Round(cells*8)), 1)
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
