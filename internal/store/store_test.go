package store

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/quick"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"asiai-proxy/internal/dev/launch"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/record"
)

func newStore(t *testing.T) *Store {
	// The characters that a SQLite URI gives meaning to are ordinary in a folder's name.
	return another(t, &Store{Path: filepath.Join(t.TempDir(), "a ?#%20", "asiai.db")})
}

// another opens the same file, as a second process would.
func another(t *testing.T, s *Store) *Store {
	s = &Store{Path: s.Path, Log: logging.New(t.Output())}
	t.Cleanup(func() { s.Close() })
	return s
}

// logged is another, with what it says.
func logged(t *testing.T, s *Store) (*Store, *launch.Output) {
	s, said := another(t, s), new(launch.Output)
	s.Log = logging.New(said)
	return s, said
}

func wantOnce(t *testing.T, said *launch.Output, want string) {
	t.Helper()
	if strings.Count(said.String(), "\n") != 1 || !strings.Contains(said.String(), want) {
		t.Errorf("said %q, want one line with %q", said, want)
	}
}

func requestsOf(models ...string) (records []*record.Record) {
	for _, model := range models {
		now := time.Now()
		records = append(records, &record.Record{ID: record.NewID(now), Time: now, Model: model})
	}
	return records
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantModels(t *testing.T, s *Store, f Filter, want string) {
	t.Helper()
	var models []string
	for r, err := range s.Requests(f) {
		succeed(t, err)
		models = append(models, r.Model)
	}
	if got := strings.Join(models, " "); got != want {
		t.Errorf("stored: %q, want %q", got, want)
	}
}

// execute runs a statement on the connection that writes, and keeps that open until the test ends.
func execute(t *testing.T, s *Store, statement string) {
	t.Helper()
	f, err := s.acquire()
	succeed(t, err)
	t.Cleanup(func() { s.release(f) })
	_, err = f.writer.ExecContext(t.Context(), statement)
	succeed(t, err)
}

func TestARecordComesBackUnchanged(t *testing.T) {
	s, random := newStore(t), rand.New(rand.NewSource(1))
	for range 50 {
		want := requestsOf("'); DROP TABLE requests; --")[0]
		for _, group := range []any{&want.End, &want.Tokens, &want.Timing, &want.Rates, &want.Machine, &want.Findings} {
			value, _ := quick.Value(reflect.TypeOf(group).Elem(), random)
			reflect.ValueOf(group).Elem().Set(value)
		}
		succeed(t, s.AddRequests([]*record.Record{want}))
		got, err := s.Request(want.ID)
		succeed(t, err)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	}
	if _, err := s.Request("nonsense"); !errors.Is(err, ErrNotFound) {
		t.Error(err)
	}
}

func TestFiltersAndRetention(t *testing.T) {
	s := newStore(t)
	s.Keep = 4
	first := requestsOf("a", "b", "c")
	succeed(t, s.AddRequests(first))
	succeed(t, s.AddRequests(first)) // as after a commit whose success was not seen
	wantModels(t, s, Filter{}, "a b c")
	succeed(t, s.AddRequests(requestsOf("b", "d")))
	wantModels(t, s, Filter{}, "b c b d")
	wantModels(t, s, Filter{Newest: 2}, "b d")
	wantModels(t, s, Filter{Model: "b"}, "b b")
	wantModels(t, s, Filter{Since: time.Now().Add(time.Second)}, "")
	if count, _ := s.RequestCount(); count != 4 {
		t.Errorf("the count is %d", count)
	}
}

func TestFilesArePrivate(t *testing.T) {
	s := newStore(t)
	succeed(t, s.AddRequests(requestsOf("a")))
	execute(t, s, "SELECT 1")
	for _, path := range []string{filepath.Dir(s.Path), s.Path, s.Path + "-wal", s.Path + "-shm"} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	s := newStore(t)
	execute(t, s, "PRAGMA user_version = 999; PRAGMA wal_checkpoint")
	succeed(t, s.Close())
	before, _ := os.ReadFile(s.Path)
	if err := s.AddRequests(requestsOf("a")); !errors.Is(err, ErrNewer) {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(s.Path); !bytes.Equal(before, after) {
		t.Error("the file was changed")
	}
}

func TestEachOlderFormatIsMigratedWhole(t *testing.T) {
	files, err := migrations.ReadDir("migrations")
	succeed(t, err)
	for version := 1; version <= len(files); version++ {
		s := &Store{Path: filepath.Join(t.TempDir(), "asiai.db")}
		db, err := sql.Open("sqlite", s.Path)
		succeed(t, err)
		for _, file := range files[:version] {
			script, _ := migrations.ReadFile("migrations/" + file.Name())
			_, err = db.Exec(string(script))
			succeed(t, err)
		}
		_, err = db.Exec(fmt.Sprintf(`INSERT INTO requests VALUES (1, '', 'old', '', 'ok', '{"model":"old"}'); PRAGMA user_version = %d`, version))
		succeed(t, errors.Join(err, db.Close()))
		s = another(t, s)
		succeed(t, s.AddRequests(requestsOf("new")))
		wantModels(t, s, Filter{}, "old new")
	}
}

func TestDeletingRequestsIsAnnouncedOnce(t *testing.T) {
	s := newStore(t)
	succeed(t, s.AddRequests(requestsOf("a", "b", "c", "d")))
	lowered, said := logged(t, s)
	lowered.Keep = 1
	lowered.WarnOfExcess()
	wantModels(t, s, Filter{}, "a b c d")
	succeed(t, lowered.AddRequests(requestsOf("e")))
	wantOnce(t, said, "deletes the oldest 3 of the 4 live requests")

	reached, said := logged(t, s)
	reached.Keep = 2
	reached.WarnOfExcess()
	for _, model := range []string{"f", "g", "h"} {
		succeed(t, reached.AddRequests(requestsOf(model)))
	}
	wantOnce(t, said, "deletes the oldest 1 of the 3 live requests")
}

func TestWritingWorksAgainOnceTheFaultIsGone(t *testing.T) {
	for cause, begin := range map[string]func(*Store) (end func()){
		"locked": func(s *Store) func() {
			other := another(t, s)
			execute(t, other, "BEGIN IMMEDIATE")
			return func() { execute(t, other, "ROLLBACK") }
		},
		// These two hold for the one connection, which the store gives up after the failure.
		"full":     func(s *Store) func() { execute(t, s, "PRAGMA max_page_count = 1"); return func() {} },
		"readonly": func(s *Store) func() { execute(t, s, "PRAGMA query_only = 1"); return func() {} },
	} {
		t.Run(cause, func(t *testing.T) {
			s := newStore(t)
			succeed(t, s.AddRequests(requestsOf("a")))
			end, batch := begin(s), requestsOf("b", "c")
			batch[1].Error = strings.Repeat("x", 1<<20)
			if err := s.AddRequests(batch); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v", err)
			}
			wantModels(t, s, Filter{}, "a")
			end()
			succeed(t, s.AddRequests(batch))
			wantModels(t, s, Filter{}, "a b c")
		})
	}
}

// addPatiently tries again while another process has the lock, as the pipeline does.
func addPatiently(t *testing.T, s *Store, batch []*record.Record) {
	err := s.AddRequests(batch)
	for tries := 0; err != nil && strings.Contains(err.Error(), "locked") && tries < 20; tries++ {
		err = s.AddRequests(batch)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestSeveralProcessesShareANewFile(t *testing.T) {
	s := newStore(t)
	var writers sync.WaitGroup
	for range 4 {
		own := another(t, s)
		writers.Go(func() {
			for range 10 {
				addPatiently(t, own, requestsOf("a", "b"))
			}
		})
	}
	writers.Wait()
	if count, err := s.RequestCount(); count != 80 {
		t.Errorf("%d stored, %v", count, err)
	}
}
