package bench

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"asiai-proxy/internal/report"
)

func TestPromptFiles(t *testing.T) {
	const two = "[{my_1 One 256} {my_2 Two 256}]"
	for _, test := range [][3]string{
		{"my.txt", "One\nTwo", two},
		{"my.TXT", "\ufeff One \r\n\r\nTwo\r\n", two},
		{"my.txt", utf16("One\r\nTwo"), two},
		{"my.json", ` ["One", {"prompt": "Two"}]`, two},
		{"my.JSONL", "\"One\"\r\n\r\n{\"Prompt\":\"Two\"}\r\n", two},
		{"my.json", `{"name": "x\u001b", "prompt": "a\nb", "max_tokens": 9}`, "[{x\ufffd a\nb 9}]"},
		{"my.txt", "One\nTwo", "Read 2 prompts from my.txt, one a line."},
		{"my.json", `["One"]`, "Read 1 prompt from my.json, as JSON."},
		{"my.CSV", "name,prompt\na,One", "not read from .CSV files; give a .txt file with one prompt a line"},
		{"my.yml", "- One", "not read from .yml files"},
		{"my.txt", " \n", "no prompt in it"},
		{"my.jsonl", "\"One\"\n\n{\"text\":\"Two\"}", `line 3: json: unknown field "text"`},
		{"my.jsonl", `{"prompt":"a","max_tokens":-1}`, "line 1: no text, or a token limit out of range"},
		{"my.json", `["One"] "Two"`, "brackets do not match"},
		{"my.json", `[{"name":"x","prompt":"a"},{"name":"x","prompt":"b"}]`, `two prompts are named "x"`},
		{"my.txt", strings.Repeat("x\n", 1001), "more than 1000 prompts"},
	} {
		var said strings.Builder
		prompts, err := ChoosePrompts([]string{fileWith(t, test[0], test[1])}, report.Terminal{Writer: &said})
		says(t, fmt.Sprint(prompts, err, &said), test[2])
	}
	named, _ := ChoosePrompts([]string{"Long_Gen", " code", "code"}, report.Terminal{})
	equal(t, "named prompts", fmt.Sprint(len(named), named[0].MaxTokens), "2 1024")
}

func FuzzPrompts(f *testing.F) {
	f.Add([]byte(`["One", {"prompt": "Two", "max_tokens": 3}]`), true)
	f.Fuzz(func(t *testing.T, content []byte, isJSON bool) {
		prompts, err := parsePrompts(content, isJSON)
		if err == nil && (len(prompts) == 0 || slices.ContainsFunc(prompts, func(p Prompt) bool { return p.Text == "" })) {
			t.Errorf("accepted %v", prompts)
		}
	})
}

func TestSizesAndSLO(t *testing.T) {
	sizes, _ := ParseContextSizes([]string{"4k", " 128K", "1.5k", "2000"})
	equal(t, "sizes", fmt.Sprint(sizes), "[4096 131072 1536 2000]")
	for _, bad := range []string{"", "4", "129k", "-4k", "nan", "4kb", "2000.5"} {
		if _, err := ParseContextSizes([]string{bad}); err == nil {
			t.Errorf("the size %q is accepted", bad)
		}
	}
	slo, _ := ParseSLO([]string{"TTFT = 1.5s", "tps=20"})
	equal(t, "SLO", slo, SLO{1500, 20})
	for _, bad := range []string{"ttft=2", "ttft=-1s", "tps=0", "tps=inf", "tps=nan", "itl=1s", "fast"} {
		if _, err := ParseSLO([]string{bad}); err == nil {
			t.Errorf("the SLO %q is accepted", bad)
		}
	}
}

func twoEngines(first string) *Report {
	r := reportOf(
		resultOf(first, map[string][]float64{"code": {100, 102, 98}}),
		resultOf("ollama", map[string][]float64{"code": {50, 51, 49}}))
	r.ID, r.Time = 7, time.Date(2027, 1, 2, 15, 4, 0, 0, time.Local)
	return r
}

