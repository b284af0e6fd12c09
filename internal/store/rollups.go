package store

import (
	"database/sql"
	"time"

	"asiai-proxy/internal/record"
)

// The steps in which requests are added up. Each divides the next.
const (
	FineStep   = time.Minute
	MediumStep = 15 * time.Minute
	CoarseStep = 6 * time.Hour
)

// A tier is the rollups of one step, and how long they are kept. Both are in seconds.
type tier struct{ step, keep int64 }

// tiers keeps the steps for a day, a month and a year, each with a margin for a view that begins at a round time.
func tiers() [3]tier {
	const hour, day = 3600, 24 * 3600
	return [...]tier{
		{int64(FineStep / time.Second), 25 * hour},
		{int64(MediumStep / time.Second), 32 * day},
		{int64(CoarseStep / time.Second), 400 * day},
	}
}

func (t tier) floor(second int64) int64 { return second - second%t.step }

// Other stands for the names past a limit. Clients choose the names, and may never run out of them.
const Other = "(other)"

// A stretch tells this many series apart. Further ones lose the client's name, and then all names.
const (
	mostSeries        = 80
	mostWithoutClient = 100
)

// A series is the requests of one client to one model.
type series struct {
	simulated             bool
	engine, model, client string
}

// A stretch is the rollups of one tier that start at one time, while a batch is added to them.
type stretch map[series]*rollup

type rollup struct {
	stored  []byte
	changed *totals // nil unless the batch has a request of this series
}

// place returns the rollup that counts a series, making it if there is room.
func (s stretch) place(of series) *rollup {
	if s[of] == nil && len(s) >= mostSeries {
		of.client = Other
	}
	if s[of] == nil && len(s) >= mostWithoutClient {
		of.engine, of.model = Other, Other
	}
	if s[of] == nil {
		s[of] = &rollup{}
	}
	return s[of]
}

type keyedRecord struct {
	key int64
	*record.Record
}

// rollUp adds newly stored requests to every tier. It costs a few statements a batch, not a request.
func rollUp(tx *sql.Tx, added []keyedRecord) error {
	replace, err := tx.Prepare("INSERT OR REPLACE INTO rollups VALUES (?, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	defer replace.Close()
	for _, t := range tiers() {
		stretches, err := addToTier(tx, t, added)
		if err != nil {
			return err
		}
		for start, rollups := range stretches {
			for of, r := range rollups {
				if r.changed == nil {
					continue
				}
				_, err := replace.Exec(t.step, start, of.simulated, of.engine, of.model, of.client, r.changed.counts[requests], r.changed.encode())
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func addToTier(tx *sql.Tx, t tier, added []keyedRecord) (stretches map[int64]stretch, err error) {
	stretches = map[int64]stretch{}
	for _, r := range added {
		start := t.floor(r.Time.Unix())
		if stretches[start] == nil {
			if stretches[start], err = openStretch(tx, t, start); err != nil {
				return nil, err
			}
		}
		into := stretches[start].place(series{r.Simulated, r.Engine, r.Model, r.Client})
		if into.changed == nil {
			into.changed = new(totals)
			if into.stored != nil && into.changed.decode(into.stored) != nil {
				return nil, errBadTotals
			}
		}
		into.changed.add(r.key, r.Record)
	}
	return stretches, nil
}

// openStretch reads a stretch. A new one pushes out those that have grown too old.
func openStretch(tx *sql.Tx, t tier, start int64) (stretch, error) {
	var (
		of     series
		stored []byte
	)
	rollups := stretch{}
	err := eachRow(tx, []any{&of.simulated, &of.engine, &of.model, &of.client, &stored}, func() error {
		rollups[of] = &rollup{stored: stored}
		return nil
	}, "SELECT simulated, engine, model, client, totals FROM rollups WHERE step = ? AND start = ?", t.step, start)
	if err == nil && len(rollups) == 0 {
		_, err = tx.Exec("DELETE FROM rollups WHERE step = ? AND start < ?", t.step, start-t.keep)
	}
	return rollups, err
}
