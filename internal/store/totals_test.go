package store

import (
	"database/sql"
	"testing"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/record"
)

func measuredRequest(n int) *record.Record {
	r := &record.Record{Findings: []record.Finding{{Code: "queued", LostMs: new(float64(n))}}}
	r.Outcome, r.TokensSource, r.PromptTokens, r.CompletionTokens, r.DurationMs = record.OK, record.FromEngine, &n, &n, 900
	r.TTFTClientMs, r.DecodeTokPerSec = new(float64(n)*3.7), new(1e4/float64(n+1))
	r.EnergyJoules, r.WattsByRail = new(12.5), map[string]float64{"gpu": 31.25}
	return r
}

func someTotals() *totals {
	t := new(totals)
	for n := range 50 {
		t.add(int64(n+1), measuredRequest(n*n))
	}
	return t
}

func TestTotalsSurviveStorage(t *testing.T) {
	want, got := someTotals(), new(totals)
	stored := want.encode()
	if err := got.decode(stored); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(totals{}, sum{}, tally{}, histogram{}, energySum{})); diff != "" {
		t.Error(diff)
	}
	for length := range stored {
		if got.decode(stored[:length]) == nil {
			t.Errorf("the first %d of %d bytes passed for totals", length, len(stored))
		}
	}
}

func TestTotalsFromBeforeAKindWasAddedAreRead(t *testing.T) {
	stored := encoder{0, currentForm, 1, 1, 7} // one count, of 7 requests, and one sum
	stored.sum(sum{350, 7})
	stored.energy(nil)
	stored.int(0)
	stored.histogram(&histogram{})
	stored.histogram(&histogram{})
	stored.tallies(nil)
	stored.tallies(nil)
	var got totals
	succeed(t, got.decode(stored))
	if diff := cmp.Diff(Figures{Requests: 7, PromptTokens: new(int64(350))}, got.figures()); diff != "" {
		t.Error(diff)
	}
	stored[1]++
	if got.decode(stored) == nil {
		t.Error("an unknown form was read")
	}
}

func FuzzTotals(f *testing.F) {
	f.Add(someTotals().encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		var once, twice, merged totals
		if once.decode(stored) != nil {
			return
		}
		merged.merge(&once)
		merged.figures()
		if err := twice.decode(once.encode()); err != nil || twice.counts != once.counts || twice.ttft.size() != once.ttft.size() {
			t.Errorf("totals changed when stored again: %v", err)
		}
	})
}

// BenchmarkRollUp is what the rollups add to a batch of 1,000 requests, statements included.
func BenchmarkRollUp(b *testing.B) {
	s := &Store{Path: b.TempDir() + "/asiai.db"}
	defer s.Close()
	batch := make([]keyedRecord, 1000)
	for n := range batch {
		batch[n] = keyedRecord{int64(n), measuredRequest(n)}
		batch[n].Client = string(rune('a' + n%4))
	}
	for b.Loop() {
		if err := s.write(func(tx *sql.Tx) error { return rollUp(tx, batch) }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/request")
}
