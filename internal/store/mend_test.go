package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/record"
)

// A part stands for a report, a run or a baseline.
type part struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

func wantBenchmarks(t *testing.T, s *Store, want string) {
	t.Helper()
	var got []string
	for b, err := range Benchmarks[part](s, time.Time{}) {
		succeed(t, err)
		got = append(got, fmt.Sprint(b.ID, " ", b.Name))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("benchmarks: %q, want %q", got, want)
	}
}

func wantAside(t *testing.T, s *Store, want int) (paths []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(s.Path))
	succeed(t, err)
	for _, entry := range entries {
		if name := entry.Name(); strings.Contains(name, ".damaged-") && !strings.HasSuffix(name, "-wal") && !strings.HasSuffix(name, "-shm") {
			paths = append(paths, filepath.Join(filepath.Dir(s.Path), name))
		}
	}
	if len(paths) != want {
		t.Fatalf("set aside: %q, want %d", paths, want)
	}
	return paths
}

// filled returns a closed store with these requests, and benchmarks 1 and 2.
func filled(t *testing.T, requests []*record.Record) *Store {
	s := newStore(t)
	succeed(t, s.AddRequests(requests))
	for i, name := range []string{"first", "second"} {
		key := BenchmarkKey{Time: time.Now().Add(time.Duration(i) * time.Second)}
		var err error
		key.ID, err = s.SaveBenchmark(key, part{Name: name}, []part{{Name: "run"}})
		succeed(t, errors.Join(err, s.AddBaseline(key, "series", part{ID: key.ID})))
	}
	succeed(t, s.Close())
	return s
}

// spoil changes the bytes of a closed store.
func spoil(t *testing.T, s *Store, change func([]byte) []byte) []byte {
	succeed(t, s.Close())
	content, err := os.ReadFile(s.Path)
	succeed(t, err)
	content = change(content)
	succeed(t, os.WriteFile(s.Path, content, 0o600))
	return content
}

func spoilPage(content []byte, page int) {
	copy(content[page*pageSize:], bytes.Repeat([]byte{0xff}, 64))
}

func spoilRoot(t *testing.T, s *Store, table string) []byte {
	root, err := number[int](s, "SELECT rootpage FROM sqlite_schema WHERE name = ?", table)
	succeed(t, err)
	return spoil(t, s, func(content []byte) []byte {
		spoilPage(content, root-1)
		return content
	})
}

func wantCounted(t *testing.T, s *Store, want int64) {
	t.Helper()
	for _, step := range []time.Duration{FineStep, MediumStep, CoarseStep} {
		used, err := s.Usage(UsageQuery{Now: time.Now(), Step: step})
		succeed(t, err)
		if used.Total.Requests != want {
			t.Errorf("the rollups of %s count %d requests, want %d", step, used.Total.Requests, want)
		}
	}
}

func TestOneDamagedTableCostsNoOther(t *testing.T) {
	for table, want := range map[string]struct{ models, benchmarks string }{
		"requests":                    {"c", "3 third, 2 second, 1 first"},
		"request_count":               {"a b c", "3 third, 2 second, 1 first"},
		"rollups":                     {"a b c", "3 third, 2 second, 1 first"},
		"benchmark_runs":              {"a b c", "3 third, 2 second, 1 first"},
		"benchmark_runs_by_benchmark": {"a b c", "3 third, 2 second, 1 first"},
		"benchmarks":                  {"a b c", "3 third, 2 , 1 "},
	} {
		t.Run(table, func(t *testing.T) {
			s, said := logged(t, filled(t, requestsOf("a", "b")))
			damaged := spoilRoot(t, s, table)
			_, err := s.SaveBenchmark(BenchmarkKey{Time: time.Now()}, part{Name: "third"}, []part{{}})
			succeed(t, errors.Join(err, s.AddRequests(requestsOf("c"))))

			wantModels(t, s, Filter{}, want.models)
			wantBenchmarks(t, s, want.benchmarks)
			wantCounted(t, s, 3)
			for query, want := range map[string]int{
				"SELECT count FROM request_count": len(strings.Fields(want.models)), "SELECT count(*) FROM benchmark_baselines": 2,
			} {
				if got, err := number[int](s, query); got != want {
					t.Errorf("%s: %d, %v; want %d", query, got, err, want)
				}
			}
			wantOnce(t, said, "The database was damaged")
			kept, _ := os.ReadFile(wantAside(t, s, 1)[0])
			if at := bytes.Index(damaged, bytes.Repeat([]byte{0xff}, 64)); !bytes.Equal(kept[at:at+pageSize], damaged[at:at+pageSize]) {
				t.Error("the damaged page was not kept")
			}
		})
	}
}

