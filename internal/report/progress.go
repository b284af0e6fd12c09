package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
)

// A Progress keeps one line up to date on a terminal. Elsewhere it writes a line for each step,
// but not for every request of a quick succession.
type Progress struct {
	Out Terminal

	mu          sync.Mutex
	status      string
	total, done float64       // in units of work, roughly output tokens
	pauses      time.Duration // still to come
	pace        float64       // nanoseconds a unit, by the present trial once it has finished any
	resumed     time.Time
	doneSince   float64
	written     time.Time
	redraw      *time.Timer
}

func (p *Progress) live() bool { return p.Out.Width > 0 }

// Expect starts from nothing done, with this work and these pauses to come.
func (p *Progress) Expect(work float64, pauses time.Duration) {
	p.change(func() { p.total, p.done, p.pauses = work, 0, pauses })
}

// Extend adds to the work and the pauses to come.
func (p *Progress) Extend(work float64, pauses time.Duration) {
	p.change(func() { p.total, p.pauses = p.total+work, p.pauses+pauses })
}

// Paused counts a pause as over.
func (p *Progress) Paused(d time.Duration) { p.change(func() { p.pauses -= d }) }

// Skip takes back work that will not be done.
func (p *Progress) Skip(work float64) { p.change(func() { p.done += work }) }

// Resume starts the clock of the work, after a warm-up or a pause.
func (p *Progress) Resume() { p.change(func() { p.resumed, p.doneSince = time.Now(), 0 }) }

// Advance counts work that has just been finished.
func (p *Progress) Advance(work float64) {
	p.change(func() {
		p.done, p.doneSince = p.done+work, p.doneSince+work
		p.pace = float64(time.Since(p.resumed)) / p.doneSince
	})
}

func (p *Progress) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
}

// Show says which step is under way.
func (p *Progress) Show(status string) {
	p.change(func() {
		p.status, p.written = status, time.Time{}
		p.draw()
	})
}

// ShowRequest is Show for steps that may come by the hundred.
func (p *Progress) ShowRequest(status string) {
	interval := 2 * time.Second // between lines that stay
	if p.live() {
		interval = 100 * time.Millisecond
	}
	p.change(func() {
		p.status = status
		if time.Since(p.written) > interval {
			p.draw()
		}
	})
}

// Say writes a line that stays.
func (p *Progress) Say(line string) {
	p.change(func() {
		p.erase()
		p.write(p.Out.Wrap("", line))
	})
}

// Close takes the line away.
func (p *Progress) Close() {
	p.change(func() {
		p.status = ""
		p.erase()
	})
}

func (p *Progress) erase() {
	if p.redraw != nil {
		p.redraw.Stop()
		p.write("\r\x1b[K")
	}
}

func (p *Progress) write(s string) {
	_, _ = io.WriteString(p.Out, s) // the work does not depend on being watched
}

func (p *Progress) draw() {
	if p.status == "" {
		return
	}
	p.written = time.Now()
	share, left := min(p.done/max(p.total, 1), 1), ""
	if p.pace > 0 && share < 1 {
		work := time.Duration(p.pace * (p.total - p.done))
		left = fmt.Sprintf(", about %s left", max(work+p.pauses, time.Second).Round(time.Second))
	}
	if !p.live() {
		p.write(fmt.Sprintf("%4s  %s%s\n", Share(share), p.status, left))
		return
	}
	const cells = 12
	filled := int(share * cells)
	bar := p.Out.Paint(Green, strings.Repeat("█", filled)) + p.Out.Paint(Faint, strings.Repeat("░", cells-filled))
	p.erase()
	p.write(ansi.Truncate(fmt.Sprintf("%s %4s%s  %s", bar, Share(share), left, p.status), p.Out.Width-1, "…"))
	p.redraw = time.AfterFunc(time.Second, func() { p.change(p.draw) })
}
