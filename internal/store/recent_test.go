package store

import (
	"slices"
	"testing"
	"time"

	"asiai-proxy/internal/record"
)

func TestABusyModelDoesNotCrowdOutARareOne(t *testing.T) {
	s := newStore(t)
	records := requestsOf(slices.Concat([]string{"rare", "failed"}, slices.Repeat([]string{"busy"}, 400))...)
	for _, r := range records {
		if r.Model != "failed" {
			r.Outcome = record.OK
		}
	}
	succeed(t, s.AddRequests(records))
	var got []*record.Record
	for r, err := range s.RecentByModel(time.Now().Add(time.Minute)) {
		succeed(t, err)
		got = append(got, r)
	}
	if want := slices.Concat(records[:1], records[102:]); !slices.EqualFunc(got, want, func(a, b *record.Record) bool { return a.ID == b.ID }) {
		t.Errorf("got %d records, want the rare model's and the newest 300 of the busy one", len(got))
	}
}
