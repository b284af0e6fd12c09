package web

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"

	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
	"asiai-proxy/internal/summary"
)

const (
	mostGroupsShown = 12
	latestShown     = 8
)

type overview struct {
	Title, Period   string
	Periods, Chips  []link
	Simulated       bool
	Tiles           []tile
	Charts          []figure
	Causes          []cause
	Models, Clients groupTable
	Latest          []requestRow
	AllURL          string
	Notes           []string
}

// A tile is a headline figure.
type tile struct {
	Label, Value, Unit string
	Note               link
}

type groupTable struct {
	Of    string
	Rails []record.Rails // each set has columns of its own
	Rows  []groupRow
}

type groupRow struct {
	store.Group
	Link   link
	Colour string
	Share  chart.Percent
}

type cause struct {
	store.Cause
	Share        chart.Percent
	Count, Worst link
}

func (s *site) overview(r *http.Request) (view, error) {
	now, selected := s.now(), selectionOf("", r.URL.Query(), "range", "engine", "model", "client")
	v := view{Template: "overview", Title: "Overview", Tab: "overview", Follows: true}
	latest, err := s.Store.Latest()
	if err != nil {
		return v, err
	}
	p, err := choosePeriod(selected.query.Get("range"), now, latest)
	if err != nil {
		return view{}, err
	}
	if latest.IsZero() {
		first := s.connection(r)
		first.First = true
		v.Template, v.Data = "connect", first
		return v, nil
	}
	query := p.query(now, selected.filter())
	used, err := s.Store.Usage(query)
	if err != nil {
		return v, err
	}
	o := overview{Title: "The last " + p.words, Period: "the last " + p.words, Chips: selected.chips(), Simulated: used.Simulated, Notes: summary.Notes(used.Total, used.LeftOut)}
	for _, other := range periods() {
		o.Periods = append(o.Periods, link{other.label, selected.with("range", other.key), other.key == p.key})
	}
	if used.Total.Requests > 0 {
		list := selectionOf("requests", selected.query, "engine", "model", "client")
		if used.Total.WattsByRail == nil {
			o.Notes = append(o.Notes, "No power was measured. “asiai-proxy doctor” says which sensors work here.")
		}
		models := modelColours(used)
		o.Tiles, o.Charts = tiles(used.Total, list), trends{p, p.frame(now), used}.figures(models)
		o.Models = groups("model", used.Models, models, func(g store.Group) string { return selected.with("engine", g.Engine, "model", g.Name) })
		o.Clients = groups("client", used.Clients, nil, func(g store.Group) string { return selected.with("client", g.Name) })
		rails := lo.Map(used.Total.EnergyByRails, func(e store.Energy, _ int) record.Rails { return e.Rails })
		o.Models.Rails, o.Clients.Rails = rails, rails
		if o.Causes, err = s.causes(used, list); err != nil {
			return v, err
		}
		search := store.Search{Filter: query.Filter}
		search.Newest = latestShown
		if len(o.Chips) > 0 {
			search.From = used.Newest("")
		}
		found, err := s.Store.Search(search)
		if err != nil {
			return v, err
		}
		o.Latest, o.AllURL = requestRows(found.Requests, now), list.with("from", search.From)
	}
	v.Data = o
	return v, nil
}

func tiles(f store.Figures, list selection) []tile {
	note := func(known bool, text string) link {
		if !known {
			return link{}
		}
		return link{Text: text}
	}
	// The unit is set smaller than its number.
	measure := func(label, figure string, note link) tile {
		value, unit, _ := strings.Cut(figure, " ")
		return tile{label, value, unit, note}
	}
	failures := link{Text: "none failed"}
	if f.Failed > 0 {
		failures = link{Text: humanize.Comma(f.Failed) + " failed", URL: list.with("outcome", "failed")}
	}
	tokensIn := report.Optional(f.PromptTokens, compact) + " in"
	// A count, since a share would be of only those prompts whose engine reports its cache.
	if f.CachedTokens != nil {
		tokensIn += ", " + compact(*f.CachedTokens) + " known cached"
	}
	energy, aboutEnergy := headlineEnergy(f)
	return []tile{
		measure("Median speed", optional(tokPerSec)(f.MedianTokPerSec), note(f.MedianTokPerSec != nil, "after the first token")),
		measure("Median TTFT", optional(report.Millis)(f.MedianTTFTMs), note(f.P95TTFTMs != nil, "95% within "+report.Optional(f.P95TTFTMs, report.Millis))),
		measure("Requests", compact(f.Requests), failures),
		measure("Tokens out", optional(compact)(f.CompletionTokens), note(f.PromptTokens != nil, tokensIn)),
		measure("Energy", energy, link{Text: aboutEnergy}),
	}
}

// headlineEnergy gives the energy over the rails that most requests were measured on. The tables have the rest.
func headlineEnergy(f store.Figures) (figure, about string) {
	if f.Metered == 0 {
		return absent, "not measured"
	}
	most := f.EnergyByRails[0]
	about = report.Rails(most.Rails)
	if most.JoulesPerToken != nil {
		about += ", " + report.Number(*most.JoulesPerToken) + " J a token"
	}
	if most.Metered < f.Metered {
		about += "; leaves out " + report.Count(f.Metered-most.Metered, "request") + " over other rails"
	}
	return optional(summary.Energy)(most.Joules), about
}

func tokPerSec(rate float64) string { return report.Number(rate) + " tok/s" }

func watts(power float64) string { return report.Number(power) + " W" }

func groups(of string, all []store.Group, colours []string, url func(store.Group) string) groupTable {
	table, most := groupTable{Of: of}, int64(0)
	for _, g := range all {
		most = max(most, g.Requests)
	}
	for rank, g := range all {
		row := groupRow{Group: g, Link: link{Text: cmp.Or(g.Name, summary.Unnamed)}, Share: part(float64(g.Requests), float64(most))}
		if g.Name != "" && g.Name != store.Other {
			row.Link.URL = url(g)
		}
		if rank < len(colours) {
			row.Colour = colours[rank]
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// causes gives each cause the words of its worst case, which hold the evidence and the advice.
func (s *site) causes(used *store.Usage, list selection) (causes []cause, err error) {
	for _, c := range used.Causes {
		shown := cause{
			Cause: c, Share: part(record.Or(c.LostSeconds, 0), record.Or(used.Causes[0].LostSeconds, 0)),
			Count: link{Text: report.Count(c.Requests, "request"), URL: list.with("finding", c.Code, "from", used.Newest(c.Code))},
		}
		if worst, err := s.Store.Request(c.WorstID); err == nil {
			for _, finding := range worst.Findings {
				if finding.Code == c.Code {
					shown.Worst = link{Text: finding.Message, URL: requestURL(worst.ID)}
				}
			}
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		causes = append(causes, shown)
	}
	return causes, nil
}
