package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/wording"
	"asiai-proxy/internal/dev/launch"
	"asiai-proxy/internal/simengine"
)

func (u *user) file(name string) string {
	u.Helper()
	content, err := os.ReadFile(filepath.Join(u.home, name))
	u.succeed(err)
	return string(content)
}

func TestBenchDemoExportsAndHistory(t *testing.T) {
	u := newUser(t)
	printed, err := u.command(strings.Fields("bench --demo --quick --max-tokens 16 --json --export r.JSON --export r.csv --export r.md --export r.html")...).Output()
	u.succeed(err)
	var fields map[string]json.RawMessage
	u.succeed(json.Unmarshal(printed, &fields))
	for name, wanted := range map[string]bool{"metrics_version": true, "host": true, "results": true, "warnings": true, "regressions": true, "winner": false} {
		if value, present := fields[name]; present != wanted || string(value) == "null" {
			t.Errorf("%s is %q", name, value)
		}
	}
	for name, want := range map[string]string{"r.JSON": string(printed), "r.csv": ",sim-slow,", "r.md": "| sim-slow |", "r.html": "<svg"} {
		if !strings.Contains(u.file(name), want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
	u.run("history", 0, "No stored benchmark")
	u.run("history --demo", 0, "sim-fast", "simulated")
	u.run("history --demo 1 --json", 0, string(printed))
	u.run("compare 1 1 --demo", 0, "+0.0%", "too few runs to tell")
	u.run("compare 1 2 --demo", exitUsage, "has no benchmark 2")
}

func TestBenchMistakes(t *testing.T) {
	u := newUser(t)
	u.succeed(os.WriteFile(filepath.Join(u.home, "old.md"), []byte("kept"), 0o600))
	u.succeed(os.WriteFile(filepath.Join(u.home, "bad.jsonl"), []byte(`{"prompt":"a"}`+"\nnonsense\n"), 0o600))
	u.succeed(os.WriteFile(filepath.Join(u.home, "good.jsonl"), []byte(`{"prompt":"a"}`), 0o600))
	for args, said := range map[string]string{
		"bench -r 0":                                    "--runs is 0",
		"bench -p poem":                                 "neither a file nor one of code",
		"bench --context-size 9000k":                    "from 1k to 128k",
		"bench --concurrency 0":                         "from 1 to 512",
		"bench --rate NaN":                              "requests a second",
		"bench --cache --concurrency 2":                 "do not go with",
		"bench --slo ttft=2s":                           "need --concurrency or --rate",
		"bench --cooldown=-1":                           "such as 5s",
		"bench --export r.pdf":                          ".csv, .html, .json, .md",
		"bench --export nowhere/r.md":                   "no such file",
		"bench -m nope --export old.md --export new.md": "there are: sim@simulated",
		"bench -e nope":                                 `no engine is named "nope"`,
		"validate --export v.csv":                       ".html, .json, .md",
		"replay bad.jsonl":                              "line 2",
		"replay missing.jsonl":                          "no such file",
		"replay good.jsonl --pace":                      `needs a "time"`,
		"serve --record nowhere/r.jsonl":                "--record",
		"bench tiny":                                    "name a model with -m",
		"bench --engine nope":                           `no engine is named "nope"`,
		"compare 1":                                     "the ids of two benchmarks",
		"replay":                                        "replay takes one file",
		"history one":                                   "no benchmark's id",
		"history --export r.md":                         "give its ID",
	} {
		u.run(args, exitUsage, said)
	}
	if _, err := os.Stat(filepath.Join(u.home, "new.md")); err == nil || u.file("old.md") != "kept" {
		t.Error("a benchmark that never ran touched its export files")
	}
	u.succeed(u.engine.Close())
	u.run("bench", exitFailed, "No engine found")
}

func TestBenchExitsWith4OnARegression(t *testing.T) {
	u := newUser(t)
	slowed, err := simengine.Start(simengine.Model{Name: "sim", Interval: 40 * time.Millisecond})
	u.succeed(err)
	defer slowed.Close()
	const args = "bench --force -p code,reasoning --max-tokens 12 --fail-on-regression"
	u.run(args, 0, "was not checked for a regression")
	u.run(args+" --upstream "+slowed.URL, exitRegression, "regression: simulated sim: tok/s is -")
}

func TestBenchReportsWhatThereIsOnSIGINT(t *testing.T) {
	// Each has a history of its own: against the other's, a busy machine would show a regression.
	for flag, code := range map[string]int{"--fail-on-regression=false": 0, "--fail-on-regression": exitFailed} {
		t.Run(flag, func(t *testing.T) { newUser(t).interruptBench(flag, code) })
	}
}

func (u *user) interruptBench(flag string, code int) {
	var printed, progress launch.Output
	command := u.command("bench", "--force", "--json", "--runs", "100", "--max-tokens", "50", flag)
	command.Stdout, command.Stderr = &printed, &progress
	u.succeed(command.Start())
	_, err := progress.Await(`Cooling down, about (\S+) left`)
	u.succeed(command.Process.Signal(os.Interrupt))
	u.succeed(err)
	if err := command.Wait(); command.ProcessState.ExitCode() != code {
		u.Errorf("with %s: %v, want exit code %d", flag, err, code)
	}
	var r result.Report
	u.succeed(json.Unmarshal([]byte(printed.String()), &r))
	if r.State != result.Interrupted || len(r.Results) != 1 || len(r.Results[0].Runs) == 0 || len(r.Results[0].Dropped) > 0 {
		u.Errorf("reported: %s", &printed)
	}
}

func TestHistorysEngineSettingIsNotBenchs(t *testing.T) {
	u := newUser(t)
	u.succeed(os.WriteFile(filepath.Join(u.home, "c.toml"), []byte(`engine = "nope"`), 0o600))
	u.run("bench --config c.toml -m absent", exitUsage, `no engine has the model "absent"`)
}

func TestAWarningThatWasShownIsNotPrintedAgain(t *testing.T) {
	var out strings.Builder
	a, r := newApp(&out, &out), &result.Report{Warnings: warning.List{{Message: "early"}, {Message: "late"}}}
	if err := a.present(outcome{r, wording.Benchmark(r)}, exports{}, "early"); err != nil || strings.Contains(out.String(), "early") || !strings.Contains(out.String(), "late") || r.Warnings[0].Message != "early" {
		t.Errorf("%v, keeping %v and printing:\n%s", err, r.Warnings, &out)
	}
}

func TestRecordThenReplay(t *testing.T) {
	u := newUser(t)
	p := u.start(u.command("serve", "--record", "traffic.jsonl"))
	u.chat(p, 5, http.Header{"Authorization": {"Bearer sk-12345"}})
	u.chat(p, 9, nil)
	u.succeed(p.Stop(os.Interrupt))
	if recorded := u.file("traffic.jsonl"); strings.Count(recorded, "SECRET") != 2 || strings.Contains(recorded, "sk-12345") {
		t.Errorf("recorded: %s", recorded)
	}
	u.run("replay traffic.jsonl --demo --json", 0, `"prompt": "line 2"`, `"completion_tokens": 9`, `"model": "sim-slow"`)
}
