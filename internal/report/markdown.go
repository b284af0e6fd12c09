package report

import (
	"io"
	"regexp"
	"strings"

	"github.com/samber/lo"
)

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
	list("", lo.Compact([]string{d.Summary})...)
	for _, table := range d.FilledTables() {
		if table.Title != "" {
			list("## ", table.Title)
		}
		var titles, rules []string
		for _, c := range table.Columns {
			rule := "---"
			if c.Numeric {
				rule = "--:"
			}
			titles, rules = append(titles, c.Title), append(rules, rule)
		}
		out.WriteString("\n")
		for _, cells := range append([][]string{titles, rules}, table.Rows...) {
			row(cells)
		}
	}
	list("", d.Verdicts...)
	for _, chart := range d.Charts {
		if bars := chart.text(Terminal{}); bars != "" {
			// An indented block, since no name can end it as it could a fence.
			list("## ", chart.heading())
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
