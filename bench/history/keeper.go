package history

import (
	"errors"
	"os"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/result"
	"asiai-proxy/internal/store"
)

// A Keeper stores a benchmark as it goes. The report gets its id with its first run, so one that measures
// nothing leaves no trace. A database that fails never costs the benchmark.
type Keeper struct {
	DB     *store.Store
	Report *result.Report
	Tell   event.Listener
	Err    error // why the database has fallen behind the report

	running *os.File
}

func (k *Keeper) key() store.BenchmarkKey {
	return store.BenchmarkKey{ID: k.Report.ID, Time: k.Report.Time}
}

// AddRun stores a run that the report has just been given.
func (k *Keeper) AddRun(of result.Subject, run *result.Run) {
	if k.Report.ID == 0 && k.Err == nil {
		k.note(k.saveWhole())
		return
	}
	k.change(func() error { return k.DB.AddBenchmarkRuns(k.key(), []storedRun{{of, run}}) })
}

// Update stores all of the report but its runs.
func (k *Keeper) Update() {
	k.change(func() error { return k.DB.UpdateBenchmark(k.key(), k.Report.WithoutRuns()) })
}

// Replace stores the report in place of what is stored of it, runs and all.
func (k *Keeper) Replace() { k.change(k.saveWhole) }

// CatchUp brings the database level with the report, whatever happened to it meanwhile.
func (k *Keeper) CatchUp() {
	if k.Err != nil {
		k.Err = k.saveWhole()
		return
	}
	k.Update()
}

// Baselines returns a series from the benchmark with id from on. It is nil only if that cannot be read now.
func (k *Keeper) Baselines(series string, from int64) (earlier []*result.Baseline) {
	k.change(func() error {
		read := []*result.Baseline{}
		for baseline, err := range store.Baselines[result.Baseline](k.DB, series, from) {
			if err != nil {
				return err
			}
			read = append(read, baseline)
		}
		earlier = read
		return nil
	})
	return earlier
}

// File puts a result's baseline at the end of its series.
func (k *Keeper) File(series string, now *result.Baseline) {
	k.change(func() error { return k.DB.AddBaseline(k.key(), series, now) })
}

// Close says that the benchmark runs no longer, and closes the database.
func (k *Keeper) Close() {
	if k.running != nil {
		os.Remove(k.running.Name())
		k.running.Close()
	}
	k.DB.Close()
}

// change makes one change to the database. After a failure it makes none until CatchUp, since each could wait for a lock.
func (k *Keeper) change(apply func() error) {
	if k.Report.ID == 0 || k.Err != nil {
		return
	}
	err := apply()
	if errors.Is(err, store.ErrNotFound) { // another file has the database's name now
		err = k.saveWhole()
	}
	k.note(err)
}

func (k *Keeper) note(err error) {
	k.Err = err
	if err != nil {
		k.Tell(event.StoringFails{Err: err})
	}
}

func (k *Keeper) saveWhole() error {
	runs := []storedRun{}
	for _, x := range k.Report.AllResults() {
		for _, run := range x.All() {
			runs = append(runs, storedRun{x.Subject, run})
		}
	}
	id, err := k.DB.SaveBenchmark(k.key(), k.Report.WithoutRuns(), runs)
	if err == nil {
		k.Report.ID = id
		if k.running == nil {
			k.running = markRunning(k.DB, k.Report)
		}
	}
	return err
}
