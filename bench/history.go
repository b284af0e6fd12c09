package bench

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
)

// A storedRun is a run with the result that it belongs to.
type storedRun struct {
	Of  Subject `json:"of"`
	Run *Run    `json:"run"`
}

// withoutRuns returns the report as it is stored and listed.
func (r *Report) withoutRuns() *Report {
	strip := func(results []*Result) []*Result {
		stripped := make([]*Result, len(results))
		for i, result := range results {
			stripped[i] = new(*result)
			stripped[i].Runs, stripped[i].Dropped = nil, nil
		}
		return stripped
	}
	light := *r
	light.Results, light.Failed = strip(r.Results), strip(r.Failed)
	return &light
}

// Load returns a stored benchmark with its runs. For an unknown id the error is store.ErrNotFound.
func Load(db *store.Store, id int64) (*Report, error) {
	r, err := store.Benchmark[Report](db, id)
	if err != nil {
		return nil, err
	}
	results := map[Subject]*Result{}
	for _, result := range slices.Concat(r.Results, r.Failed) {
		results[result.Subject] = result
	}
	for stored, err := range store.BenchmarkRuns[storedRun](db, id) {
		if err != nil {
			return nil, err
		}
		if results[stored.Of] == nil {
			results[stored.Of] = &Result{Subject: stored.Of}
			r.Results = append(r.Results, results[stored.Of])
		}
		results[stored.Of].add(stored.Run)
	}
	for _, result := range results {
		inOrder(result.Runs)
		inOrder(result.Dropped)
	}
	if r.isLost() {
		r.rebuild()
	}
	if r.State == Unfinished || r.State == Rebuilt {
		r.conclude()
	}
	return r, nil
}

// conclude works out everything that follows from the runs alone.
func (r *Report) conclude() {
	all := slices.Concat(r.Results, r.Failed)
	r.Results, r.Failed = []*Result{}, nil
	for _, result := range all {
		if r.summarize(result); len(result.Runs) > 0 {
			r.Results = append(r.Results, result)
		} else {
			r.Failed = append(r.Failed, result)
		}
	}
	r.judge()
}

// List returns the stored benchmarks that the filter selects, newest first and without their runs.
func List(db *store.Store, filter store.Filter) ([]*Report, error) {
	var reports []*Report
	for r, err := range listed(db, filter.Since) {
		if err != nil {
			return nil, err
		}
		if filter.Engine+filter.Model != "" && !slices.ContainsFunc(r.Results, func(result *Result) bool {
			return (filter.Engine == "" || strings.EqualFold(filter.Engine, result.Engine)) &&
				(filter.Model == "" || strings.EqualFold(filter.Model, result.Model))
		}) {
			continue
		}
		if reports = append(reports, r); len(reports) == filter.Newest {
			break
		}
	}
	return reports, nil
}

func listed(db *store.Store, since time.Time) iter.Seq2[*Report, error] {
	return func(yield func(*Report, error) bool) {
		if !db.Exists() {
			return
		}
		for r, err := range store.Benchmarks[Report](db, since) {
			if err == nil && (r.State == Unfinished || r.isLost()) { // its last runs are in no summary yet
				if r, err = Load(db, r.ID); err == nil {
					r = r.withoutRuns()
				}
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// HistoryDocument lists benchmarks, a row for each contender. Its one table starts with the id.
func HistoryDocument(reports []*Report) Document {
	table := Table{Columns: []report.Column{
		{Title: "ID", Numeric: true}, {Title: "When"}, {Title: "Workload"}, {Title: "Engine"}, {Title: "Model"},
		{Title: "tok/s", Numeric: true}, {Title: "TTFT", Numeric: true}, {Title: "Notes"},
	}}
	for _, r := range reports {
		id, when := strconv.FormatInt(r.ID, 10), r.Time.Local().Format(minutes)
		if len(r.Results) == 0 {
			table.Rows = append(table.Rows, []string{id, when, string(r.Workload), report.Absent, report.Absent, report.Absent, report.Absent, "no results"})
		}
		for _, results := range r.byContender() {
			last := results[len(results)-1]
			workload := string(r.Workload)
			if last.Point != (Point{}) {
				workload += ", " + last.Point.String()
			}
			table.Rows = append(table.Rows, []string{
				id, when, workload, last.Engine, last.Model,
				last.speed(last.MedianTokPerSec), millis(last.MedianTTFTClientMs), r.remarks(last),
			})
		}
	}
	return Document{Title: "Benchmarks", Tables: []Table{table}}
}

func (r *Report) remarks(result *Result) string {
	var remarks []string
	add := func(applies bool, remark string) {
		if applies {
			remarks = append(remarks, remark)
		}
	}
	add(r.Winner != nil && r.Winner.Contender == result.Contender, "winner")
	add(slices.ContainsFunc(r.Regressions, func(x Regression) bool { return x.Contender == result.Contender }), "regression")
	add(result.Forced, "forced")
	add(result.ThermalSpeedLimit != nil && *result.ThermalSpeedLimit < 100, "throttled")
	add(r.State != Complete, string(r.State))
	add(r.Simulated, "simulated")
	return text(strings.Join(remarks, ", "))
}
