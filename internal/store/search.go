package store

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"asiai-proxy/internal/record"
)

// searchReach is how many requests one search reads. With no index, that is what bounds its time.
const searchReach = 10_000

// A Search pages backwards through the live requests.
type Search struct {
	Filter         // Newest is the size of a page
	Finding string // only requests with this code
	Failed  bool   // only those that ended in an error
	From    string // the id to start at; empty for the newest
}

// Found is a page of requests, newest first.
type Found struct {
	Requests []*record.Record
	// Next is the From of the next page, and empty on the last. A page may be short without being the last.
	Next string
}

// Newest returns the id of the last request that a Usage counts, or of the last with a finding.
// A Search that starts there skips all that came later. It is empty if there is none.
func (u *Usage) Newest(finding string) string {
	key := u.latest
	if finding != "" {
		key = 0
		for _, cause := range u.Causes {
			if cause.Code == finding {
				key = cause.latest
			}
		}
	}
	return idOf(key)
}

func idOf(key int64) string {
	if key == 0 {
		return ""
	}
	return strconv.FormatInt(key, 16)
}

// Search returns a page of the matching requests among the next searchReach.
func (s *Store) Search(q Search) (found Found, err error) {
	from, oldest := int64(math.MaxInt64), record.FirstKey(q.Since)
	if q.From != "" {
		if from, err = record.Key(q.From); err != nil {
			return found, notFound(q.From)
		}
	}
	// Unfiltered, a page is over long before the reach is.
	var beyond int64 // the first key out of reach, or 0
	if q.Finding != "" || q.Failed || q.Engine+q.Model+q.Client != "" {
		const skip = "SELECT id FROM requests WHERE id <= ? AND id >= ? ORDER BY id DESC LIMIT 1 OFFSET ?"
		if beyond, err = number[int64](s, skip, from, oldest, searchReach); err != nil {
			return found, err
		}
	}
	code, _ := json.Marshal(q.Finding) // a string always encodes
	// Quotes inside a JSON string are escaped, so no name or message can pass for a finding's code.
	const query = "SELECT record FROM requests WHERE id <= ?4 AND id >= ?5 AND " + named + `
		AND (NOT ?6 OR outcome NOT IN ('ok', 'cancelled')) AND (?7 = '""' OR instr(record, '{"code":' || ?7))
		ORDER BY id DESC LIMIT ?8`
	found.Next = idOf(beyond)
	for r, err := range decoded[record.Record](s, query, q.Engine, q.Model, q.Client, from, max(oldest, beyond+1), q.Failed, string(code), q.Newest+1) {
		if err != nil {
			return found, err
		}
		if len(found.Requests) == q.Newest {
			found.Next = r.ID
			break
		}
		found.Requests = append(found.Requests, r)
	}
	return found, nil
}

// Latest returns when the newest stored request was sent, or the zero time if there is none.
func (s *Store) Latest() (time.Time, error) {
	for r, err := range decoded[record.What](s, "SELECT record FROM requests ORDER BY id DESC LIMIT 1") {
		if err != nil {
			return time.Time{}, err
		}
		return r.Time, nil
	}
	return time.Time{}, nil
}

// Revision returns a number that changes when a request is stored. It is cheap enough to poll.
func (s *Store) Revision(now time.Time) (int64, error) {
	// The newest key would not do: a long request is stored after later, shorter ones.
	coarse := tiers()[2]
	return number[int64](s, "SELECT coalesce(sum(requests), 0) FROM rollups WHERE step = ? AND start >= ?", coarse.step, coarse.floor(now.Unix())-coarse.step)
}
