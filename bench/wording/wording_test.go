package wording_test

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/charmbracelet/x/ansi"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/wording"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

func twoEngines(first string) *result.Report {
	r := benchtest.Report(
		benchtest.Result(first, benchtest.Speeds{"code": {100, 102, 98}}),
		benchtest.Result("ollama", benchtest.Speeds{"code": {50, 51, 49}}))
	r.ID, r.Time = 7, time.Date(2027, 1, 2, 15, 4, 0, 0, time.Local)
	return r
}

func TestText(t *testing.T) {
	d := wording.Benchmark(twoEngines("llama.cpp"))
	want.Equal(t, "text", d.Text(report.Terminal{}), `Benchmark 7
2027-01-02 15:04, 3 runs each

Engine     tok/s    Mean ± SD    CV  Stability
llama.cpp    100   100 ± 2.00  2.0%  stable
ollama      50.0  50.0 ± 1.00  2.0%  stable

tok/s: llama.cpp wins, 2.00 times as fast as ollama (95% interval 2.00 to 2.00, 3 rounds).

What ran
Engine     Model
llama.cpp  model
ollama     model

tok/s (higher is better)
  llama.cpp  ████████████████████████████████████████ 100 tok/s
  ollama     ████████████████████ 50.0 tok/s

tok/s, TTFT and prefill are medians. TTFT is the client's, on prompts that no cache has seen.
`)
	for line := range strings.Lines(d.Text(report.Terminal{Width: 36, Color: true})) {
		if ansi.StringWidth(line) > 36 {
			t.Errorf("too wide: %q", line)
		}
	}
}

func TestNamesStayTextInExports(t *testing.T) {
	r := twoEngines("=a|<b>*")
	r.Warnings.Add(warning.Warning{Message: "`a`: see `asiai-proxy doctor`."})
	var markdown, table strings.Builder
	if err := report.WriteMarkdown(&markdown, wording.Benchmark(r)); err != nil {
		t.Fatal(err)
	}
	want.Says(t, markdown.String(), "\\`a\\`: see `asiai-proxy doctor`.", "| --- | --: |", `| =a\|\<b\>\* | 100 |`, "\n    =a|<b>*  ██")
	if err := wording.WriteCSV(&table, r); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(table.String())).ReadAll()
	if err != nil || len(rows) != 1+6 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	for column, cell := range map[string]string{"benchmark": "7", "engine": "'=a|<b>*", "run": "2", "tok_per_sec": "102", "power_watts": ""} {
		want.Equal(t, column, rows[2][slices.Index(rows[0], column)], cell)
	}
}

func TestComparingUnlikeBenchmarks(t *testing.T) {
	one := func(engine, prompt string) *result.Report {
		return benchtest.Report(benchtest.Result(engine, benchtest.Speeds{prompt: {100, 101}}))
	}
	want.Says(t, compared(compare(one("a", "p"), one("b", "p"))), "a model to b model")
	skewed := compare(one("a", "p"), benchtest.Report(benchtest.Result("a", benchtest.Speeds{"p": {20, 201, 202}}))).Changes[0]
	want.Near(t, "the change follows from the figures shown", &skewed.ChangePercent, 100*(skewed.B/skewed.A-1), 1e-9)
	other := compare(one("a", "p"), one("a", "q"))
	benchtest.Warned(t, other.Warnings, warning.PromptsDiffer)
	want.Equal(t, "verdict", other.Changes[0].Verdict, "unknown")
	wider := benchtest.Report(benchtest.Result("a", benchtest.Speeds{"p": {100, 101}, "q": {10, 11}}))
	want.Says(t, compared(compare(one("a", "p"), wider)), "tok/s on the prompt p")
	once := benchtest.Report(benchtest.Result("a", benchtest.Speeds{"p": {50}}))
	few := compare(once, once)
	want.Equal(t, "noise of too few runs", few.Changes[0].NoisePercent, nil)
	want.Says(t, compared(few), "too few runs to tell")
	benchtest.Warned(t, compare(twoEngines("a"), twoEngines("b")).Warnings, warning.Unmatched, "b model")
	newer := one("a", "p")
	newer.MetricsVersion++
	want.Equal(t, "changes across metrics versions", len(compare(one("a", "p"), newer).Changes), 0)
}