func TestAFileThatIsNoDatabaseIsKeptAside(t *testing.T) {
	s, said := logged(t, filled(t, requestsOf("a")))
	damaged := spoil(t, s, func(content []byte) []byte { return bytes.Repeat([]byte("?"), len(content)) })
	if _, err := s.CheckWritable(); !IsDamaged(err) {
		t.Errorf("checking gave %v", err)
	}
	wantAside(t, s, 0)
	succeed(t, s.AddRequests(requestsOf("b")))
	wantModels(t, s, Filter{}, "b")
	wantOnce(t, said, "live requests, 0; benchmarks, 0")
	if kept, _ := os.ReadFile(wantAside(t, s, 1)[0]); !bytes.Equal(kept, damaged) {
		t.Error("it was changed")
	}
}

func TestOnlyTheRequestsOnBadPagesAreLost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var requests []*record.Record
	for i := range 400 {
		requests = append(requests, requestsOf("model-"+strconv.Itoa(i))...)
		requests[i].Error = strings.Repeat("x", 600)
	}
	sound := spoil(t, filled(t, requests), func(content []byte) []byte { return content })
	holds := func(content []byte, r *record.Record) bool { return bytes.Contains(content, []byte(`"id":"`+r.ID)) }
	for round := range 6 {
		content, lost := slices.Clone(sound), []byte(nil)
		for spoilt, tries := 0, 0; spoilt <= round; tries++ {
			if tries == 1000 {
				t.Fatal("no page of requests is found")
			}
			page := random.IntN(len(content) / pageSize)
			if round%2 == 1 && spoilt < 2 { // the first page and the last
				page = bytes.LastIndex(content, []byte(`"id":"`+requests[spoilt*(len(requests)-1)].ID)) / pageSize
			}
			if bytesOf := content[page*pageSize:][:pageSize]; bytesOf[0] == tableLeaf && bytes.Contains(bytesOf, []byte("xxxx")) {
				lost = append(lost, bytesOf...)
				spoilPage(content, page)
				spoilt++
			}
		}
		s := newStore(t)
		succeed(t, s.Check())
		spoil(t, s, func([]byte) []byte { return content })
		var failure error
		for _, failure = range s.Requests(Filter{}) {
			continue
		}
		if failure != nil && !errors.Is(failure, errMendedMidway) {
			t.Errorf("reading gave %v", failure)
		}
		var want []string
		for _, r := range requests {
			if !holds(lost, r) {
				want = append(want, r.Model)
			}
		}
		wantModels(t, s, Filter{}, strings.Join(want, " "))
		wantCounted(t, s, int64(len(requests)))
		wantAside(t, s, 1)
	}
}

