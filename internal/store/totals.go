package store

import (
	"cmp"
	"slices"

	"asiai-proxy/internal/record"
)

// A sum knows how much went into it, so that nothing known is not mistaken for zero.
type sum struct{ value, weight float64 }

func (s *sum) add(value, weight float64) { s.value, s.weight = s.value+value, s.weight+weight }

func (s sum) total() *float64 {
	if s.weight == 0 {
		return nil
	}
	return new(s.value)
}

func (s sum) count() *int64 {
	if s.weight == 0 {
		return nil
	}
	return new(int64(s.value))
}

func (s sum) mean() *float64 {
	if s.weight == 0 {
		return nil
	}
	return new(s.value / s.weight)
}

// The counts and sums of totals. Their order is the stored format: a new one goes last.
const (
	requests = iota
	failed
	cancelled
	estimated
	countKinds
)

const (
	promptTokens     = iota // weighted by requests
	completionTokens        // by requests
	cachedTokens            // by the prompt tokens of the requests that tell
	sumKinds
)

// A tally adds up one rail's watts, weighted by time, or the time that one cause lost.
type tally struct {
	name string
	sum
	count         int64
	peak          float64
	worst, latest int64 // the keys of the request with the peak, and of the last one
}

type tallies []tally

func (ts *tallies) merge(o tally) {
	at := slices.IndexFunc(*ts, func(t tally) bool { return t.name == o.name })
	if at < 0 {
		*ts = append(*ts, o)
		return
	}
	t := &(*ts)[at]
	t.add(o.value, o.weight)
	t.count, t.latest = t.count+o.count, max(t.latest, o.latest)
	if cmp.Or(cmp.Compare(o.peak, t.peak), cmp.Compare(o.worst, t.worst)) > 0 {
		t.peak, t.worst = o.peak, o.worst
	}
}

// means is nil if none has any weight.
func (ts tallies) means() (byName map[string]float64) {
	for _, t := range ts {
		if mean := t.mean(); mean != nil {
			if byName == nil {
				byName = map[string]float64{}
			}
			byName[t.name] = *mean
		}
	}
	return byName
}

// totals is all that is kept of a set of requests. The totals of two sets merge into those of both.
type totals struct {
	counts        [countKinds]int64
	sums          [sumKinds]sum
	latest        int64
	ttft, speed   histogram
	rails, causes tallies
	energy        energySums
}

func (t *totals) add(key int64, r *record.Record) {
	t.counts[requests]++
	t.latest = max(t.latest, key)
	switch r.Outcome {
	case record.OK:
	case record.Cancelled:
		t.counts[cancelled]++
	default:
		t.counts[failed]++
	}
	if r.TTFTClientMs != nil && r.Outcome == record.OK { // as in the exported histogram
		t.ttft.add(*r.TTFTClientMs)
	}
	if r.Exact() {
		t.addCounted(r)
	} else if r.TokensSource == record.FromEstimate {
		t.counts[estimated]++
	}
	t.energy.add(r)
	for rail, watts := range r.WattsByRail {
		t.rails.merge(tally{name: rail, sum: sum{watts * r.DurationMs, r.DurationMs}})
	}
	for _, finding := range r.Findings {
		cause := tally{name: finding.Code, count: 1, worst: key, latest: key}
		if finding.LostMs != nil {
			cause.sum, cause.peak = sum{*finding.LostMs, 1}, *finding.LostMs
		}
		t.causes.merge(cause)
	}
}

// addCounted takes in the figures that rest on the engine's token counts.
func (t *totals) addCounted(r *record.Record) {
	if r.PromptTokens != nil {
		t.sums[promptTokens].add(float64(*r.PromptTokens), 1)
		if r.CachedTokens != nil {
			t.sums[cachedTokens].add(float64(*r.CachedTokens), float64(*r.PromptTokens))
		}
	}
	if r.CompletionTokens != nil {
		t.sums[completionTokens].add(float64(*r.CompletionTokens), 1)
	}
	if r.DecodeTokPerSec != nil {
		t.speed.add(*r.DecodeTokPerSec)
	}
}

