package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/store"
	"asiai-proxy/internal/summary"
)

// withEachRelease runs a test as a user whose home holds what a released build stored.
func withEachRelease(t *testing.T, test func(*user)) {
	folders, _ := filepath.Glob("testdata/released/*/asiai.db")
	if len(folders) == 0 {
		t.Fatal("no released files")
	}
	for _, database := range folders {
		t.Run(filepath.Base(filepath.Dir(database)), func(t *testing.T) {
			u := newUser(t)
			u.succeed(os.CopyFS(u.home, os.DirFS(filepath.Dir(database))))
			test(u)
		})
	}
}

// decodeAll reads JSON values that follow each other.
func decodeAll[T any](u *user, text string) (values []T) {
	u.Helper()
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var value T
		u.succeed(decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

func (u *user) printed(args string) string {
	u.Helper()
	output, err := u.command(strings.Fields(args + " --json")...).Output()
	u.succeed(err)
	return string(output)
}

func (u *user) asJSON(value any) any {
	u.Helper()
	encoded, err := json.Marshal(value)
	u.succeed(err)
	return decodeAll[any](u, string(encoded))[0]
}

// wantWhole requires all of the JSON value before in now, which may have gained fields.
func (u *user) wantWhole(where string, before, now any) {
	u.Helper()
	switch before := before.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range before {
			u.wantWhole(where+"."+name, value, fields[name])
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(before) {
			u.Errorf("%s has %d items, and had %d", where, len(items), len(before))
			return
		}
		for i := range before {
			u.wantWhole(fmt.Sprintf("%s[%d]", where, i), before[i], items[i])
		}
	case float64:
		// The last digits of a sum depend on its order.
		if number, isNumber := now.(float64); !isNumber || math.Abs(number-before) > 1e-9*math.Abs(before) {
			u.Errorf("%s is %v, and was %v", where, now, before)
		}
	default:
		if now != before {
			u.Errorf("%s is %v, and was %v", where, now, before)
		}
	}
}

func TestReleasedRequestsAndBenchmarksAreShownWhole(t *testing.T) {
	type output struct {
		Args    string
		Printed []any
	}
	withEachRelease(t, func(u *user) {
		for _, before := range decodeAll[output](u, u.file("printed.jsonl")) {
			u.wantWhole(before.Args, before.Printed, decodeAll[any](u, u.printed(before.Args)))
			u.run(before.Args, 0, "TTFT")
		}
		u.run("history", 0, "standard", "depth", "cache", "at once", "req/s", "replay", "interrupted")
		u.run("compare 1 7", 0, "ollama")
	})
}

func TestReleasedRollupsAreShownWholeAndAddedTo(t *testing.T) {
	withEachRelease(t, func(u *user) {
		for _, name := range []string{"asiai", "demo"} {
			db := &store.Store{Path: filepath.Join(u.home, name+".db"), Log: logging.New(u.Output())}
			defer db.Close()
			before := decodeAll[map[string]any](u, u.file(name+".summary.json"))[0]
			until := decodeAll[summary.Summary](u, u.file(name+".summary.json"))[0].Until
			delete(before, "since") // which depends on the step
			eachStep := func(check func(where string, s summary.Summary)) {
				for _, step := range []time.Duration{store.FineStep, store.MediumStep, store.CoarseStep} {
					used, err := db.Usage(store.UsageQuery{Now: until, Groups: summary.Groups, Step: step})
					u.succeed(err)
					check(fmt.Sprint(name, " by ", step), summary.New(used, until, nil))
				}
			}
			var requests int64
			eachStep(func(where string, s summary.Summary) {
				u.wantWhole(where, before, u.asJSON(s))
				requests = s.Total.Requests
			})

			found, err := db.Search(store.Search{Newest: 1})
			u.succeed(err)
			found.Requests[0].ID = "1" // one more in the same rollups
			u.succeed(db.AddRequests(found.Requests))
			eachStep(func(where string, s summary.Summary) {
				u.wantWhole(where+", requests", float64(requests+1), float64(s.Total.Requests))
			})
		}
	})
}

func TestAReleasedReportIsReadAndWrittenWhole(t *testing.T) {
	withEachRelease(t, func(u *user) {
		before := decodeAll[any](u, u.file("report.json"))[0]
		u.wantWhole("read", before, u.asJSON(decodeAll[result.Report](u, u.file("report.json"))[0]))
		u.run("history 1 --export again.json", 0)
		u.wantWhole("written", before, decodeAll[any](u, u.file("again.json"))[0])
	})
}

func TestAReleasedRecordingIsReplayedWhole(t *testing.T) {
	withEachRelease(t, func(u *user) {
		// A digest covers a request's path and its whole body.
		digests := func(args string) map[string]any {
			r, byLine := decodeAll[result.Report](u, u.printed(args))[0], map[string]any{}
			for _, result := range append(r.Results, r.Failed...) {
				for _, run := range append(result.Runs, result.Dropped...) {
					byLine[run.Prompt] = fmt.Sprint(run.PromptDigest, " for ", run.MaxTokens)
				}
			}
			return byLine
		}
		before := digests("history 6")
		u.wantWhole("lines", float64(strings.Count(u.file("recording.jsonl"), "\n")), float64(len(before)))
		u.wantWhole("requests", before, digests("replay recording.jsonl -m sim --max-tokens 16 --force"))
	})
}
