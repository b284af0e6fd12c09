package pipeline

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
)

// An Active request is one that an engine is still working on.
type Active struct {
	record.What
	ElapsedMs    float64  `json:"elapsed_ms"`
	TTFTClientMs *float64 `json:"ttft_client_ms,omitempty"`
	Chunks       int      `json:"chunks"` // events with output; tokens are counted only at the end
}

// Active returns the requests under way, oldest first.
func (p *Pipeline) Active() []Active {
	p.mu.Lock()
	active := make([]Active, 0, len(p.active))
	for f := range p.active {
		a := Active{What: f.began, ElapsedMs: record.Millis(time.Since(f.began.Time)), Chunks: int(f.outputs.Load())}
		if a.Chunks > 0 && a.Stream {
			a.TTFTClientMs = new(record.Millis(time.Duration(f.firstToken.Load())))
		}
		active = append(active, a)
	}
	p.mu.Unlock()
	slices.SortFunc(active, func(a, b Active) int { return a.Time.Compare(b.Time) })
	return active
}

// ActiveCount returns how many requests are under way.
func (p *Pipeline) ActiveCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.active)
}

// ActiveByEngine counts the requests under way for each engine's name.
func (p *Pipeline) ActiveByEngine() map[string]int {
	return lo.CountValuesBy(p.Active(), func(a Active) string { return a.Engine })
}
