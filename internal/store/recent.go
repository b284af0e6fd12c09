package store

import (
	"iter"
	"time"

	"asiai-proxy/internal/record"
)

// RecentByModel yields the newest successful requests before an instant, oldest first: a few hundred of
// each model, so that a busy one does not crowd out the others. Its work does not grow with the database.
func (s *Store) RecentByModel(before time.Time) iter.Seq2[*record.Record, error] {
	const searched, eachModel, inAll = 10_000, 300, 1500
	return decoded[record.Record](s, `
		WITH searched AS (SELECT id, engine, model, outcome FROM requests WHERE id < ? ORDER BY id DESC LIMIT ?),
		     aged AS (SELECT id, row_number() OVER (PARTITION BY engine, model ORDER BY id DESC) AS age FROM searched WHERE outcome = ?)
		SELECT record FROM requests WHERE id IN (SELECT id FROM aged WHERE age <= ? ORDER BY age, id DESC LIMIT ?) ORDER BY id`,
		record.FirstKey(before), searched, string(record.OK), eachModel, inAll)
}