func (t *totals) merge(o *totals) {
	for i, count := range o.counts {
		t.counts[i] += count
	}
	for i, s := range o.sums {
		t.sums[i].add(s.value, s.weight)
	}
	t.latest = max(t.latest, o.latest)
	t.ttft.merge(&o.ttft)
	t.speed.merge(&o.speed)
	for _, rail := range o.rails {
		t.rails.merge(rail)
	}
	for _, cause := range o.causes {
		t.causes.merge(cause)
	}
	for _, e := range o.energy {
		t.energy.merge(e)
	}
}

// reset empties the totals and keeps their memory.
func (t *totals) reset() {
	*t = totals{
		ttft: histogram{counts: t.ttft.counts[:0]}, speed: histogram{counts: t.speed.counts[:0]},
		rails: t.rails[:0], causes: t.causes[:0], energy: t.energy[:0],
	}
}

// Figures describe a set of requests. Tokens and speeds are those that engines counted themselves.
type Figures struct {
	Requests  int64 `json:"requests"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Estimated int64 `json:"estimated"` // requests whose tokens were estimated, and so left out

	PromptTokens     *int64   `json:"prompt_tokens,omitempty"`
	CachedTokens     *int64   `json:"cached_tokens,omitempty"`
	CompletionTokens *int64   `json:"completion_tokens,omitempty"`
	CacheShare       *float64 `json:"cache_share,omitempty"` // 0 to 1, of the prompts whose engine tells

	MedianTTFTMs    *float64 `json:"median_ttft_client_ms,omitempty"`
	P95TTFTMs       *float64 `json:"p95_ttft_client_ms,omitempty"`
	MedianTokPerSec *float64 `json:"median_decode_tok_per_sec,omitempty"`

	WattsByRail   map[string]float64 `json:"watts_by_rail,omitempty"` // the mean while requests ran
	Metered       int64              `json:"metered"`                 // requests with an energy reading
	EnergyByRails []Energy           `json:"energy_by_rails,omitempty"`
	// These are set only if all those requests were measured over the same rails.
	EnergyRails    record.Rails `json:"energy_rails,omitempty"`
	EnergyJoules   *float64     `json:"energy_joules,omitempty"`
	JoulesPerToken *float64     `json:"joules_per_token,omitempty"`
}

// A tail quantile of fewer values than this would only be the slowest of them.
const fewestForP95 = 20

func (t *totals) figures() Figures {
	f := Figures{
		Requests: t.counts[requests], Failed: t.counts[failed], Cancelled: t.counts[cancelled], Estimated: t.counts[estimated],
		PromptTokens: t.sums[promptTokens].count(), CompletionTokens: t.sums[completionTokens].count(),
		CachedTokens: t.sums[cachedTokens].count(), CacheShare: t.sums[cachedTokens].mean(),
		MedianTTFTMs: t.ttft.quantile(0.5), MedianTokPerSec: t.speed.quantile(0.5),
		WattsByRail: t.rails.means(),
	}
	if t.ttft.size() >= fewestForP95 {
		f.P95TTFTMs = t.ttft.quantile(0.95)
	}
	t.energy.fill(&f)
	return f
}

// A Cause is one code of finding, over a set of requests.
type Cause struct {
	Code        string   `json:"code"`
	Requests    int64    `json:"requests"`
	LostSeconds *float64 `json:"lost_seconds,omitempty"`
	WorstID     string   `json:"worst_request"` // the one that lost most; it may no longer be stored
	latest      int64
}

// rankedCauses puts the cause that lost most time first, and those of unknown cost last.
func (t *totals) rankedCauses() []Cause {
	causes := make([]Cause, len(t.causes))
	for i, c := range t.causes {
		causes[i] = Cause{
			Code: c.name, Requests: c.count, LostSeconds: sum{c.value / 1e3, c.weight}.total(),
			WorstID: idOf(c.worst), latest: c.latest,
		}
	}
	slices.SortFunc(causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(record.Or(b.LostSeconds, -1), record.Or(a.LostSeconds, -1)),
			cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Code, b.Code))
	})
	return causes
}
