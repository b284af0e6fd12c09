package bench

import (
	"errors"
	"fmt"
	"slices"

	"asiai-proxy/internal/store"
)

// A benchmark is stored as it goes. It gets its id with its first run, so one that measures nothing
// leaves no trace. A database that fails never costs the benchmark.

func (r *runner) key() store.BenchmarkKey {
	return store.BenchmarkKey{ID: r.report.ID, Time: r.report.Time}
}

func (r *runner) keep(result *Result, run *Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	result.add(run)
	if r.report.ID == 0 && r.storeErr == nil {
		r.noteStoring(r.saveWhole())
		return
	}
	r.store(func(db *store.Store) error { return db.AddBenchmarkRuns(r.key(), []storedRun{{result.Subject, run}}) })
}

// store makes one change to the database. After a failure it makes none until catchUp, since each could wait for a lock.
func (r *runner) store(change func(*store.Store) error) {
	if r.report.ID == 0 || r.storeErr != nil {
		return
	}
	err := change(r.db)
	if errors.Is(err, store.ErrNotFound) { // another file has the database's name now
		err = r.saveWhole()
	}
	r.noteStoring(err)
}

func (r *runner) noteStoring(err error) {
	if r.storeErr = err; err != nil {
		r.progress.say(fmt.Sprintf("Storing the benchmark fails: %v.", err))
	}
}

// catchUp brings the database level with the report, whatever happened to it meanwhile.
func (r *runner) catchUp() {
	if r.storeErr != nil {
		r.storeErr = r.saveWhole()
		return
	}
	r.store(func(db *store.Store) error { return db.UpdateBenchmark(r.key(), r.report.withoutRuns()) })
}

func (r *runner) saveWhole() error {
	runs := []storedRun{}
	for _, result := range slices.Concat(r.report.Results, r.report.Failed) {
		for _, run := range result.all() {
			runs = append(runs, storedRun{result.Subject, run})
		}
	}
	id, err := r.db.SaveBenchmark(r.key(), r.report.withoutRuns(), runs)
	if err == nil {
		r.report.ID = id
	}
	return err
}
