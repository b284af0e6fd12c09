package store

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"asiai-proxy/internal/record"
)

// ErrNotFound is returned for an id that the store does not have.
var ErrNotFound = errors.New("not found")

// AddRequests stores live requests and their rollups, all or none, and forgets the oldest beyond Keep.
func (s *Store) AddRequests(records []*record.Record) error {
	return s.write(func(tx *sql.Tx) error {
		insert, err := tx.Prepare("INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?, ?)")
		if err != nil {
			return err
		}
		defer insert.Close()
		added := make([]keyedRecord, 0, len(records))
		for _, r := range records {
			key, keyErr := record.Key(r.ID)
			encoded, err := json.Marshal(r)
			if err = errors.Join(keyErr, err); err != nil {
				// Failing the batch would have it tried for ever, and lose the others with it.
				s.Log.Error("A record cannot be stored: " + err.Error())
				continue
			}
			result, err := insert.Exec(key, r.Engine, r.Model, r.Client, string(r.Outcome), string(encoded))
			if err != nil {
				return err
			}
			if rows, _ := result.RowsAffected(); rows > 0 { // the driver always knows
				added = append(added, keyedRecord{key, r})
			}
		}
		if err := rollUp(tx, added); err != nil {
			return err
		}
		return s.forgetOldest(tx, len(added))
	})
}

func (s *Store) forgetOldest(tx *sql.Tx, added int) error {
	var count int
	if err := tx.QueryRow("UPDATE request_count SET count = count + ? RETURNING count", added).Scan(&count); err != nil {
		return err
	}
	// A lowered limit is worked off over several batches, to keep each one short.
	const mostAtOnce = 5000
	excess := min(count-s.keep(), added+mostAtOnce)
	if excess <= 0 {
		return nil
	}
	s.warnOfExcess(count)
	if _, err := tx.Exec("DELETE FROM requests WHERE id IN (SELECT id FROM requests ORDER BY id LIMIT ?)", excess); err != nil {
		return err
	}
	_, err := tx.Exec("UPDATE request_count SET count = count - ?", excess)
	return err
}

// WarnOfExcess says how many stored requests Keep will delete, if any.
func (s *Store) WarnOfExcess() {
	// A database that cannot be read is reported when a record meets it.
	if count, err := s.RequestCount(); err == nil && count > s.keep() {
		s.warnOfExcess(count)
	}
}

func (s *Store) warnOfExcess(count int) {
	s.announce.Do(func() {
		s.Log.Warn(fmt.Sprintf("--keep-requests is %d, so storing more deletes the oldest %d of the %d live requests in %s, "+
			"and then one for each new one. Totals and benchmarks stay.", s.keep(), count-s.keep(), count, s.Path))
	})
}

func (s *Store) keep() int { return cmp.Or(s.Keep, DefaultKeep) }

// RequestCount returns how many live requests are stored.
func (s *Store) RequestCount() (int, error) { return number[int](s, "SELECT count FROM request_count") }

// A Filter selects live requests. Its zero value selects them all.
type Filter struct {
	Since                 time.Time
	Engine, Model, Client string
	Newest                int // at most this many, the newest
}

// named is the condition for a Filter's Engine, Model and Client, which are a query's first arguments.
const named = "(?1 = '' OR engine = ?1) AND (?2 = '' OR model = ?2) AND (?3 = '' OR client = ?3)"

// Requests yields the selected requests, oldest first, without holding them all in memory.
func (s *Store) Requests(f Filter) iter.Seq2[*record.Record, error] {
	const selected = "FROM requests WHERE id >= ?4 AND " + named
	query := "SELECT record " + selected + " ORDER BY id LIMIT ?5"
	if f.Newest > 0 {
		query = "SELECT record FROM requests WHERE id IN (SELECT id " + selected + " ORDER BY id DESC LIMIT ?5) ORDER BY id"
	}
	return decoded[record.Record](s, query, f.Engine, f.Model, f.Client, record.FirstKey(f.Since), cmp.Or(f.Newest, math.MaxInt))
}

// Request returns one live request.
func (s *Store) Request(id string) (*record.Record, error) {
	if key, err := record.Key(id); err == nil {
		for r, err := range decoded[record.Record](s, "SELECT record FROM requests WHERE id = ?", key) {
			return r, err
		}
	}
	return nil, notFound(id)
}

func notFound(id string) error { return fmt.Errorf("request %q: %w", id, ErrNotFound) }