func TestText(t *testing.T) {
	d := twoEngines("llama.cpp").Document()
	equal(t, "text", d.Text(report.Terminal{}), `Benchmark 7
2027-01-02 15:04, 3 runs each

Engine     tok/s    Mean ± SD    CV  Stability
llama.cpp    100   100 ± 2.00  2.0%  stable
ollama      50.0  50.0 ± 1.00  2.0%  stable

tok/s: llama.cpp wins, 2.00 times as fast as ollama (noise ±7.8%).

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
	r.warn("any", "%s: see `asiai-proxy doctor`.", "`a`")
	var markdown, table strings.Builder
	if err := WriteMarkdown(&markdown, r.Document()); err != nil {
		t.Fatal(err)
	}
	says(t, markdown.String(), "\\`a\\`: see `asiai-proxy doctor`.", "| --- | --: |", `| =a\|\<b\>\* | 100 |`, "\n    =a|<b>*  ██")
	if err := WriteCSV(&table, r); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(table.String())).ReadAll()
	if err != nil || len(rows) != 1+6 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	for column, want := range map[string]string{"benchmark": "7", "engine": "'=a|<b>*", "run": "2", "tok_per_sec": "102", "power_watts": ""} {
		equal(t, column, rows[2][slices.Index(rows[0], column)], want)
	}
}

func TestComparingUnlikeBenchmarks(t *testing.T) {
	one := func(engine, prompt string) *Report {
		return reportOf(resultOf(engine, map[string][]float64{prompt: {100, 101}}))
	}
	equal(t, "two lone engines", Compare(one("a", "p"), one("b", "p")).Changes[0].title(), "a model to b model")
	skewed := Compare(one("a", "p"), reportOf(resultOf("a", map[string][]float64{"p": {20, 201, 202}}))).Changes[0]
	equal(t, "the change follows from the figures shown", fmt.Sprint(skewed.A, skewed.B, skewed.ChangePercent), "100.5 201 100")
	other := Compare(one("a", "p"), one("a", "q"))
	warned(t, other.Warnings, "prompts_differ")
	equal(t, "verdict", other.Changes[0].Verdict, "unknown")
	wider := reportOf(resultOf("a", map[string][]float64{"p": {100, 101}, "q": {10, 11}}))
	says(t, Compare(one("a", "p"), wider).Document().Text(report.Terminal{}), "tok/s on the prompt p")
	few := Compare(one("a", "p"), reportOf(resultOf("a", map[string][]float64{"p": {50, 90}})))
	equal(t, "noise of too few runs", few.Changes[0].NoisePercent, nil)
	says(t, few.Document().Text(report.Terminal{}), "too few runs to tell")
	warned(t, Compare(twoEngines("a"), twoEngines("b")).Warnings, "unmatched", "b model")
	newer := one("a", "p")
	newer.MetricsVersion++
	equal(t, "changes across metrics versions", len(Compare(one("a", "p"), newer).Changes), 0)
	if one("a", "p").series(newer.Results[0]) == newer.series(newer.Results[0]) {
		t.Error("two metrics versions share a series")
	}
}

func TestProgressKeepsToOneLineOnATerminal(t *testing.T) {
	var out strings.Builder
	p := &progress{out: report.Terminal{Writer: &out, Width: 60}}
	p.expect(100, time.Hour)
	p.resume()
	p.advance(50)
	p.show(strings.Repeat("long ", 30))
	p.say("A line that stays.")
	p.close()
	line, rest, _ := strings.Cut(out.String(), "\r")
	says(t, line, "██████░░░░░░  50%, about 1h0m", " left")
	equal(t, "width", ansi.StringWidth(line), 59)
	equal(t, "after it", rest, "\x1b[KA line that stays.\n\r\x1b[K")
}
