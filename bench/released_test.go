package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/store"
)

// complete is how many of the released benchmarks ran to their end. They are of every workload.
const complete = 6

func labWithReleasedFiles(t *testing.T) *lab {
	l := newLab(t)
	l.succeed(os.CopyFS(l.options.DataDir, os.DirFS("../cmd/asiai-proxy/testdata/released/cae1c2e")))
	return l
}

func TestALostReportIsRebuiltFromItsRuns(t *testing.T) {
	l := labWithReleasedFiles(t)
	db := l.db()
	before, err := List(db, store.Filter{})
	l.succeed(errors.Join(err, db.Close()))
	content, err := os.ReadFile(db.Path)
	garbled := bytes.ReplaceAll(content, []byte(`"runs_per_prompt":`), []byte(`"runs_per_prompt"?`))
	l.succeed(errors.Join(err, os.WriteFile(db.Path, garbled, 0o600)))
	after, err := List(db, store.Filter{Since: before[len(before)-1].Time.Add(-time.Second)})
	if l.succeed(err); len(after) != len(before) {
		t.Fatalf("%d of %d benchmarks are left", len(after), len(before))
	}
	for i, r := range after {
		warned(t, r.Warnings, "rebuilt")
		equal(t, "what it was", fmt.Sprint(r.ID, r.Workload, r.State), fmt.Sprint(before[i].ID, before[i].Workload, Rebuilt))
		for j, result := range r.Results {
			near(t, "tok/s", result.MedianTokPerSec, *before[i].Results[j].MedianTokPerSec, 0)
		}
	}
}

// A result that a released build stored must stay a baseline, under the series that this build would look in.
func TestReleasedBaselinesAreStillFound(t *testing.T) {
	l := labWithReleasedFiles(t)
	db := l.db()
	for id := int64(1); id <= complete; id++ {
		r, err := Load(db, id)
		l.succeed(err)
		for _, result := range r.Results {
			var found *baseline
			for stored, err := range store.Baselines[baseline](db, r.series(result), id) {
				if l.succeed(err); stored.ID == id {
					found = stored
				}
			}
			if diff := cmp.Diff(r.baselineOf(result), found); found == nil || diff != "" {
				t.Errorf("benchmark %d, %s: %v\n%s", id, result.Subject, found, diff)
			}
		}
	}
}
