package summary_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/storetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
	"asiai-proxy/internal/summary"
)

func summarize(t testing.TB, s *store.Store, now time.Time, span time.Duration, price *float64) summary.Summary {
	t.Helper()
	u, err := s.Usage(store.UsageQuery{Since: now.Add(-span), Now: now, Groups: summary.Groups})
	if err != nil {
		t.Fatal(err)
	}
	return summary.New(u, now, price)
}

func TestSummaryOfADay(t *testing.T) {
	now, s := time.Date(2026, 3, 14, 19, 38, 27, 0, time.Local), storetest.New(t)
	agent, chat := storetest.Request(now.Add(-time.Hour), "qwen3:8b", "opencode"), storetest.Request(now, "gemma3", "")
	agent.Tokens = record.Tokens{PromptTokens: new(20000), CachedTokens: new(5000), CompletionTokens: new(300), TokensSource: record.FromEngine}
	agent.TTFTClientMs, agent.DecodeTokPerSec, agent.EnergyJoules = new(21000.0), new(48.2), new(7200.0)
	agent.WattsByRail = map[string]float64{"gpu": 60}
	agent.Findings = []record.Finding{{Code: "queued", LostMs: new(800.0)}, {Code: "prefix_changed", LostMs: new(19500.0)}}
	chat.Tokens = record.Tokens{CompletionTokens: new(99), TokensSource: record.FromEstimate}
	storetest.Add(t, s, storetest.Request(now.Add(-24*time.Hour-time.Minute), "earlier", "earlier"), agent, chat)

	got := summarize(t, s, now, 24*time.Hour, new(0.3))
	want := strings.ReplaceAll(`2 requests since 2026-03-13 19:38

Client     Requests  Failed  Tokens in  Cached  Tokens out  Median TTFT  Median tok/s  Energy (GPU)     Cost
(unnamed)         1       0          -       -           -            -             -             -        -
opencode          1       0     20,000     25%         300       21.0 s          48.2       2.00 Wh  0.00060
Total             2       0     20,000     25%         300       21.0 s          48.2       2.00 Wh  0.00060

Model     Engine  Requests  Failed  Tokens in  Cached  Tokens out  Median TTFT  Median tok/s  Energy (GPU)     Cost
gemma3    ollama         1       0          -       -           -            -             -             -        -
qwen3:8b  ollama         1       0     20,000     25%         300       21.0 s          48.2       2.00 Wh  0.00060

Cause           Time lost  Requests  Worst request
prefix_changed     19.5 s         1  ID
queued             800 ms         1  ID

Tokens and speeds leave out 1 request for which the engine gave no count.
Energy was measured for 1 of 2 requests.
`, "ID", agent.ID)
	if diff := cmp.Diff(want, got.Text(report.Terminal{})); diff != "" {
		t.Error(diff)
	}
	encoded, err := json.Marshal(got.ByModel[0])
	if want := `{"engine":"ollama","model":"gemma3","requests":1,"failed":0,"cancelled":0,"estimated":1,"metered":0}`; err != nil || string(encoded) != want {
		t.Errorf("got %s (%v), want %s", encoded, err, want)
	}
	if unpriced := summarize(t, s, now, 24*time.Hour, nil); unpriced.Total.Cost != nil {
		t.Errorf("a cost of %v with no price", *unpriced.Total.Cost)
	}
}

func TestEnergyOverDifferentRailsIsShownApart(t *testing.T) {
	now, s := time.Now(), storetest.New(t)
	for i, watts := range []map[string]float64{{"gpu": 60, "cpu": 21}, {"gpu": 60, "cpu": 21}, {"gpu": 60}, nil} {
		r := storetest.Request(now.Add(-time.Duration(i)*time.Second), "m", "app")
		r.WattsByRail, r.EnergyJoules = watts, new(3600*float64(i+1))
		storetest.Add(t, s, r)
	}
	got := summarize(t, s, now, time.Hour, new(100.0))
	want.Says(t, strings.Join(strings.Fields(got.Text(report.Terminal{})), " "),
		"Energy (GPU+CPU) Cost Energy (rails unknown) Cost Energy (GPU) Cost app 4 0 3.00 Wh 0.30 4.00 Wh 0.40 3.00 Wh 0.30",
		"neither compares nor adds up", "may mix different ones")
	want.Equal(t, "cost of all", got.Total.Cost, nil)
	want.Says(t, want.JSON(t, got.Total), `"metered":4,"energy_by_rails":[{"energy_rails":"gpu+cpu","metered":2,"energy_joules":10800},`)
}

func TestUnits(t *testing.T) {
	got := []string{
		summary.Energy(12.34), summary.Energy(3600), summary.Energy(5.4e6),
		summary.Lost(0.25), summary.Lost(150), summary.Lost(9000),
	}
	if diff := cmp.Diff([]string{"12.3 J", "1.00 Wh", "1.50 kWh", "250 ms", "2.50 min", "2.50 h"}, got); diff != "" {
		t.Error(diff)
	}
}