func TestABadPageThatLeadsToOthersCostsNoRow(t *testing.T) {
	long := strings.Repeat("x", 3*pageSize/2) // so that each table has pages below its root, and rows that overflow them
	for name, damage := range map[string]func(*testing.T, *Store){
		"requests":            func(t *testing.T, s *Store) { spoilRoot(t, s, "requests") },
		"benchmarks":          func(t *testing.T, s *Store) { spoilRoot(t, s, "benchmarks") },
		"benchmark_runs":      func(t *testing.T, s *Store) { spoilRoot(t, s, "benchmark_runs") },
		"benchmark_baselines": func(t *testing.T, s *Store) { spoilRoot(t, s, "benchmark_baselines") },
		"the header":          func(t *testing.T, s *Store) { spoil(t, s, func(c []byte) []byte { spoilPage(c, 0); return c }) },
		"the schema": func(t *testing.T, s *Store) {
			spoil(t, s, func(c []byte) []byte {
				return bytes.Replace(c, []byte("CREATE TABLE benchmarks"), []byte("CREATE ????? benchmarks"), 1)
			})
		},
		"the list of tables": func(t *testing.T, s *Store) { spoil(t, s, func(c []byte) []byte { spoilPage(c[100:], 0); return c }) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			for i := range 6 {
				key, request := BenchmarkKey{Time: time.Now()}, requestsOf(strconv.Itoa(i))
				request[0].Error = long
				var err error
				key.ID, err = s.SaveBenchmark(key, part{Name: long}, []part{{ID: 1, Name: long}, {ID: 2, Name: long}})
				succeed(t, errors.Join(err, s.AddBaseline(key, "series", part{Name: long}), s.AddRequests(request)))
			}
			execute(t, s, "DELETE FROM benchmark_runs WHERE benchmark > 3") // their pages become free, and keep the rows
			dump := func(s *Store) (all []string) {
				for _, query := range []string{
					"SELECT json_array(id, time, report) FROM benchmarks", "SELECT json_array(id, benchmark, run) FROM benchmark_runs",
					"SELECT json_array(series, benchmark, baseline) FROM benchmark_baselines ORDER BY benchmark",
					"SELECT json_array(id, engine, model, client, outcome, record) FROM requests",
				} {
					for row, err := range decoded[json.RawMessage](s, query) {
						succeed(t, err)
						all = append(all, strings.ReplaceAll(string(*row), long, ""))
					}
				}
				return all
			}
			want := dump(s)
			execute(t, s, "PRAGMA wal_checkpoint(TRUNCATE)")
			content, err := os.ReadFile(s.Path)
			s = newStore(t)
			succeed(t, errors.Join(err, s.Check()))
			spoil(t, s, func([]byte) []byte { return content })
			damage(t, s)
			if diff := cmp.Diff(want, dump(s)); diff != "" {
				t.Error(diff)
			}
			wantAside(t, s, 1)
		})
	}
}

func TestGarbledRowsAndALostEndAreDamageToo(t *testing.T) {
	for name, test := range map[string]struct {
		spoil  func(*testing.T, *Store)
		models string
	}{
		"a record": {func(t *testing.T, s *Store) { execute(t, s, "UPDATE requests SET record = '{?' WHERE model = 'a'") }, "b"},
		"a rollup": {func(t *testing.T, s *Store) { execute(t, s, "UPDATE rollups SET totals = x'0102' WHERE model = 'a'") }, "a b"},
		"cut short": {func(t *testing.T, s *Store) {
			spoil(t, s, func(content []byte) []byte { return content[:len(content)-pageSize] })
		}, "a b"},
	} {
		t.Run(name, func(t *testing.T) {
			s := filled(t, requestsOf("a", "b"))
			test.spoil(t, s)
			wantModels(t, s, Filter{}, test.models)
			wantCounted(t, s, 2)
			wantBenchmarks(t, s, "2 second, 1 first")
			wantAside(t, s, 1)
		})
	}
}

func TestProcessesThatMeetOneDamageSetItAsideOnce(t *testing.T) {
	s := filled(t, requestsOf("a"))
	spoilRoot(t, s, "requests")
	var writers sync.WaitGroup
	for range 4 {
		own := another(t, s)
		succeed(t, own.Check())
		writers.Go(func() {
			for range 5 {
				addPatiently(t, own, requestsOf("b"))
			}
		})
	}
	writers.Wait()
	wantModels(t, s, Filter{}, strings.TrimSpace(strings.Repeat("b ", 20)))
	wantBenchmarks(t, s, "2 second, 1 first")
	wantAside(t, s, 1)
}

func FuzzFirstKey(f *testing.F) {
	head := []byte{tableLeaf, 0, 0, 0, 1, 0, 0, 0, 0, 10, 5} // up to the first cell's key
	page := slices.Concat(head, []byte{0x81, 0x02})
	if key, ok := firstKey(page); key != 130 || !ok {
		f.Errorf("the key is %d, %v", key, ok)
	}
	f.Add(page, uint32(1<<31))
	f.Fuzz(func(t *testing.T, page []byte, want uint32) {
		firstKey(page) // as a whole page, it must not panic
		key := []byte{byte(want & 0x7f)}
		for rest := want >> 7; rest > 0; rest >>= 7 {
			key = slices.Insert(key, 0, byte(rest)|0x80)
		}
		if got, ok := firstKey(slices.Concat(head, key, page)); got != int64(want) || ok != (want > 0) {
			t.Errorf("the key is %d, %v; want %d", got, ok, want)
		}
	})
}
