package bench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/store"
)

// A result that a released build stored must stay a baseline, under the series that this build would look in.
func TestReleasedBaselinesAreStillFound(t *testing.T) {
	l := newLab(t)
	l.succeed(os.CopyFS(l.options.DataDir, os.DirFS(filepath.FromSlash("../cmd/asiai-proxy/testdata/released/cae1c2e"))))
	db := l.db()
	const complete = 6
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
