package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
	"asiai-proxy/internal/summary"
)

// trends draws a usage over its period.
type trends struct {
	period
	frame chart.Chart
	*store.Usage
}

// modelColours returns the colours of the models that have lines, in the order of Usage.Models.
// They go by name, so that two models keep theirs when one overtakes the other.
func modelColours(used *store.Usage) []string {
	drawn := used.Models[:len(used.Steps[0].Models)]
	byName := slices.SortedFunc(slices.Values(drawn), func(a, b store.Group) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Engine, b.Engine))
	})
	all := make([]string, len(drawn))
	for rank, g := range drawn {
		all[rank] = colour(slices.IndexFunc(byName, func(o store.Group) bool { return o.Name == g.Name && o.Engine == g.Engine }))
	}
	return all
}

func (t trends) series(name, colour string, value func(*store.Step) *float64) chart.Series {
	s := chart.Series{Name: name, Colour: colour, Values: make([]*float64, t.steps)}
	for i := range t.Steps {
		s.Values[t.Steps[i].Start.Sub(t.Since)/t.step] = value(&t.Steps[i])
	}
	return s
}

func (t trends) byModel(colours []string, value func(store.Figures) *float64) (all []chart.Series) {
	for rank, colour := range colours {
		g := t.Models[rank]
		name := cmp.Or(g.Name, summary.Unnamed)
		if slices.ContainsFunc(t.Models, func(o store.Group) bool { return o.Name == g.Name && o.Engine != g.Engine }) {
			name += " on " + g.Engine
		}
		all = append(all, t.series(name, colour, func(s *store.Step) *float64 { return value(s.Models[rank]) }))
	}
	return all
}

func (t trends) figures(colours []string) []figure {
	speed, ttft, power, requests := t.frame, t.frame, t.frame, t.frame
	speed.Series, speed.Value = t.byModel(colours, func(f store.Figures) *float64 { return f.MedianTokPerSec }), tokPerSec
	ttft.Series, ttft.Value = t.byModel(colours, func(f store.Figures) *float64 { return f.MedianTTFTMs }), report.Millis
	ttft.Tick, ttft.MayLog = roundMillis, true

	power.Stacked, power.Value = true, watts
	for _, rail := range record.RailNames(t.Total.WattsByRail) {
		power.Series = append(power.Series, t.series(strings.ToUpper(rail), "rail-"+rail, func(s *store.Step) *float64 {
			if mean, known := s.WattsByRail[rail]; known {
				return &mean
			}
			return nil
		}))
	}

	counted := func(name, colour string, count func(store.Figures) int64) chart.Series {
		return t.series(name, colour, func(s *store.Step) *float64 {
			if n := count(s.Figures); n > 0 {
				return new(float64(n))
			}
			return nil
		})
	}
	requests.Stacked, requests.Whole, requests.Value = true, true, humanize.Commaf
	requests.Series = []chart.Series{
		counted("completed", "ok", func(f store.Figures) int64 { return f.Requests - f.Failed - f.Cancelled }),
		counted("cancelled", "cancelled", func(f store.Figures) int64 { return f.Cancelled }),
		counted("failed", "failed", func(f store.Figures) int64 { return f.Failed }),
	}
	each := " each " + t.stepWords
	all := []figure{
		{Title: "Speed", About: "median tok/s" + each, Drawing: speed.Draw(), Empty: "No reply had both exact token counts and a time to divide them by."},
		{Title: "Time to first token", About: "median" + each, Drawing: ttft.Draw(), Empty: "No streamed reply was completed, so there is no first token to time."},
		{Title: "Power", About: "mean watts while requests ran", Drawing: power.Draw()},
		{Title: "Requests", About: "begun" + each, Drawing: requests.Draw()},
	}
	// A machine without sensors would have an empty frame for good.
	return slices.DeleteFunc(all, func(f figure) bool { return f.Drawing == nil && f.Empty == "" })
}

func roundMillis(ms float64) string {
	switch {
	case ms == 0:
		return "0"
	case ms < 1e3:
		return chart.Round(ms) + " ms"
	}
	return chart.Round(ms/1e3) + " s"
}
