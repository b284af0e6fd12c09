package bench

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/bench/history"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/internal/store"
	"asiai-proxy/probes/sensor"
)

func TestRunsAreStoredAsTheyEndAndAnInterruptKeepsThem(t *testing.T) {
	l := newLab(t)
	ctx, interrupt := context.WithCancel(t.Context())
	f, later := fakeengine.Ollama("o", 50), fakeengine.Ollama("later", 50)
	f.Before = func(_ http.ResponseWriter, r *http.Request, request int) bool {
		if request < 3 {
			return false
		}
		// What a killed process would leave.
		want.Eventually(t, "two stored runs", func() bool {
			listed, _ := history.List(l.db(), store.Filter{})
			return len(listed) > 0 && len(listed[0].Results) > 0 && listed[0].Results[0].RunCount == 2 && listed[0].IsRunning
		})
		interrupt()
		<-r.Context().Done()
		return true
	}
	r, err := l.try(ctx, l.plan(), f, later)
	want.NoError(t, err)
	want.Equal(t, "outcome", fmt.Sprint(r.State, len(r.Results), len(r.Results[0].Runs), len(r.Results[0].Dropped), len(f.Unloads()), len(later.Seen())), "interrupted1 2 0 1 0")
	want.Near(t, "median", r.Results[0].MedianTokPerSec, 50, 1e-6)
	benchtest.Warned(t, r.Warnings, warning.Interrupted)
}

func TestABrokenDatabaseCostsOnlyTheHistory(t *testing.T) {
	l := newLab(t)
	want.NoError(t, os.Mkdir(l.db().Path, 0o700))
	r := l.run(l.plan("code"), fakeengine.Ollama("o", 50))
	benchtest.Warned(t, r.Warnings, warning.NotStored, "--export")
	want.Equal(t, "runs", len(r.Results[0].Runs), 3)
}

func TestABenchmarkOutlastsItsDatabase(t *testing.T) {
	for name, disturb := range map[string]func(path string, request int){
		"deleted": func(path string, request int) {
			if request == 3 {
				os.Remove(path)
			}
		},
		"unwritable at first": func(path string, request int) {
			if request == 0 {
				_ = os.Mkdir(path, 0o700)
			} else if request == 3 {
				os.Remove(path)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			f, db := fakeengine.Ollama("o", 50), l.db()
			f.Before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
				if request == 3 {
					want.Eventually(t, "a first try at storing", func() bool {
						listed, _ := history.List(db, store.Filter{})
						return len(listed) > 0 || strings.Contains(l.said.String(), "Storing the benchmark fails")
					})
				}
				disturb(db.Path, request)
				return false
			}
			r := l.run(l.plan("code"), f)
			stored, err := history.Load(db, r.ID)
			want.NoError(t, err)
			want.Equal(t, "stored", fmt.Sprint(stored.State, len(stored.Results[0].Runs), r.Warnings), "complete3 []")
		})
	}
}

func TestSimulatedResultsStayOutOfRealHistory(t *testing.T) {
	l := newLab(t)
	reference, err := simengine.Start()
	want.NoError(t, err)
	defer reference.Close()
	r := l.run(l.plan("code"), &fakeengine.Engine{Name: "sim", URL: reference.URL})
	want.Equal(t, "simulated", r.Simulated, true)
	want.Equal(t, "a real database", l.db().Exists(), false)
}

func ofSpeed(r *result.Report) []result.Regression {
	return slices.DeleteFunc(r.Regressions, func(x result.Regression) bool { return x.Metric != "tok_per_sec" })
}

func TestRegressionsAcrossBenchmarks(t *testing.T) {
	l := newLab(t)
	p := l.plan("code")
	p.NeedBaseline, p.Label = true, "before"
	l.machine.SetEngineFlags("-fa on", "-t 4")
	benchtest.Warned(t, l.run(p, fakeengine.Ollama("o", 100)).Warnings, warning.NoBaseline)

	upgraded := fakeengine.Ollama("o", 80) // on another port
	upgraded.Version = "0.25.0"
	l.machine.SetPowerMode(sensor.LowPower)
	l.machine.SetEngineFlags("-t 4")
	r := l.run(p, upgraded)
	want.Says(t, want.JSON(t, ofSpeed(r)), `-20.0% against benchmark 1 \"before\"`, "flags from -fa on to the defaults", "engine version from 0.24.0 to 0.25.0", "power mode from automatic to low")
	p.BaselineFrom = r.ID
	want.Equal(t, "regressions once accepted", len(ofSpeed(l.run(p, upgraded))), 0)

	for name, count := range map[string]int{"O": 3, "other": 0} {
		listed, err := history.List(l.db(), store.Filter{Engine: name})
		want.NoError(t, err)
		want.Equal(t, "listed for "+name, len(listed), count)
	}
}

func TestAKilledBenchmarkKeepsItsWarnings(t *testing.T) {
	l, f := newLab(t), fakeengine.Ollama("o", 0)
	left := &store.Store{Path: filepath.Join(t.TempDir(), "asiai.db"), Log: l.options.Log}
	defer left.Close()
	f.Before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		if request == 2 { // nothing is being stored, and a copy of the database is what a kill would leave
			r, err := history.Load(l.db(), 1)
			want.NoError(t, err)
			want.Says(t, benchtest.Text(r), "running")
			files, _ := filepath.Glob(l.db().Path + "*")
			for _, file := range files {
				want.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(left.Path), filepath.Base(file)), lo.Must(os.ReadFile(file)), 0o600))
			}
		}
		return false
	}
	p := l.plan("code")
	p.Force = true
	l.machine.SetPressure(sensor.PressureCritical)
	f.Speed = func(int) float64 {
		l.machine.SetPressure(sensor.PressureNormal)
		return 600
	}
	l.run(p, f)
	r, err := history.Load(left, 1)
	want.NoError(t, err)
	want.Says(t, benchtest.Text(r), "killed", "Forced, although", "over 500 tok/s")
}
