package meter

import (
	"slices"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

const (
	// Tokens closer together than this on average, or all within minWindow, were not sent as they were made.
	minInterval = 200 * time.Microsecond
	minWindow   = 2 * time.Millisecond
	// Nor were they if they arrived in less than this share of the time the engine says they took.
	minShareOfEngineTime = 0.8
)

func (m *Meter) fillRates(rec *record.Record) {
	batchMs := m.fillDecodeRates(rec)
	isCold := rec.Request.ColdFrom > 0 && record.Or(rec.PromptTokens, 0) >= rec.Request.ColdFrom
	if rec.PromptTokens != nil && (rec.CachedTokens != nil || isCold) {
		m.fillPrefillRate(rec, batchMs)
	}
}

// timedByEvents holds for an engine whose own phases part at its first event, and so are no better than ours.
func (m *Meter) timedByEvents() bool {
	_, known := m.report.Get(dialect.FirstEventTime)
	return known
}

// fillPrefillRate divides the tokens that were really read by the time that took. Without the engine's own
// time it uses TTFT, unless the request may have waited for another or for a load.
func (m *Meter) fillPrefillRate(rec *record.Record, batchMs float64) {
	ms, source := record.Or(rec.PrefillMs, 0), record.FromServer
	if rec.PrefillMs == nil && rec.Concurrency == 1 && !rec.Request.MayLoad {
		ms, source = record.Or(rec.TTFTClientMs, 0), record.FromClient
	}
	if source == record.FromClient || m.timedByEvents() {
		ms -= batchMs
		if slices.Contains(rec.Caveats, record.Burst) || m.timedByEvents() && !clockHolds(rec) || textError*batchMs > maxDoubt*ms {
			return
		}
	}
	rec.PrefillTokPerSec = record.PerSecond(*rec.PromptTokens-record.Or(rec.CachedTokens, 0), ms)
	if rec.PrefillTokPerSec != nil {
		rec.PrefillSource = source
	}
}

// fillDecodeRates returns how long the first token waited for the rest of its batch.
func (m *Meter) fillDecodeRates(rec *record.Record) (batchMs float64) {
	tokens := record.Or(rec.CompletionTokens, 0)
	if m.lastChoice > 0 {
		rec.Caveats = append(rec.Caveats, record.SeveralChoices)
		rec.ITLP50Ms, rec.ITLP99Ms, rec.ITLMaxMs = nil, nil, nil
		return 0
	}
	if tokens < 2 {
		return 0
	}
	batchMs, timed := m.clientRates(rec, tokens)
	hasOwnTime := rec.Exact() && rec.DecodeMs != nil && !m.timedByEvents()
	rate, hasRate := m.report.Get(dialect.DecodeRate)
	switch {
	case timed:
	case hasOwnTime:
		rec.TokPerSec = record.PerSecond(tokens, *rec.DecodeMs)
		rec.DecodeTokPerSec, rec.DecodeSource = record.PerSecond(tokens-1, *rec.DecodeMs), record.FromServer
	case hasRate && rate > 0:
		rec.TokPerSec, rec.DecodeTokPerSec, rec.DecodeSource = &rate, &rate, record.FromServer
	}
	if m.api.ServerTimed && hasOwnTime {
		rec.TokPerSec = record.PerSecond(tokens, *rec.DecodeMs)
	}
	return batchMs
}

// clientRates sets the rates from the proxy's own clock, if that saw the tokens being made.
func (m *Meter) clientRates(rec *record.Record, tokens int) (batchMs float64, timed bool) {
	if rec.TTFTClientMs == nil || !clockHolds(rec) || m.total.Paused {
		return 0, false
	}
	end := max(m.finish.at, m.lastToken.at)
	opening := m.openings.at((end - m.firstToken.at) / time.Duration(tokens))
	first, doubt := m.tokensIn(opening, tokens)
	later, window := tokens-first, end-opening.at
	windowMs := window.Seconds() * 1e3
	if later < 1 || m.outputs == opening.events || m.heldOpening(rec, tokens) || doubt > maxDoubt*float64(later) ||
		window < max(minWindow, time.Duration(later)*minInterval) ||
		windowMs < minShareOfEngineTime*record.Or(rec.DecodeMs, 0) {
		rec.Caveats = append(rec.Caveats, record.Burst)
		rec.ITLP50Ms, rec.ITLP99Ms, rec.ITLMaxMs = nil, nil, nil
		return 0, false
	}
	if first >= minBatch {
		rec.Caveats = append(rec.Caveats, record.Batched)
		batchMs = max(windowMs*float64(first-1)/float64(later)-record.Millis(opening.at-m.firstToken.at), 0)
	}
	rec.TokPerSec = record.PerSecond(tokens, rec.DurationMs-*rec.TTFTClientMs+batchMs)
	rec.DecodeTokPerSec, rec.DecodeSource = record.PerSecond(later, windowMs), record.FromClient
	return batchMs, true
}
