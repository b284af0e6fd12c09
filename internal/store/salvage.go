package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	codes "modernc.org/sqlite/lib"

	"asiai-proxy/internal/record"
)

// A salvage is what was carried over from a damaged database.
type salvage struct {
	requests, benchmarks int
	damaged              []string // tables
}

func (s salvage) String() string {
	lost := "Nothing is missing."
	if len(s.damaged) > 0 {
		lost = "The damage was in " + strings.Join(s.damaged, ", ") + ", where rows may be missing."
	}
	return fmt.Sprintf("Carried over to a new one: live requests, %d; benchmarks, %d. %s", s.requests, s.benchmarks, lost)
}

// carryOver fills an empty database, first in the format of the damaged one.
func (s *salvage) carryOver(from, to *sql.Tx) error {
	version, err := versionOf(from)
	if err != nil {
		return err
	}
	if err := migrateTo(to, version); err != nil {
		return err
	}
	tables, err := tablesOf(to)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if t.insert, err = to.Prepare("INSERT OR IGNORE INTO " + t.name + " VALUES (?" + strings.Repeat(", ?", len(t.columns)-1) + ")"); err != nil {
			return err
		}
		defer t.insert.Close()
		whole, err := readFromBothEnds(from, "SELECT * FROM "+t.name+" ORDER BY "+t.key, len(t.columns), t.keep)
		if err != nil {
			return err
		}
		if !whole || t.garbled {
			s.damaged = append(s.damaged, t.name)
		}
	}
	if len(s.damaged) > 0 {
		if err := adoptOrphans(from, to, tables); err != nil {
			return err
		}
	}
	if err := migrateTo(to, len(scripts())); err != nil {
		return err
	}
	// Runs whose report is lost get one that holds only their id, so that they can still be shown.
	if _, err := to.Exec(`INSERT OR IGNORE INTO benchmarks
		SELECT benchmark, coalesce(min(unixepoch(run ->> '$.run.time')), 0), json_object('id', benchmark) FROM benchmark_runs GROUP BY benchmark`); err != nil {
		return err
	}
	if slices.Contains(s.damaged, "rollups") {
		if err := refillRollups(to); err != nil {
			return err
		}
	}
	return to.QueryRow("UPDATE request_count SET count = (SELECT count(*) FROM requests) RETURNING count, (SELECT count(*) FROM benchmarks)").
		Scan(&s.requests, &s.benchmarks)
}

// A table is one of the new database's.
type table struct {
	name, key string // the key orders its pages
	columns   []string
	insert    *sql.Stmt
	garbled   bool // a row was refused
}

// tablesOf leaves out request_count, which follows from the requests.
func tablesOf(tx *sql.Tx) (tables []*table, err error) {
	const query = `SELECT t.name, iif(t.wr, (SELECT name FROM pragma_table_info(t.name) WHERE pk = 1), 'rowid'),
			(SELECT group_concat(name) FROM pragma_table_info(t.name))
		FROM pragma_table_list t WHERE schema = 'main' AND t.name NOT GLOB 'sqlite_*' AND t.name != 'request_count' ORDER BY 1`
	var name, key, columns string
	err = eachRow(tx, []any{&name, &key, &columns}, func() error {
		tables = append(tables, &table{name: name, key: key, columns: strings.Split(columns, ",")})
		return nil
	}, query)
	return tables, err
}

// readFromBothEnds gives keep the rows of a query that ends in ORDER BY, up to the first damage from either end.
// Only keep's failure is an error.
func readFromBothEnds(from *sql.Tx, query string, columns int, keep func(row []any) error) (whole bool, err error) {
	row, targets := make([]any, columns), make([]any, columns)
	for i := range row {
		targets[i] = &row[i]
	}
	visit := func() error {
		err = keep(row)
		return err
	}
	damage := eachRow(from, targets, visit, query+" ASC")
	if damage != nil && err == nil {
		_ = eachRow(from, targets, visit, query+" DESC") // it ends at the damage too
	}
	return damage == nil, err
}

// keep inserts a row, unless it is garbled: SQLite checks the structure of its pages, and not what they hold.
func (t *table) keep(row []any) error {
	for i, value := range row {
		if !isSound(t.columns[i], value) {
			t.garbled = true
			return nil
		}
	}
	_, err := t.insert.Exec(row...)
	if code(err) == codes.SQLITE_CONSTRAINT || code(err) == codes.SQLITE_MISMATCH {
		t.garbled = true
		return nil
	}
	return err
}

// isSound must refuse whatever makes a reader report damage, or each reading would mend the file again.
func isSound(column string, value any) bool {
	switch column {
	case "record", "report", "run", "baseline":
		text, _ := value.(string)
		return json.Valid([]byte(text))
	case "totals":
		blob, _ := value.([]byte)
		return new(totals).decode(blob) == nil
	}
	return true
}

// refillRollups adds the requests up again. Where a rollup was saved it stands, since it also counts deleted requests.
func refillRollups(tx *sql.Tx) error {
	if _, err := tx.Exec("CREATE TEMP TABLE saved AS SELECT * FROM rollups; DELETE FROM rollups"); err != nil {
		return err
	}
	const batchSize = 1000 // bounds the records in memory
	var (
		key     int64
		encoded []byte
		batch   []keyedRecord
	)
	err := eachRow(tx, []any{&key, &encoded}, func() error {
		if r := new(record.Record); json.Unmarshal(encoded, r) == nil {
			batch = append(batch, keyedRecord{key, r})
		}
		if len(batch) < batchSize {
			return nil
		}
		err := rollUp(tx, batch)
		batch = batch[:0]
		return err
	}, "SELECT id, record FROM requests ORDER BY id")
	if err != nil {
		return err
	}
	if err := rollUp(tx, batch); err != nil {
		return err
	}
	_, err = tx.Exec("INSERT OR REPLACE INTO rollups SELECT * FROM saved")
	return err
}
