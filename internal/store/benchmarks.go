package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"time"
)

// The store keeps a benchmark's parts as JSON and leaves their types to the caller.

// AddBenchmark stores a new report under the next free id, which it writes into the report's "id".
func (s *Store) AddBenchmark(at time.Time, report any) (id int64, err error) {
	err = s.writeJSON(report, func(tx *sql.Tx, encoded string) error {
		return tx.QueryRow(`INSERT INTO benchmarks SELECT next, ?, json_set(?, '$.id', next)
			FROM (SELECT coalesce(max(id), 0) + 1 AS next FROM benchmarks) RETURNING id`, at.Unix(), encoded).Scan(&id)
	})
	return id, err
}

// UpdateBenchmark replaces a stored report.
func (s *Store) UpdateBenchmark(id int64, report any) error {
	return s.execJSON("UPDATE benchmarks SET report = ?1 WHERE id = ?2", report, id)
}

// AddBenchmarkRuns stores runs of a benchmark, given as a slice.
func (s *Store) AddBenchmarkRuns(id int64, runs any) error {
	return s.execJSON("INSERT INTO benchmark_runs (run, benchmark) SELECT value, ?2 FROM json_each(?1)", runs, id)
}

// RemoveBenchmarkRuns takes back the runs of a benchmark that starts again.
func (s *Store) RemoveBenchmarkRuns(id int64) error {
	return s.write(func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM benchmark_runs WHERE benchmark = ?", id)
		return err
	})
}

// AddBaseline files a benchmark's result in a series.
func (s *Store) AddBaseline(id int64, series string, baseline any) error {
	return s.execJSON("INSERT OR REPLACE INTO benchmark_baselines VALUES (?3, ?2, ?1)", baseline, id, series)
}

func (s *Store) execJSON(statement string, value any, args ...any) error {
	return s.writeJSON(value, func(tx *sql.Tx, encoded string) error {
		_, err := tx.Exec(statement, append([]any{encoded}, args...)...)
		return err
	})
}

func (s *Store) writeJSON(value any, change func(tx *sql.Tx, encoded string) error) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.write(func(tx *sql.Tx) error { return change(tx, string(encoded)) })
}

// Benchmark returns one stored report.
func Benchmark[Report any](s *Store, id int64) (*Report, error) {
	if s.Exists() {
		for report, err := range decoded[Report](s, "SELECT report FROM benchmarks WHERE id = ?", id) {
			return report, err
		}
	}
	return nil, fmt.Errorf("benchmark %d: %w", id, ErrNotFound)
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
