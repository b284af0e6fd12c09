package history

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/store"
)

func released(t *testing.T) *store.Store {
	folder := t.TempDir()
	want.NoError(t, os.CopyFS(folder, os.DirFS("../../cmd/asiai-proxy/testdata/released/cae1c2e")))
	db := &store.Store{Path: filepath.Join(folder, "asiai.db"), Log: slog.New(slog.DiscardHandler)}
	t.Cleanup(func() { db.Close() })
	return db
}

// complete is how many of the released benchmarks ran to their end. They are of every workload.
const complete = 6

func TestALostReportIsRebuiltFromItsRuns(t *testing.T) {
	db := released(t)
	before, err := List(db, store.Filter{})
	want.NoError(t, errors.Join(err, db.Close()))
	content, err := os.ReadFile(db.Path)
	garbled := bytes.ReplaceAll(content, []byte(`"runs_per_prompt":`), []byte(`"runs_per_prompt"?`))
	want.NoError(t, errors.Join(err, os.WriteFile(db.Path, garbled, 0o600)))
	after, err := List(db, store.Filter{Since: before[len(before)-1].Time.Add(-time.Second)})
	want.NoError(t, err)
	if len(after) != len(before) {
		t.Fatalf("%d of %d benchmarks are left", len(after), len(before))
	}
	for i, r := range after {
		benchtest.Warned(t, r.Warnings, warning.Rebuilt)
		want.Equal(t, "what it was", fmt.Sprint(r.ID, r.Workload, r.State), fmt.Sprint(before[i].ID, before[i].Kind(), result.Rebuilt))
		for j, x := range r.Results {
			want.Near(t, "tok/s", x.MedianTokPerSec, *before[i].Results[j].MedianTokPerSec, 0)
		}
	}
}

// A result that a released build stored must stay a baseline, under the series that this build would look in.
func TestReleasedBaselinesAreStillFound(t *testing.T) {
	db := released(t)
	for id := int64(1); id <= complete; id++ {
		r, err := Load(db, id)
		want.NoError(t, err)
		for _, x := range r.Results {
			var found *result.Baseline
			for stored, err := range store.Baselines[result.Baseline](db, r.Series(x), id) {
				want.NoError(t, err)
				if stored.ID == id {
					found = stored
				}
			}
			if found == nil {
				t.Fatalf("benchmark %d has no baseline for %s", id, x.Subject)
			}
			now := workload.Of(r).BaselineOf(r, x)
			now.Samples, now.Output = lo.PickByKeys(now.Samples, lo.Keys(found.Samples)), result.Output{} // more is kept now
			if diff := cmp.Diff(now, found); diff != "" {
				t.Errorf("benchmark %d, %s:\n%s", id, x.Subject, diff)
			}
		}
	}
}

func TestReleasedEnergyFiguresGetTheirRails(t *testing.T) {
	db := released(t)
	db.Path = filepath.Join(filepath.Dir(db.Path), "demo.db")
	listed, err := List(db, store.Filter{})
	want.NoError(t, err)
	want.Equal(t, "listed", listed[0].Results[0].EnergyRails, "gpu+cpu")
	r, err := Load(db, listed[0].ID)
	want.NoError(t, err)
	want.Says(t, benchtest.Text(r), "J/token (GPU+CPU)")
}
