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

func requestsOf(models ...string) (records []*record.Record) {
	for _, model := range models {
		now := time.Now()
		records = append(records, &record.Record{What: record.What{ID: record.NewID(now), Time: now, Model: model}})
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

func execute(t *testing.T, s *Store, statement string) *sql.DB {
	t.Helper()
	db, err := s.open()
	succeed(t, err)
	db.SetMaxOpenConns(1)
	_, err = db.Exec(statement)
	succeed(t, err)
	return db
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
	for _, path := range []string{filepath.Dir(s.Path), s.Path, s.Path + "-wal", s.Path + "-shm"} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	s := newStore(t)
	execute(t, s, "PRAGMA user_version = 999")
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

func TestADamagedDatabaseIsKeptAside(t *testing.T) {
	for name, from := range map[string]int{"its header": 0, "its tables": 4096} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			succeed(t, errors.Join(s.AddRequests(requestsOf("a")), s.Close()))
			damaged, _ := os.ReadFile(s.Path)
			copy(damaged[from:], bytes.Repeat([]byte("?"), len(damaged)))
			succeed(t, os.WriteFile(s.Path, damaged, 0o600))

			if _, err := s.RequestCount(); !IsDamaged(err) {
				t.Errorf("reading gave %v", err)
			}
			succeed(t, s.AddRequests(requestsOf("b")))
			wantModels(t, s, Filter{}, "b")
			entries, _ := os.ReadDir(filepath.Dir(s.Path))
			kept, _ := os.ReadFile(filepath.Join(filepath.Dir(s.Path), entries[len(entries)-1].Name()))
			if !bytes.Equal(kept, damaged) {
				t.Errorf("it is not among %v", entries)
			}
		})
	}
}

func TestWritingWorksAgainOnceTheFaultIsGone(t *testing.T) {
	for cause, begin := range map[string]func(*Store) (end func()){
		"locked": func(s *Store) func() {
			db := execute(t, another(t, s), "BEGIN IMMEDIATE")
			return func() { db.Close() }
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

func TestSeveralProcessesShareANewFile(t *testing.T) {
	s := newStore(t)
	var writers sync.WaitGroup
	for range 4 {
		own := another(t, s)
		writers.Go(func() {
			for range 10 {
				batch := requestsOf("a", "b")
				err := own.AddRequests(batch)
				for tries := 0; err != nil && strings.Contains(err.Error(), "locked") && tries < 20; tries++ {
					err = own.AddRequests(batch) // as the pipeline does
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if count, err := s.RequestCount(); count != 80 {
		t.Errorf("%d stored, %v", count, err)
	}
}
