package store

import (
	"database/sql"
	"encoding/json"
	"iter"
)

// rows yields what scan makes of each row of a query. An error is the last thing yielded.
func rows[T any](s *Store, scan func(*sql.Rows) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		db, err := s.open()
		if err != nil {
			yield(none, err)
			return
		}
		result, err := db.Query(query, args...)
		if err != nil {
			yield(none, err)
			return
		}
		defer result.Close()
		for result.Next() {
			if value, err := scan(result); !yield(value, err) || err != nil {
				return
			}
		}
		if err := result.Err(); err != nil {
			yield(none, err)
		}
	}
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
