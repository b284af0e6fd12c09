package store

import (
	"database/sql"
	"fmt"
	"slices"
)

// A bad page hides those that it leads to, and those between it and another. SQLite reads such an
// orphan if it is declared a table of its own, in a transaction that is never committed.

// orphanRows gives the rows of a page, each after the name of its table, which only their shape tells.
// A key is stored apart from its row, and a benchmark's time is far above any run's benchmark id.
const orphanRows = `SELECT CASE
		WHEN typeof(f) = 'text' THEN 'requests'
		WHEN typeof(b) != 'integer' OR d IS NOT NULL THEN ''
		WHEN a IS NOT NULL THEN 'benchmark_baselines'
		WHEN b > 1e9 THEN 'benchmarks'
		ELSE 'benchmark_runs'
	END, coalesce(a, rowid), b, c, d, e, f FROM orphan_%d ORDER BY rowid`

func adoptOrphans(from, to *sql.Tx, tables []*table) error {
	isCopied, err := to.Prepare("SELECT 1 FROM requests WHERE id = ?")
	if err != nil {
		return err
	}
	defer isCopied.Close()
	// The other tables are small enough to be read again.
	orphans := slices.DeleteFunc(leavesOf(from), func(l leaf) bool { return isCopied.QueryRow(l.firstKey).Scan(new(int)) == nil })
	adopt := func(row []any) error {
		if at := slices.IndexFunc(tables, func(t *table) bool { return t.name == row[0] }); at >= 0 {
			return tables[at].keep(row[1:][:len(tables[at].columns)])
		}
		return nil
	}
	const atOnce = 200 // SQLite reads its whole schema for each batch
	const columns = 7  // of orphanRows
	for batch := range slices.Chunk(orphans, atOnce) {
		if declare(from, batch) != nil {
			break // what is copied already is still worth having
		}
		for _, orphan := range batch {
			if _, err := readFromBothEnds(from, fmt.Sprintf(orphanRows, orphan.number), columns, adopt); err != nil {
				return err
			}
		}
	}
	return nil
}

// declare makes each page a table, in place of those declared before.
func declare(db *sql.Tx, pages []leaf) error {
	script := "ROLLBACK; BEGIN IMMEDIATE;" // also because a transaction that has met damage may change nothing
	for _, page := range pages {
		script += fmt.Sprintf("INSERT INTO sqlite_schema VALUES ('table', 'orphan_%[1]d', 'orphan_%[1]d', %[1]d, 'CREATE TABLE orphan_%[1]d (a, b, c, d, e, f)');", page.number)
	}
	_, err := db.Exec(script + "PRAGMA writable_schema = RESET; PRAGMA writable_schema = ON")
	return err
}
