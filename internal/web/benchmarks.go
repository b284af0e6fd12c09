package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"asiai-proxy/bench/history"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/bench/wording"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
	"asiai-proxy/proxy"
)

const (
	mostBenchmarksShown = 100
	mostInTrend         = 30
)

type benchmarkList struct {
	report.Table
	Rows       []benchmarkRow
	Trend      []figure
	Comparable bool
	More       bool
	Demo       bool
}

// A benchmarkRow is one contender. Only a benchmark's first row has its ID.
type benchmarkRow struct {
	ID    string
	Cells []string
}

func (s *site) benchmarks(*http.Request) (view, error) {
	reports, err := history.List(s.Store, store.Filter{Newest: mostBenchmarksShown + 1})
	if err != nil {
		return view{}, err
	}
	list := benchmarkList{Comparable: len(reports) > 1, More: len(reports) > mostBenchmarksShown, Demo: s.Demo}
	reports = reports[:min(len(reports), mostBenchmarksShown)]
	list.Table, list.Trend = wording.History(reports), benchmarkTrend(reports)
	for i, cells := range list.Table.Rows {
		row := benchmarkRow{Cells: cells}
		if i == 0 || list.Table.Rows[i-1][0] != cells[0] {
			row.ID = cells[0]
		}
		list.Rows = append(list.Rows, row)
	}
	return view{Template: "benchmarks", Title: "Benchmarks", Tab: "benchmarks", Data: list}, nil
}

// benchmarkTrend charts the latest contenders over the standard benchmarks, which come newest first.
func benchmarkTrend(reports []*result.Report) []figure {
	simulated := !slices.ContainsFunc(reports, func(r *result.Report) bool { return !r.Simulated })
	reports = slices.DeleteFunc(slices.Clone(reports), func(r *result.Report) bool {
		return r.Workload != workload.Standard || r.MetricsVersion != record.MetricsVersion || r.Simulated != simulated || len(r.Results) == 0
	})
	if len(reports) < 2 {
		return nil
	}
	colours := palette{}
	trend := func(c report.Chart, value func(*result.Result) *float64) figure {
		c.XTitle = "Benchmark"
		for _, r := range reports[:min(len(reports), mostInTrend)] {
			for _, x := range r.Results {
				name, y := x.Contender.String(), value(x)
				at := slices.IndexFunc(c.Series, func(s report.Series) bool { return s.Name == name })
				if at < 0 && y != nil && len(c.Series) < seriesColours {
					at, c.Series = len(c.Series), append(c.Series, report.Series{Name: name})
				}
				if at >= 0 && y != nil {
					label := fmt.Sprintf("%d · %s", r.ID, r.Time.Local().Format("Jan 2, 15:04"))
					c.Series[at].Points = append(c.Series[at].Points, report.XY{X: float64(r.ID), Y: *y, Label: label, Tick: fmt.Sprint(r.ID)})
				}
			}
		}
		return sweepOf(c, colours)
	}
	return []figure{
		trend(sheet.Speeds("Generation speed"), func(r *result.Result) *float64 {
			if r.TokensSource == record.FromEstimate {
				return nil
			}
			return r.MedianTokPerSec
		}),
		trend(sheet.Times("Time to first token"), func(r *result.Result) *float64 { return r.MedianTTFTClientMs }),
	}
}

func (s *site) loadBenchmark(id string) (*result.Report, error) {
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return nil, refusal{http.StatusNotFound, fmt.Sprintf("There is no benchmark %q; they go by number.", id)}
	}
	return history.Load(s.Store, number)
}

func (s *site) benchmark(r *http.Request) (view, error) {
	loaded, err := s.loadBenchmark(r.PathValue("id"))
	if err != nil {
		return view{}, err
	}
	name := fmt.Sprint(loaded.ID)
	return documentView(wording.Benchmark(loaded), link{Text: "benchmark-" + name + ".html", URL: proxy.OwnPrefix + "benchmarks/" + name + "?file"}), nil
}

// compare sets the later of two benchmarks against the earlier.
func (s *site) compare(r *http.Request) (view, error) {
	ids := r.URL.Query()["id"]
	if len(ids) != 2 {
		return view{}, refusal{http.StatusBadRequest, fmt.Sprintf("A comparison takes two benchmarks, not %d. Go back and tick two.", len(ids))}
	}
	var pair [2]*result.Report
	for i, id := range ids {
		var err error
		if pair[i], err = s.loadBenchmark(id); err != nil {
			return view{}, err
		}
	}
	a, b := pair[0], pair[1]
	if a.ID > b.ID {
		a, b = b, a
	}
	return documentView(wording.Comparison(workload.Of(a).Compare(a, b)), link{
		Text: fmt.Sprintf("benchmark-%d-against-%d.html", b.ID, a.ID), URL: fmt.Sprintf("%scompare?id=%d&id=%d&file", proxy.OwnPrefix, a.ID, b.ID),
	}), nil
}
