package report

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/record"
)

func sample() *record.Record {
	return &record.Record{
		Time: time.Date(2027, 1, 2, 9, 5, 7, 0, time.Local), Engine: "ollama", Model: "qwen3:8b", Client: "curl",
		Outcome:      record.OK,
		PromptTokens: new(900), CachedTokens: new(850), CompletionTokens: new(256), TokensSource: record.FromEngine,
		TTFTMs: new(5.0), TTFTClientMs: new(131.7), DurationMs: 5412,
		TokPerSec: new(99.0), DecodeTokPerSec: new(48.25),
		PowerWatts: new(15.44), EnergyJoules: new(108.2), WattsByRail: map[string]float64{"gpu": 15.44, "cpu": 4.55},
	}
}

func TestLine(t *testing.T) {
	estimated := sample()
	estimated.Tokens, estimated.Machine = record.Tokens{CompletionTokens: new(9), TokensSource: record.FromEstimate}, record.Machine{}
	estimated.End = record.End{Outcome: record.Truncated, Error: "cut"}
	estimated.Findings = []record.Finding{{Code: "queued", Message: "It waited."}}
	var out bytes.Buffer
	if err := NewTerminal(&out).WriteLines([]*record.Record{sample(), estimated}); err != nil {
		t.Fatal(err)
	}
	want := `09:05:07  ollama  qwen3:8b  TTFT 132 ms  48.2 tok/s  900 in (850 cached)  256 out  5.41 s  15.4 W GPU  108 J GPU+CPU  curl
09:05:07  ollama  qwen3:8b  TTFT 132 ms  ~48.2 tok/s  ~9 out  5.41 s  curl  truncated: cut
    queued: It waited.
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestANarrowTerminalLosesNothing(t *testing.T) {
	wide, narrow := Terminal{}, Terminal{Width: 32}
	line := narrow.Line(sample(), time.TimeOnly)
	if strings.Join(strings.Fields(line), " ") != strings.Join(strings.Fields(wide.Line(sample(), time.TimeOnly)), " ") {
		t.Errorf("the line changed:\n%s", line)
	}
	for part := range strings.Lines(line) {
		if len(part) > narrow.Width+1 {
			t.Errorf("too long: %q", part)
		}
	}
	table := func(rows [][]string) Table {
		cell := func(i int) func([]string) string { return func(row []string) string { return row[i] } }
		return TableOf("", rows, Left("model", cell(0)), Right("watts", cell(1)), Right("tok/s", cell(2)))
	}
	rows := [][]string{{"模型", Absent, "9"}, {"a-model-with-a-long-name", Absent, Absent}}
	if got := wide.Table(table(rows)); got != "model                     tok/s\n模型                          9\na-model-with-a-long-name      -\n" {
		t.Errorf("wide:\n%s", got)
	}
	if got := (Terminal{Width: 30}).Table(table(rows[:1:1])); got != "model  tok/s\n模型       9\n" {
		t.Errorf("fitting:\n%s", got)
	}
	if got := (Terminal{Width: 11}).Table(table(rows)); got != "model  模型\ntok/s  9\n\nmodel  a-model-with-a-long-name\n" {
		t.Errorf("narrow:\n%s", got)
	}
}

func TestUnits(t *testing.T) {
	for got, want := range map[string]string{
		Number(0): "0", Number(0.01234): "0.0123", Number(9.996): "10.0", Number(12345.6): "12346",
		Millis(999.4): "999 ms", Millis(999.6): "1.00 s", Bytes(3 << 29): "1.50 GiB", Count(1, "run"): "1 run",
		Share(0.996): "99%", Share(1): "100%", SignedPercent(-0.01): "+0.0%",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
