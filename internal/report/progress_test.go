package report

import (
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"asiai-proxy/internal/dev/want"
)

func TestProgressKeepsToOneLineOnATerminal(t *testing.T) {
	var out strings.Builder
	p := &Progress{Out: Terminal{Writer: &out, Width: 60}}
	p.Expect(100, time.Hour)
	p.Resume()
	p.Advance(50)
	p.Show(strings.Repeat("long ", 30))
	p.Say("A line that stays.")
	p.Close()
	line, rest, _ := strings.Cut(out.String(), "\r")
	want.Says(t, line, "██████░░░░░░  50%, about 1h0m", " left")
	want.Equal(t, "width", ansi.StringWidth(line), 59)
	want.Equal(t, "after it", rest, "\x1b[KA line that stays.\n\r\x1b[K")
}