func compare(a, b *result.Report) *result.Comparison { return workload.Of(a).Compare(a, b) }

func compared(c *result.Comparison) string { return wording.Comparison(c).Text(report.Terminal{}) }

func TestAComparisonNamesWhatChanged(t *testing.T) {
	of := func(speed float64, version string) *result.Report {
		x := benchtest.Result("o", benchtest.Speeds{"p": {speed, speed, speed}})
		x.Runs[0].EngineVersion, x.Runs[0].ThermalSpeedLimit = version, new(80)
		return benchtest.Report(x)
	}
	c := compare(of(100, "0.24.0"), of(80, "0.25.0"))
	want.Says(t, compared(c), "100 tok/s", "80.0 tok/s", "-20.0%", "worse", "engine version from 0.24.0 to 0.25.0")
	want.Says(t, want.JSON(t, c), `"setup_changes":["engine version from 0.24.0 to 0.25.0"]`)
	benchtest.Warned(t, c.Warnings, warning.Throttled, "in one of the two")
	benchtest.Warned(t, compare(of(1, ""), &result.Report{Workload: "depth"}).Warnings, warning.WorkloadsDiffer, "a standard benchmark and the other a depth one")
}

func TestAnEstimatedSpeedIsMarked(t *testing.T) {
	x := benchtest.Result("e", benchtest.Speeds{"p": {50}})
	x.Runs[0].TokensSource = record.FromEstimate
	want.Says(t, benchtest.Text(benchtest.Report(x)), "~50.0")
}

func TestAComparisonLeadsWithWhatMatters(t *testing.T) {
	// of makes a benchmark at an arrival rate, which fixes the total speed.
	of := func(id int64, change func(*result.Result, *result.Run)) *result.Report {
		x := benchtest.Result("e", benchtest.Speeds{"p": {100, 100, 100}, "q": {100, 100, 100}})
		x.Rate, x.Settings.Flags = 2, []string{"-fa on", "-t 2"}
		for _, run := range x.Runs {
			run.TTFTClientMs, run.DurationMs, run.CompletionTokens = new(50.0), 10_000, new(900)
			change(x, run)
		}
		return benchtest.Finish(&result.Report{ID: id, Workload: result.Rate, Label: fmt.Sprint("try ", id), Results: []*result.Result{x}})
	}
	before := of(1, func(*result.Result, *result.Run) {})
	for says, change := range map[string]func(*result.Result, *result.Run){
		"benchmark 2 is the same in every figure, within ±5%.":               func(*result.Result, *result.Run) {},
		"benchmark 2 is worse in Mean TTFT (+200.0% for e model (2 req/s)).": func(_ *result.Result, run *result.Run) { run.TTFTClientMs = new(150.0) },
		"flags from -t 2 to -t 4":                                            func(x *result.Result, _ *result.Run) { x.Settings.Flags = []string{"-fa on", "-t 4"} },
		"~+25.0%": func(_ *result.Result, run *result.Run) {
			run.TokensSource, run.TokPerSec = record.FromEstimate, new(125.0)
		},
		"benchmark 2 fails more often for e model (2 req/s)": func(_ *result.Result, run *result.Run) {
			run.TokPerSec, run.Dropped = new(125.0), lo.Ternary(run.Prompt == "q", "run_failed", "")
		},
		"4 of 4 figures cannot be told": func(_ *result.Result, run *result.Run) {
			run.TokPerSec, run.Disturbed = new(125.0), result.OtherPrograms
		},
	} {
		c := compare(before, of(2, change))
		want.Says(t, compared(c), `Benchmark 2 "try 2" against 1 "try 1"`, says)
		want.Equal(t, says+": is better", strings.Contains(c.Summary, "better"), false)
		benchtest.WellFormed(t, c.Warnings)
	}
}
