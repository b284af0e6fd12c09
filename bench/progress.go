package bench

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"asiai-proxy/internal/report"
)

// progress keeps one line up to date on a terminal. Elsewhere it writes a line for each step,
// but not for every request of a quick succession.
type progress struct {
	out report.Terminal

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

func (p *progress) live() bool { return p.out.Width > 0 }

// expect starts from nothing done, with this work and these pauses to come.
func (p *progress) expect(work float64, pauses time.Duration) {
	p.change(func() { p.total, p.done, p.pauses = work, 0, pauses })
}

func (p *progress) paused(d time.Duration) { p.change(func() { p.pauses -= d }) }

// skip takes back work that will not be done.
func (p *progress) skip(work float64) { p.change(func() { p.done += work }) }

// resume starts the clock of the work, after a warm-up or a pause.
func (p *progress) resume() { p.change(func() { p.resumed, p.doneSince = time.Now(), 0 }) }

// advance counts work that has just been finished.
func (p *progress) advance(work float64) {
	p.change(func() {
		p.done, p.doneSince = p.done+work, p.doneSince+work
		p.pace = float64(time.Since(p.resumed)) / p.doneSince
	})
}

func (p *progress) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
}

// show says which step is under way.
func (p *progress) show(status string) {
	p.change(func() {
		p.status, p.written = status, time.Time{}
		p.draw()
	})
}

// showRequest is show for steps that may come by the hundred.
func (p *progress) showRequest(status string) {
	p.change(func() {
		if p.status = status; time.Since(p.written) > map[bool]time.Duration{false: 2 * time.Second, true: 100 * time.Millisecond}[p.live()] {
			p.draw()
		}
	})
}

// say writes a line that stays.
func (p *progress) say(line string) {
	p.change(func() {
		p.erase()
		p.write(p.out.Wrap("", line))
	})
}

func (p *progress) close() {
	p.change(func() {
		p.status = ""
		p.erase()
	})
}

func (p *progress) erase() {
	if p.redraw != nil {
		p.redraw.Stop()
		p.write("\r\x1b[K")
	}
}

func (p *progress) write(s string) {
	if p.out.Writer != nil {
		_, _ = io.WriteString(p.out, s) // a benchmark does not depend on being watched
	}
}

func (p *progress) draw() {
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
		p.write(fmt.Sprintf("%3.0f%%  %s%s\n", 100*share, p.status, left))
		return
	}
	const cells = 12
	filled := int(share * cells)
	bar := p.out.Paint(report.Green, strings.Repeat("█", filled)) + p.out.Paint(report.Faint, strings.Repeat("░", cells-filled))
	p.erase()
	p.write(ansi.Truncate(fmt.Sprintf("%s %3.0f%%%s  %s", bar, 100*share, left, p.status), p.out.Width-1, "…"))
	p.redraw = time.AfterFunc(time.Second, func() { p.change(p.draw) })
}
