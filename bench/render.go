package bench

import (
	"io"
	"math"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"asiai-proxy/internal/report"
)

// Text sets the document for a terminal.
func (d Document) Text(t report.Terminal) string {
	head := t.Wrap("", t.Paint(report.Bold, d.Title))
	for _, fact := range d.Facts {
		head += t.Wrap("", fact)
	}
	blocks := []string{head}
	lines := func(items []string, first string, style report.Style) {
		var block string
		for _, item := range items {
			block += t.Wrap(first, t.Paint(style, item))
		}
		blocks = append(blocks, block)
	}
	for i, table := range d.Tables {
		var block string
		if table.Title != "" {
			block = t.Wrap("", t.Paint(report.Bold, table.Title))
		}
		if len(table.Rows) > 0 {
			blocks = append(blocks, block+t.Table(table.Columns, table.Rows))
		}
		if i == 0 { // the answer comes before the details
			lines(d.Verdicts, "", report.Bold)
		}
	}
	if len(d.Tables) == 0 {
		lines(d.Verdicts, "", report.Bold)
	}
	for _, chart := range d.Charts {
		if bars := chart.text(t); bars != "" {
			blocks = append(blocks, t.Wrap("", t.Paint(report.Bold, chart.Title))+bars)
		}
	}
	lines(d.Notes, "", report.Faint)
	lines(d.Regressions, t.Paint(report.Red, "regression")+": ", report.Bold)
	var warnings string
	for _, warning := range d.Warnings {
		warnings += t.Wrap(t.Paint(report.Yellow, "warning")+": ", warning.Message)
	}
	return strings.Join(keep(append(blocks, warnings), func(block string) bool { return block != "" }), "\n")
}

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
func (c Chart) text(t report.Terminal) string {
	bars := c.asBars()
	var most float64
	var labelWidth int
	for _, bar := range bars {
		most, labelWidth = max(most, bar.Value), max(labelWidth, ansi.StringWidth(bar.Label))
	}
	if len(bars) < 2 || most == 0 {
		return ""
	}
	const valueWidth = 16
	width := 40
	if t.Width > 0 {
		labelWidth = min(labelWidth, t.Width/2)
		width = min(width, max(t.Width-labelWidth-valueWidth, 1))
	}
	var out strings.Builder
	for _, bar := range bars {
		value := report.Number(bar.Value) + " " + c.Unit
		if c.Unit == "ms" {
			value = report.Millis(bar.Value)
		}
		label := ansi.Truncate(bar.Label, labelWidth, "…")
		out.WriteString("  " + label + strings.Repeat(" ", labelWidth-ansi.StringWidth(label)+2))
		out.WriteString(t.Paint(report.Green, blocks(bar.Value/most*float64(width))) + " " + value + "\n")
	}
	return out.String()
}

// blocks draws a length in cells, to the nearest eighth and never as nothing.
func blocks(cells float64) string {
	eighths := max(int(math.Round(cells*8)), 1)
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// WriteMarkdown writes the document as GitHub-flavoured Markdown.
func WriteMarkdown(w io.Writer, d Document) error {
	var pairs []string
	for _, mark := range "\\`*_[]<>|~&$" {
		pairs = append(pairs, string(mark), `\`+string(mark))
	}
	escape := strings.NewReplacer(pairs...).Replace
	// The commands that our messages quote stay code. They hold nothing that could be markup.
	command := regexp.MustCompile("\\\\`((?:asiai-proxy|sudo) [a-z -]+)\\\\`")
	var out strings.Builder
	list := func(prefix string, items ...string) {
		for _, item := range items {
			out.WriteString("\n" + prefix + command.ReplaceAllString(escape(item), "`$1`") + "\n")
		}
	}
	row := func(cells []string) {
		for _, cell := range cells {
			out.WriteString("| " + escape(cell) + " ")
		}
		out.WriteString("|\n")
	}
	out.WriteString("# " + escape(d.Title) + "\n")
	list("", d.Facts...)
	for _, table := range keep(d.Tables, func(t Table) bool { return len(t.Rows) > 0 }) {
		if table.Title != "" {
			list("## ", table.Title)
		}
		var titles, rules []string
		for _, c := range table.Columns {
			titles, rules = append(titles, c.Title), append(rules, map[bool]string{false: "---", true: "--:"}[c.Numeric])
		}
		out.WriteString("\n")
		for _, cells := range append([][]string{titles, rules}, table.Rows...) {
			row(cells)
		}
	}
	list("", d.Verdicts...)
	for _, chart := range d.Charts {
		if bars := chart.text(report.Terminal{}); bars != "" {
			// An indented block, since no name can end it as it could a fence.
			list("## ", chart.Title)
			out.WriteString("\n")
			for line := range strings.Lines(bars) {
				out.WriteString("  " + line)
			}
		}
	}
	list("", d.Notes...)
	list("**Regression:** ", d.Regressions...)
	for _, warning := range d.Warnings {
		list("**Warning:** ", warning.Message)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
