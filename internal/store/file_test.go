package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAStoreFollowsItsName(t *testing.T) {
	backup := func(t *testing.T) string {
		s := newStore(t)
		succeed(t, errors.Join(s.AddRequests(requestsOf("backup")), s.Close()))
		return s.Path
	}
	for name, test := range map[string]struct {
		change      func(t *testing.T, path string) error
		named, away string // the models under the name afterwards, and in the file that was moved away
	}{
		"deleted":              {func(_ *testing.T, path string) error { return os.Remove(path) }, "b c", ""},
		"its folder deleted":   {func(_ *testing.T, path string) error { return os.RemoveAll(filepath.Dir(path)) }, "b c", ""},
		"renamed":              {func(_ *testing.T, path string) error { return os.Rename(path, path+".old") }, "b c", "a"},
		"replaced by a backup": {func(t *testing.T, path string) error { return os.Rename(backup(t), path) }, "backup b c", ""},
	} {
		t.Run(name, func(t *testing.T) {
			first := newStore(t)
			second := another(t, first)
			succeed(t, first.AddRequests(requestsOf("a")))
			for _, s := range []*Store{first, second} {
				execute(t, s, "SELECT count FROM request_count")
			}
			succeed(t, test.change(t, first.Path))
			succeed(t, first.AddRequests(requestsOf("b")))
			succeed(t, second.AddRequests(requestsOf("c")))
			wantModels(t, another(t, first), Filter{}, test.named)
			if test.away != "" {
				wantModels(t, another(t, &Store{Path: first.Path + ".old"}), Filter{}, test.away)
			}
			wantAside(t, first, 0)
		})
	}
}

func TestADeletedLogCostsNothing(t *testing.T) {
	s := newStore(t)
	succeed(t, s.AddRequests(requestsOf("a")))
	succeed(t, remove(sideFiles(s.Path)...))
	succeed(t, s.AddRequests(requestsOf("b")))
	wantModels(t, another(t, s), Filter{}, "a b")
}

func TestANewFileOwesNothingToTheLogOfADeletedOne(t *testing.T) {
	running, said := logged(t, newStore(t))
	succeed(t, running.AddRequests(requestsOf("a")))
	execute(t, running, "SELECT 1")
	succeed(t, os.Remove(running.Path))
	succeed(t, another(t, running).AddRequests(requestsOf("b")))
	succeed(t, running.AddRequests(requestsOf("c")))
	wantModels(t, running, Filter{}, "b c")

	succeed(t, os.Remove(running.Path))
	succeed(t, running.AddRequests(requestsOf("d")))
	wantOnce(t, said, "moved or deleted")
}

func TestAtRestTheFileIsWholeByItself(t *testing.T) {
	s := newStore(t)
	succeed(t, s.AddRequests(requestsOf("a")))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(idleTime / 10) {
		if _, err := os.Stat(s.Path + "-wal"); err != nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the log is still there")
		}
	}
	content, err := os.ReadFile(s.Path)
	succeed(t, errors.Join(err, os.WriteFile(s.Path+".copy", content, 0o600)))
	wantModels(t, another(t, &Store{Path: s.Path + ".copy"}), Filter{}, "a")
}

func TestABenchmarkIsNotWrittenOverAnotherWithItsID(t *testing.T) {
	s, theirs := newStore(t), BenchmarkKey{Time: time.Unix(1, 0)}
	id, err := s.SaveBenchmark(theirs, part{Name: "theirs"}, []part{})
	succeed(t, err)
	mine := BenchmarkKey{id, time.Unix(2, 0)}
	if err := s.UpdateBenchmark(mine, part{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("updating gave %v", err)
	}
	for range 2 {
		mine.ID, err = s.SaveBenchmark(mine, part{Name: "mine"}, []part{})
		succeed(t, err)
	}
	wantBenchmarks(t, s, "2 mine, 1 theirs")
}
