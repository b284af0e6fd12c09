package web

import (
	"html"
	"strings"
	"testing"
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
)

// addBenchmark stores a benchmark of two engines, as one that was killed after its last run leaves it.
func addBenchmark(t testing.TB, db *store.Store, ollamaSpeed float64) {
	t.Helper()
	var runs []map[string]any
	for i, speed := range []float64{ollamaSpeed, 80} {
		for n := range 6 {
			run := result.Run{Record: *slowTurn(evening().Add(time.Duration(n) * time.Minute)), Prompt: "code", Run: n + 1}
			run.TokPerSec = new(speed + float64(n%3-1)/10)
			runs = append(runs, map[string]any{"of": result.Contender{Engine: []string{"ollama", "mlx"}[i], Model: "qwen3:8b"}, "run": run})
		}
	}
	report := result.Report{Time: evening(), Workload: workload.Standard, State: result.Unfinished, MetricsVersion: record.MetricsVersion, RunsPerPrompt: 6}
	if _, err := db.SaveBenchmark(store.BenchmarkKey{Time: evening()}, report, runs); err != nil {
		t.Fatal(err)
	}
}

func TestBenchmarksAreListedShownAndCompared(t *testing.T) {
	f := start(t, evening, "")
	addBenchmark(t, f.Store, 50)
	hides(t, f.get("benchmarks"), "Compare", "higher is better")
	addBenchmark(t, f.Store, 40)

	list := f.get("benchmarks")
	shows(t, list, "Compare the two ticked", "Generation speed", "ollama qwen3:8b 40.0", "ollama qwen3:8b 50.0")
	one := f.get(linkTo(t, list, "Benchmark 1"))
	shows(t, one, "ollama 50.0 tok/s", "mlx 80.0 tok/s")
	comparison := f.get("compare?id=2&id=1")
	shows(t, comparison, "Benchmark 2 against 1", "-20.0%", "worse")

	for title, page := range map[string]string{"Benchmark 1": one, "Benchmark 2 against 1": comparison} {
		file := f.get(linkTo(t, page, "Save as one file"))
		shows(t, file, title)
		if strings.Contains(file, "/_asiai/") {
			t.Errorf("the file of %s refers to the proxy", title)
		}
	}
}

func TestAReportHoldsTheWholeDocumentAsText(t *testing.T) {
	const markup = "<img src=x>"
	var out strings.Builder
	err := WriteReport(&out, report.Document{
		Title: "title" + markup, Facts: []string{"fact" + markup}, Verdicts: []string{"verdict" + markup}, Notes: []string{"note" + markup},
		Regressions: []string{"regression" + markup}, Warnings: []report.Notice{{Code: "drift", Message: "warning" + markup}},
		Tables: []report.Table{
			{Columns: []report.Column{{Title: "column" + markup}, {Title: "n", Numeric: true}}, Rows: [][]string{{"cell" + markup, report.Absent}}},
			{Title: "second" + markup, Columns: []report.Column{{Title: "c"}}, Rows: [][]string{{"x"}}},
		},
		Charts: []report.Chart{
			{Title: "Wait", Better: "lower", Unit: "ms", Bars: []report.Bar{{Label: "bar" + markup, Value: 1500, Low: 1000, High: 2000}, {Label: "none"}}},
			{Title: "Depth", Unit: "tok/s", XTitle: "Context", Series: []report.Series{
				{Name: "series" + markup, Points: []report.XY{{X: 1024, Y: 50, Label: "1k", Tick: "1k"}, {X: 8192, Y: 40, Label: "8k", Tick: "8k"}}},
				{Name: "short", Points: []report.XY{{X: 8192, Y: 30, Label: "8k", Tick: "8k"}}},
			}},
			{Title: "Empty", Unit: "J"},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	page := out.String()
	for _, part := range []string{"title", "fact", "verdict", "note", "regression", "warning", "column", "cell", "second", "bar", "series"} {
		shows(t, page, part+markup)
	}
	shows(t, page, "1.50 s", "1k 8k", "Nothing was measured")
	for _, want := range []string{`<rect width="75%"`, `x1="50%" x2="100%"`, `["c3","short","30.0 tok/s"]`, `content="default-src 'none'`} {
		if !strings.Contains(html.UnescapeString(page), want) {
			t.Errorf("the report lacks %s", want)
		}
	}
	if strings.Contains(page, "<img") || strings.Contains(page, "NaN") || strings.Contains(page, "<body data-live") {
		t.Error("the report has markup from a name, a position that is no number, or a proxy to poll")
	}
}
