package report

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// A Terminal is an output and what it can show. A pipe has no colour and no width.
type Terminal struct {
	io.Writer
	Color bool
	Width int // 0 when lines may be of any length
}

// NewTerminal looks at w, and at NO_COLOR and TERM.
func NewTerminal(w io.Writer) Terminal {
	t := Terminal{Writer: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		t.Width, _, _ = term.GetSize(int(file.Fd())) // 0 if unknown
		t.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return t
}

// A Style is an SGR parameter.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Paint styles s, where the terminal has colour.
func (t Terminal) Paint(style Style, s string) string {
	if !t.Color || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// Wrap breaks prose at spaces to fit the terminal, starting with first and indenting later lines to match.
func (t Terminal) Wrap(first, prose string) string {
	indent := ansi.StringWidth(first)
	if t.Width > indent+10 {
		prose = ansi.Wrap(prose, t.Width-indent, "")
	}
	return first + strings.ReplaceAll(prose, "\n", "\n"+strings.Repeat(" ", indent)) + "\n"
}
