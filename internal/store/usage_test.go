package store_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"asiai-proxy/internal/dev/storetest"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
	"asiai-proxy/internal/store"
)

const oneDay = 24 * time.Hour

func evening() time.Time { return time.Date(2026, 3, 14, 19, 38, 27, 0, time.UTC) }

func usageOf(t *testing.T, s *store.Store, q store.UsageQuery) *store.Usage {
	t.Helper()
	q.Now = evening()
	if q.Groups == 0 {
		q.Groups = 1000
	}
	u, err := s.Usage(q)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// checkFigures works the figures out from the records themselves.
func checkFigures(t *testing.T, what string, got store.Figures, all []*record.Record, selected func(*record.Record) bool) {
	t.Helper()
	var requests, failed, estimated, prompt, completion, cached, toldCache, joules, gpuJoules, gpuMs float64
	var ttfts, speeds []float64
	for _, r := range all {
		if !selected(r) {
			continue
		}
		requests++
		if r.Outcome != record.OK {
			failed++
			continue
		}
		ttfts, joules = append(ttfts, *r.TTFTClientMs), joules+record.Or(r.EnergyJoules, 0)
		if r.PowerWatts != nil {
			gpuJoules, gpuMs = gpuJoules+*r.PowerWatts*r.DurationMs, gpuMs+r.DurationMs
		}
		if !r.Exact() {
			estimated++
			continue
		}
		prompt, completion, speeds = prompt+float64(*r.PromptTokens), completion+float64(*r.CompletionTokens), append(speeds, *r.DecodeTokPerSec)
		if r.CachedTokens != nil {
			cached, toldCache = cached+float64(*r.CachedTokens), toldCache+float64(*r.PromptTokens)
		}
	}
	slices.Sort(ttfts)
	slices.Sort(speeds)
	if diff := cmp.Diff([]float64{requests, failed, estimated, prompt, completion, cached / toldCache, joules, gpuJoules / gpuMs}, []float64{
		float64(got.Requests), float64(got.Failed), float64(got.Estimated), float64(*got.PromptTokens), float64(*got.CompletionTokens),
		*got.CacheShare, *got.EnergyJoules, got.WattsByRail["gpu"],
	}, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Errorf("%s: sums (-want +got):\n%s", what, diff)
	}
	if diff := cmp.Diff([]float64{stats.Quantile(ttfts, 0.5), stats.Quantile(ttfts, 0.95), stats.Quantile(speeds, 0.5)},
		[]float64{*got.MedianTTFTMs, record.Or(got.P95TTFTMs, stats.Quantile(ttfts, 0.95)), *got.MedianTokPerSec}, cmpopts.EquateApprox(0.0055, 0)); diff != "" {
		t.Errorf("%s: quantiles (-want +got):\n%s", what, diff)
	}
}

func TestUsageAgreesWithTheRequests(t *testing.T) {
	s := storetest.New(t)
	var all []*record.Record
	keep := func(r *record.Record) { all = append(all, r) }
	storetest.Traffic{Requests: 700, Models: 2, Clients: 2, Until: evening().Add(-3 * time.Hour), Over: 50 * oneDay}.Fill(t, s, keep)
	storetest.Traffic{Requests: 1500, Models: 2, Clients: 2, Until: evening(), Over: 3 * time.Hour}.Fill(t, s, keep)
	storetest.Add(t, s, all[len(all)-5:]...) // a batch that is tried again counts once

	for span, precision := range map[time.Duration]time.Duration{
		20 * time.Minute: store.FineStep, 2 * time.Hour: store.FineStep, oneDay: store.FineStep, 7 * oneDay: store.MediumStep, 45 * oneDay: store.CoarseStep,
	} {
		since := evening().Add(-span)
		u := usageOf(t, s, store.UsageQuery{Since: since})
		if !u.Since.Equal(since.Truncate(precision)) || len(u.Models) != 2 || len(u.Clients) != 2 {
			t.Fatalf("%v: since %v, with %d models and %d clients", span, u.Since, len(u.Models), len(u.Clients))
		}
		within := func(r *record.Record) bool { return !r.Time.Before(u.Since) }
		checkFigures(t, span.String(), u.Total, all, within)
		for _, g := range slices.Concat(u.Models, u.Clients) {
			checkFigures(t, g.Name, g.Figures, all, func(r *record.Record) bool { return within(r) && (r.Model == g.Name || r.Client == g.Name) })
		}
	}

	u := usageOf(t, s, store.UsageQuery{Since: evening().Add(-2 * time.Hour), Client: "client-1", Step: store.MediumStep, StepModels: 1})
	if len(u.Steps) != 9 {
		t.Fatalf("%d steps, want 9", len(u.Steps))
	}
	for _, step := range u.Steps {
		within := func(r *record.Record) bool {
			return r.Client == "client-1" && r.Time.Truncate(store.MediumStep).Equal(step.Start)
		}
		checkFigures(t, "a step", step.Figures, all, within)
		checkFigures(t, "a step's model", step.Models[0], all, func(r *record.Record) bool { return within(r) && r.Model == u.Models[0].Name })
	}
}

func TestDaysAreCountedFromTheStart(t *testing.T) {
	s, since := storetest.New(t), time.Date(2026, 3, 11, 18, 0, 0, 0, time.UTC)
	for _, after := range []time.Duration{-time.Second, 0, oneDay - time.Second, 2 * oneDay} {
		storetest.Add(t, s, storetest.Request(since.Add(after), "m", "c"))
	}
	steps := usageOf(t, s, store.UsageQuery{Since: since, Step: oneDay}).Steps
	if len(steps) != 2 || !steps[0].Start.Equal(since) || steps[0].Requests != 2 || !steps[1].Start.Equal(since.Add(2*oneDay)) {
		t.Errorf("steps: %+v", steps)
	}
}

func TestUsageLeavesTheUnknownAbsent(t *testing.T) {
	s := storetest.New(t)
	r := storetest.Request(evening(), "m", "c")
	r.Outcome, r.CompletionTokens, r.DecodeTokPerSec, r.TokensSource = record.Cancelled, new(40), new(12.5), record.FromEstimate
	storetest.Add(t, s, r)
	if diff := cmp.Diff(store.Figures{Requests: 1, Cancelled: 1, Estimated: 1}, usageOf(t, s, store.UsageQuery{}).Total); diff != "" {
		t.Error(diff)
	}
}

func TestCausesAreRankedByTimeLost(t *testing.T) {
	s := storetest.New(t)
	var ids []string
	for i, f := range []record.Finding{
		{Code: "queued", LostMs: new(500.0)}, {Code: "prefix_changed", LostMs: new(9000.0)}, {Code: "context_truncated"},
		{Code: "queued", LostMs: new(750.0)}, {Code: "queued"},
	} {
		r := storetest.Request(evening().Add(time.Duration(i-10)*time.Minute), "m", fmt.Sprint(i))
		r.Findings, ids = []record.Finding{f}, append(ids, r.ID)
		storetest.Add(t, s, r)
	}
	u := usageOf(t, s, store.UsageQuery{})
	if diff := cmp.Diff([]store.Cause{
		{Code: "prefix_changed", Requests: 1, LostSeconds: new(9.0), WorstID: ids[1]},
		{Code: "queued", Requests: 3, LostSeconds: new(1.25), WorstID: ids[3]},
		{Code: "context_truncated", Requests: 1, WorstID: ids[2]},
	}, u.Causes, cmpopts.IgnoreUnexported(store.Cause{})); diff != "" {
		t.Error(diff)
	}
	if got := []string{u.Newest(""), u.Newest("prefix_changed"), u.Newest("stalled")}; !slices.Equal(got, []string{ids[4], ids[1], ""}) {
		t.Errorf("newest: %q", got)
	}
}

func TestSimulatedRequestsNeverMixWithRealOnes(t *testing.T) {
	s := storetest.New(t)
	simulated := storetest.Request(evening().Add(-time.Second), "sim", "c")
	simulated.Simulated = true
	unrouted := storetest.Request(evening().Add(-time.Minute), "unknown", "c")
	unrouted.Engine, unrouted.Outcome = "", record.Unreachable
	storetest.Add(t, s, simulated, unrouted)
	if u := usageOf(t, s, store.UsageQuery{}); !u.Simulated || u.Total.Requests != 2 || u.LeftOut != 0 {
		t.Errorf("beside one that reached no engine: %+v", u)
	}
	storetest.Add(t, s, storetest.Request(evening(), "real", "c"))
	if u := usageOf(t, s, store.UsageQuery{}); u.Simulated || u.LeftOut != 1 || u.Total.Requests != 2 || len(u.Models) != 2 || u.Models[0].Name != "real" {
		t.Errorf("beside a real one: %+v", u)
	}
}

func TestEndlessNamesAreCountedButNotKept(t *testing.T) {
	s := storetest.New(t)
	for i := range 10 {
		var batch []*record.Record
		for n := i * 100; n < (i+1)*100; n++ {
			model := "steady"
			if n >= 500 {
				model = fmt.Sprint("model-", n)
			}
			batch = append(batch, storetest.Request(evening().Add(-time.Duration(n)*time.Millisecond), model, fmt.Sprint("client-", n)))
		}
		storetest.Add(t, s, batch...)
	}
	u := usageOf(t, s, store.UsageQuery{})
	if u.Total.Requests != 1000 || len(u.Clients) != 81 || len(u.Models) != 21 || u.Models[0].Requests != 500 {
		t.Errorf("%d requests, %d clients, %d models, %d to the first", u.Total.Requests, len(u.Clients), len(u.Models), u.Models[0].Requests)
	}
	if few := usageOf(t, s, store.UsageQuery{Groups: 1}).Models; len(few) != 2 || few[1].Name != store.Other || few[1].Requests != 500 {
		t.Errorf("with one group: %+v", few)
	}
}

func TestRollupsOutliveRequestsUntilTheirOwnRetention(t *testing.T) {
	s := storetest.New(t)
	s.Keep = 1
	ages := []time.Duration{401 * oneDay, 399 * oneDay, 33 * oneDay, 31 * oneDay, 26 * time.Hour, oneDay, 0}
	for _, age := range ages {
		storetest.Add(t, s, storetest.Request(evening().Add(-age), "m", "c"))
	}
	for step, want := range map[time.Duration]int64{store.FineStep: 2, store.MediumStep: 4, store.CoarseStep: 6} {
		var kept int64
		// Asked as of each request's own time, so that only a row that is gone can be missed.
		for _, age := range ages {
			then := evening().Add(-age)
			u, err := s.Usage(store.UsageQuery{Since: then, Now: then, Step: step})
			if err != nil {
				t.Fatal(err)
			}
			kept += u.Total.Requests
		}
		if kept != want {
			t.Errorf("at steps of %v, %d requests are kept, want %d", step, kept, want)
		}
	}
}

func TestSearchPagesThroughEveryMatch(t *testing.T) {
	s := storetest.New(t)
	var all []*record.Record
	storetest.Traffic{Requests: 10_500, Models: 3, Clients: 40, Until: evening(), Over: time.Hour}.Fill(t, s, func(r *record.Record) { all = append(all, r) })
	slices.Reverse(all)
	since := all[120].Time
	for name, c := range map[string]struct {
		search  store.Search
		matches func(*record.Record) bool
	}{
		"since":  {store.Search{Since: since, Newest: 50}, func(r *record.Record) bool { return !r.Time.Before(since) }},
		"client": {store.Search{Client: "client-7", Newest: 1000}, func(r *record.Record) bool { return r.Client == "client-7" }},
		"failed": {store.Search{Newest: 100, Failed: true}, func(r *record.Record) bool { return r.Outcome != record.OK }},
		"finding": {store.Search{Newest: 1000, Finding: "queued"},
			func(r *record.Record) bool { return len(r.Findings) > 0 && r.Findings[0].Code == "queued" }},
	} {
		var want, got []string
		for _, r := range all {
			if c.matches(r) {
				want = append(want, r.ID)
			}
		}
		pages := 0
		for more := true; more && pages < len(all); pages++ {
			found, err := s.Search(c.search)
			if err != nil {
				t.Fatal(err)
			}
			for _, r := range found.Requests {
				got = append(got, r.ID)
			}
			c.search.From, more = found.Next, found.Next != ""
		}
		if !slices.Equal(got, want) || pages < 2 {
			t.Errorf("%s: %d requests on %d pages, want %d on several", name, len(got), pages, len(want))
		}
	}
}
