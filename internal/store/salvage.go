package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	codes "modernc.org/sqlite/lib"

	"asiai-proxy/internal/record"
)

// A salvage is what was carried over from a damaged database.
type salvage struct {
	requests, benchmarks int
	incomplete           []string // the tables that could not be read in full
	unreadable           bool     // as a whole
}

func (s salvage) String() string {
	if s.unreadable {
		return "Nothing in it could be read, so a new one is begun."
	}
	lost := "Nothing is missing."
	if len(s.incomplete) > 0 {
		lost = "Not all could be read of: " + strings.Join(s.incomplete, ", ") + "."
	}
	return fmt.Sprintf("Carried over to a new one: live requests, %d; benchmarks, %d. %s", s.requests, s.benchmarks, lost)
}

// carryOver fills an empty database, first in the format of the damaged one.
func (s *salvage) carryOver(from, to *sql.Tx) error {
	version := 0
	if from != nil {
		version, _ = versionOf(from) // without it, no table can be read either
	}
	s.unreadable = version == 0
	if err := migrateTo(to, version); err != nil {
		return err
	}
	tables, err := tablesOf(to)
	if err != nil {
		return err
	}
	pageStarts := sync.OnceValue(func() []int64 { return firstKeysOfPages(from) })
	for _, t := range tables {
		if err := t.copy(from, to, pageStarts); err != nil {
			return err
		}
		if t.incomplete {
			s.incomplete = append(s.incomplete, t.name)
		}
	}
	if err := migrateTo(to, len(scripts())); err != nil {
		return err
	}
	if slices.Contains(s.incomplete, "rollups") {
		if err := refillRollups(to); err != nil {
			return err
		}
	}
	return to.QueryRow("UPDATE request_count SET count = (SELECT count(*) FROM requests) RETURNING count, (SELECT count(*) FROM benchmarks)").
		Scan(&s.requests, &s.benchmarks)
}

// A table is copied by ranges of key: the integer by which its pages are ordered.
type table struct {
	name, key  string
	columns    []string
	incomplete bool

	from   *sql.Tx
	insert *sql.Stmt
}

// tablesOf leaves out request_count, which follows from the requests.
func tablesOf(tx *sql.Tx) (tables []*table, err error) {
	found, err := tx.Query(`SELECT t.name, iif(t.wr, (SELECT name FROM pragma_table_info(t.name) WHERE pk = 1), 'rowid'),
			(SELECT group_concat(name) FROM pragma_table_info(t.name))
		FROM pragma_table_list t WHERE schema = 'main' AND t.name NOT GLOB 'sqlite_*' AND t.name != 'request_count' ORDER BY 1`)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	for found.Next() {
		t, columns := new(table), ""
		if err := found.Scan(&t.name, &t.key, &columns); err != nil {
			return nil, err
		}
		t.columns = strings.Split(columns, ",")
		tables = append(tables, t)
	}
	return tables, found.Err()
}

// copy reads up to each bad page, back towards it from the start of the next sound one, and then on from there.
func (t *table) copy(from, to *sql.Tx, pageStarts func() []int64) (err error) {
	t.from = from
	if t.insert, err = to.Prepare("INSERT OR IGNORE INTO " + t.name + " VALUES (?" + strings.Repeat(", ?", len(t.columns)-1) + ")"); err != nil {
		return err
	}
	defer t.insert.Close()
	for start := int64(0); start < math.MaxInt64; {
		reached, whole, err := t.copyUntilDamage(start, math.MaxInt64, "ASC")
		if whole || err != nil {
			return err
		}
		t.incomplete, start = true, math.MaxInt64
		if at, _ := slices.BinarySearch(pageStarts(), reached+1); at < len(pageStarts()) {
			start = pageStarts()[at]
		}
		if _, _, err := t.copyUntilDamage(reached, start-1, "DESC"); err != nil {
			return err
		}
	}
	return nil
}

// copyUntilDamage returns the last key that it read, or low. Only a failure to write is an error.
func (t *table) copyUntilDamage(low, high int64, order string) (reached int64, whole bool, err error) {
	query := fmt.Sprintf("SELECT %[1]s, %[2]s FROM %[3]s WHERE %[1]s BETWEEN ? AND ? ORDER BY %[1]s %[4]s", t.key, strings.Join(t.columns, ", "), t.name, order)
	found, unreadable := t.from.Query(query, low, high)
	if unreadable != nil {
		return low, false, nil //nolint:nilerr // that is the damage
	}
	defer found.Close()
	var key int64
	row, targets := make([]any, len(t.columns)), []any{&key}
	for i := range row {
		targets = append(targets, &row[i])
	}
	for reached = low; found.Next(); {
		if found.Scan(targets...) != nil || key < low || key > high {
			t.incomplete = true
			continue
		}
		reached = key
		if err := t.keep(row); err != nil {
			return 0, false, err
		}
	}
	return reached, found.Err() == nil, nil
}

// keep inserts a row, unless it is garbled: SQLite checks the structure of its pages, and not what they hold.
func (t *table) keep(row []any) error {
	for i, value := range row {
		if !isSound(t.columns[i], value) {
			t.incomplete = true
			return nil
		}
	}
	_, err := t.insert.Exec(row...)
	if code(err) == codes.SQLITE_CONSTRAINT || code(err) == codes.SQLITE_MISMATCH {
		t.incomplete = true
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
	found, err := tx.Query("SELECT id, record FROM requests ORDER BY id")
	if err != nil {
		return err
	}
	defer found.Close()
	const batchSize = 1000
	var batch []keyedRecord
	for found.Next() {
		r, encoded := keyedRecord{Record: new(record.Record)}, []byte(nil)
		if found.Scan(&r.key, &encoded) == nil && json.Unmarshal(encoded, r.Record) == nil {
			batch = append(batch, r)
		}
		if len(batch) == batchSize {
			if err := rollUp(tx, batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	if err := found.Err(); err != nil {
		return err
	}
	if err := rollUp(tx, batch); err != nil {
		return err
	}
	_, err = tx.Exec("INSERT OR REPLACE INTO rollups SELECT * FROM saved")
	return err
}
