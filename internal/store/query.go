package store

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"iter"
)

var errMendedMidway = errors.New("the database was damaged and has been mended; ask again")

// rows yields what scan makes of each row of a query. An error is the last thing yielded.
func rows[T any](s *Store, scan func(*sql.Rows) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		begun := false
		err := s.useSound(func(f *file) error {
			if begun {
				return errMendedMidway
			}
			result, err := f.db.Query(query, args...)
			if err != nil {
				return err
			}
			defer result.Close()
			for result.Next() {
				value, err := scan(result)
				if err != nil {
					return err
				}
				begun = true
				if !yield(value, nil) {
					return nil
				}
			}
			return result.Err()
		})
		if err != nil {
			var none T
			yield(none, err)
		}
	}
}

// eachRow scans the rows of a transaction's query into columns, and calls visit after each, until either fails.
func eachRow(tx *sql.Tx, columns []any, visit func() error, query string, args ...any) error {
	found, err := tx.Query(query, args...)
	if err != nil {
		return err
	}
	defer found.Close()
	for err == nil && found.Next() {
		if err = found.Scan(columns...); err == nil {
			err = visit()
		}
	}
	return cmp.Or(err, found.Err())
}

// number returns the first value of a query, or 0 if it has none.
func number[N int | int64](s *Store, query string, args ...any) (N, error) {
	scan := func(row *sql.Rows) (n N, err error) {
		err = row.Scan(&n)
		return n, err
	}
	for n, err := range rows(s, scan, query, args...) {
		return n, err
	}
	return 0, nil
}

// decoded is rows for a query whose one column holds JSON.
func decoded[T any](s *Store, query string, args ...any) iter.Seq2[*T, error] {
	return rows(s, func(row *sql.Rows) (*T, error) {
		var encoded sql.RawBytes
		if err := row.Scan(&encoded); err != nil {
			return nil, err
		}
		value := new(T)
		return value, json.Unmarshal(encoded, value)
	}, query, args...)
}
