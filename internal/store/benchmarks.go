package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"
)

// The store keeps a benchmark's parts as JSON and leaves their types to the caller.

// A BenchmarkKey names a benchmark for writing. The id alone could be another's, in a file that has replaced this one.
type BenchmarkKey struct {
	ID   int64
	Time time.Time
}

const addRuns = "INSERT INTO benchmark_runs (run, benchmark) SELECT value, ?2 FROM json_each(?1)"

// SaveBenchmark stores a report and a slice of its runs, in place of what is stored of it. One that is
// not there gets the next free id, which is also written into the report's "id".
func (s *Store) SaveBenchmark(key BenchmarkKey, report, runs any) (id int64, err error) {
	encodedReport, reportErr := json.Marshal(report)
	encodedRuns, runsErr := json.Marshal(runs)
	if err := errors.Join(reportErr, runsErr); err != nil {
		return 0, err
	}
	// The baselines of a benchmark that was lost to damage keep its id from being given again.
	const save = `INSERT INTO benchmarks SELECT id, ?2, json_set(?3, '$.id', id) FROM (SELECT coalesce(
			(SELECT id FROM benchmarks WHERE id = ?1 AND time = ?2),
			1 + max((SELECT coalesce(max(id), 0) FROM benchmarks),
				(SELECT coalesce(max(benchmark), 0) FROM benchmark_baselines))) AS id)
		WHERE true ON CONFLICT DO UPDATE SET report = excluded.report RETURNING id`
	err = s.write(func(tx *sql.Tx) error {
		if err := tx.QueryRow(save, key.ID, key.Time.Unix(), string(encodedReport)).Scan(&id); err != nil {
			return err
		}
		if _, err := tx.Exec("DELETE FROM benchmark_runs WHERE benchmark = ?", id); err != nil {
			return err
		}
		_, err := tx.Exec(addRuns, string(encodedRuns), id)
		return err
	})
	return id, err
}

// UpdateBenchmark replaces a stored report.
func (s *Store) UpdateBenchmark(key BenchmarkKey, report any) error {
	return s.changeBenchmark(key, "UPDATE benchmarks SET report = ?1 WHERE id = ?2", report)
}

// AddBenchmarkRuns stores runs of a benchmark, given as a slice.
func (s *Store) AddBenchmarkRuns(key BenchmarkKey, runs any) error {
	return s.changeBenchmark(key, addRuns, runs)
}

// AddBaseline files a benchmark's result in a series.
func (s *Store) AddBaseline(key BenchmarkKey, series string, baseline any) error {
	return s.changeBenchmark(key, "INSERT OR REPLACE INTO benchmark_baselines VALUES (?3, ?2, ?1)", baseline, series)
}

// changeBenchmark gives a statement the value as JSON, the id, and more. Without the benchmark the error is ErrNotFound.
func (s *Store) changeBenchmark(key BenchmarkKey, statement string, value any, more ...any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.write(func(tx *sql.Tx) error {
		err := tx.QueryRow("SELECT id FROM benchmarks WHERE id = ? AND time = ?", key.ID, key.Time.Unix()).Scan(new(int64))
		if errors.Is(err, sql.ErrNoRows) {
			return noBenchmark(key.ID)
		} else if err != nil {
			return err
		}
		_, err = tx.Exec(statement, append([]any{string(encoded), key.ID}, more...)...)
		return err
	})
}

func noBenchmark(id int64) error { return fmt.Errorf("benchmark %d: %w", id, ErrNotFound) }

// Benchmark returns one stored report.
func Benchmark[Report any](s *Store, id int64) (*Report, error) {
	if s.Exists() {
		for report, err := range decoded[Report](s, "SELECT report FROM benchmarks WHERE id = ?", id) {
			return report, err
		}
	}
	return nil, noBenchmark(id)
}

// Benchmarks yields the reports since an instant, newest first.
func Benchmarks[Report any](s *Store, since time.Time) iter.Seq2[*Report, error] {
	return decoded[Report](s, "SELECT report FROM benchmarks WHERE time >= ? ORDER BY id DESC", since.Unix())
}

// BenchmarkRuns yields a benchmark's runs in the order they were stored.
func BenchmarkRuns[Run any](s *Store, id int64) iter.Seq2[*Run, error] {
	return decoded[Run](s, "SELECT run FROM benchmark_runs WHERE benchmark = ? ORDER BY id", id)
}

// Baselines yields a series from the benchmark with id from on, oldest first.
func Baselines[Baseline any](s *Store, series string, from int64) iter.Seq2[*Baseline, error] {
	return decoded[Baseline](s, "SELECT baseline FROM benchmark_baselines WHERE series = ? AND benchmark >= ? ORDER BY benchmark", series, from)
}
