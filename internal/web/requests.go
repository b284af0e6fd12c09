package web

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
	"asiai-proxy/internal/summary"
	"asiai-proxy/proxy"
)

const requestsPerPage = 50

type requestList struct {
	Chips               []link
	Rows                []requestRow
	NewestURL, OlderURL string
	Short               bool // the search stopped before the page was full
}

type requestRow struct {
	*record.Record
	URL, When, Name, Speed, In, Out, Took string
	Spans                                 []span
}

// A span is a phase, placed on a timeline.
type span struct {
	record.Phase
	X, Width chart.Percent
}

func spans(r *record.Record, wholeMs float64) (all []span) {
	for _, phase := range r.Phases() {
		all = append(all, span{phase, part(phase.StartMs, wholeMs), part(phase.EndMs-phase.StartMs, wholeMs)})
	}
	return all
}

func requestURL(id string) string { return proxy.OwnPrefix + "requests/" + id }

func count(n int) string { return humanize.Comma(int64(n)) }

// counted words a figure that rests on the token counts, and marks it if those are estimated.
func counted[T any](r *record.Record, figure *T, format func(T) string) string {
	return optional(func(known T) string { return report.About(format(known), r.TokensSource) })(figure)
}

func requestRows(records []*record.Record, now time.Time) []requestRow {
	longest := 0.0
	for _, r := range records {
		longest = max(longest, r.DurationMs)
	}
	rows := make([]requestRow, len(records))
	for i, r := range records {
		sent, layout := r.Time.In(now.Location()), "Jan 2 15:04:05"
		if sent.Format(time.DateOnly) == now.Format(time.DateOnly) {
			layout = time.TimeOnly
		}
		rows[i] = requestRow{
			Record: r, URL: requestURL(r.ID), When: sent.Format(layout), Name: cmp.Or(r.Model, summary.Unnamed), Spans: spans(r, longest),
			Speed: counted(r, r.DecodeTokPerSec, report.Number), In: counted(r, r.PromptTokens, count), Out: counted(r, r.CompletionTokens, count),
			Took: report.Millis(r.DurationMs),
		}
	}
	return rows
}

func (s *site) requests(r *http.Request) (view, error) {
	query := r.URL.Query()
	selected := selectionOf("requests", query, "engine", "model", "client", "finding", "outcome")
	search := store.Search{Filter: selected.filter(), Finding: query.Get("finding"), Failed: query.Get("outcome") != "", From: query.Get("from")}
	search.Newest = requestsPerPage
	if search.Failed && query.Get("outcome") != "failed" {
		return view{}, refusal{http.StatusBadRequest, fmt.Sprintf("The outcome %q cannot be selected; only failed can.", query.Get("outcome"))}
	}
	found, err := s.Store.Search(search)
	list := requestList{Chips: selected.chips(), Rows: requestRows(found.Requests, s.now())}
	if search.From != "" {
		list.NewestURL = selected.with()
	}
	if found.Next != "" {
		list.OlderURL, list.Short = selected.with("from", found.Next), len(found.Requests) < requestsPerPage
	}
	return view{Template: "requests", Title: "Requests", Tab: "requests", Data: list, Follows: search.From == ""}, err
}
