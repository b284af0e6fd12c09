// Package history keeps benchmarks in the database, and reads them back.
package history

import (
	"iter"
	"slices"
	"strings"
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/wording"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/store"
)

// A storedRun is a run with the result that it belongs to.
type storedRun struct {
	Of  result.Subject `json:"of"`
	Run *result.Run    `json:"run"`
}

// Load returns a stored benchmark with its runs. For an unknown id the error is store.ErrNotFound.
func Load(db *store.Store, id int64) (*result.Report, error) {
	r, err := store.Benchmark[result.Report](db, id)
	if err != nil {
		return nil, err
	}
	results := map[result.Subject]*result.Result{}
	for _, x := range r.AllResults() {
		results[x.Subject] = x
	}
	for stored, err := range store.BenchmarkRuns[storedRun](db, id) {
		if err != nil {
			return nil, err
		}
		if results[stored.Of] == nil {
			results[stored.Of] = &result.Result{Subject: stored.Of}
			r.Results = append(r.Results, results[stored.Of])
		}
		results[stored.Of].Add(stored.Run)
	}
	for _, x := range results {
		result.InOrder(x.Runs)
		result.InOrder(x.Dropped)
		result.InOrder(x.SetAside)
	}
	if isLost(r) {
		rebuild(r)
	}
	if r.State == result.Unfinished || r.State == result.Rebuilt {
		workload.Of(r).Conclude(r)
		wording.Conclusions(r)
	}
	if r.LacksRails() {
		r.NameRails()
	}
	if r.State == result.Unfinished {
		r.IsRunning = isLocked(lockPath(db, r))
		workload.Of(r).Warn(r)
	}
	return r, nil
}

// List returns the stored benchmarks that the filter selects, newest first and without their runs.
func List(db *store.Store, filter store.Filter) ([]*result.Report, error) {
	var reports []*result.Report
	for r, err := range listed(db, filter.Since) {
		if err != nil {
			return nil, err
		}
		if filter.Engine+filter.Model != "" && !slices.ContainsFunc(r.Results, func(x *result.Result) bool {
			return (filter.Engine == "" || strings.EqualFold(filter.Engine, x.Engine)) &&
				(filter.Model == "" || strings.EqualFold(filter.Model, x.Model))
		}) {
			continue
		}
		reports = append(reports, r)
		if len(reports) == filter.Newest {
			break
		}
	}
	return reports, nil
}

func listed(db *store.Store, since time.Time) iter.Seq2[*result.Report, error] {
	return func(yield func(*result.Report, error) bool) {
		if !db.Exists() {
			return
		}
		for r, err := range store.Benchmarks[result.Report](db, since) {
			if err == nil && (r.State == result.Unfinished || isLost(r) || r.LacksRails()) { // its summary lacks what only its runs tell
				if r, err = Load(db, r.ID); err == nil {
					r = r.WithoutRuns()
				}
			}
			if !yield(r, err) {
				return
			}
		}
	}
}
