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

// Fill completes rec with the outcome, counts, times and rates. It reads the fields that the relay
// has set: Status, Outcome, Caveats, Stream, DurationMs and Concurrency.
func (m *Meter) Fill(rec *record.Record) {
	m.judge(rec)
	if m.faulted {
		rec.Caveats = append(rec.Caveats, record.Unreadable)
		return
	}
	// Until the end an engine's figures may be guesses, or even the previous request's.
	if rec.Outcome != record.OK {
		m.report = dialect.Report{}
	}
	m.fillTokens(rec)
	m.fillTimes(rec)
	if rec.Outcome == record.OK {
		m.fillRates(rec)
	}
}

func (m *Meter) fillTokens(rec *record.Record) {
	count := func(f dialect.Figure) *int {
		if n, known := m.report.Get(f); known {
			return new(int(n))
		}
		return nil
	}
	t := record.Tokens{
		PromptTokens: count(dialect.Prompt), CachedTokens: count(dialect.Cached),
		CompletionTokens: count(dialect.Completion), ReasoningTokens: count(dialect.Reasoning),
	}
	if uncached := count(dialect.Uncached); t.PromptTokens == nil && uncached != nil {
		t.PromptTokens = new(*uncached + record.Or(t.CachedTokens, 0) + record.Or(count(dialect.CacheWritten), 0))
	}
	// No prompt has no tokens, and no output either: such a zero is a placeholder.
	if record.Or(t.PromptTokens, 0) == 0 {
		t.PromptTokens, t.CachedTokens = nil, nil
	}
	if m.quirks.FillerZeros {
		t.CachedTokens, t.ReasoningTokens = nonZero(t.CachedTokens), nonZero(t.ReasoningTokens)
	}
	switch {
	case record.Or(t.CompletionTokens, 0) == 0 && m.outputs > 0:
		t = record.Tokens{CompletionTokens: new(max(m.total.Chars()/record.CharsPerToken, 1)), TokensSource: record.FromEstimate}
	case t.PromptTokens != nil || t.CompletionTokens != nil:
		t.TokensSource = record.FromEngine
	}
	if drafted, accepted := nonZero(count(dialect.Drafted)), count(dialect.DraftsAccepted); drafted != nil && accepted != nil && *accepted <= *drafted {
		t.DraftTokens, t.AcceptedDraftTokens = drafted, accepted
	}
	rec.Tokens = t
}

func nonZero(n *int) *int {
	if record.Or(n, 0) == 0 {
		return nil
	}
	return n
}

func (i instant) millis() *float64 {
	if !i.reached {
		return nil
	}
	return new(record.Millis(i.at))
}

// clockHolds reports whether the instants at which the reply was read describe the engine.
func clockHolds(rec *record.Record) bool {
	return !slices.Contains(rec.Caveats, record.SlowClient) && !slices.Contains(rec.Caveats, record.ClockJump)
}

func (m *Meter) fillTimes(rec *record.Record) {
	reported := func(f dialect.Figure) *float64 {
		if ms, known := m.report.Get(f); known && ms > 0 {
			return &ms
		}
		return nil
	}
	rec.LoadMs, rec.PrefillMs, rec.DecodeMs = reported(dialect.LoadTime), reported(dialect.PrefillTime), reported(dialect.DecodeTime)
	rec.FirstByteMs = m.firstByte.millis()
	// A reply that comes whole has no first token to time.
	if m.streamed(rec) && m.firstToken.reached {
		rec.TTFTClientMs = m.firstToken.millis()
		rec.TTFTMs, rec.TTFTSource = rec.TTFTClientMs, record.FromClient
		if clockHolds(rec) || m.firstAnswer == m.firstToken {
			rec.FirstAnswerMs = m.firstAnswer.millis()
		}
		if m.gaps.seen > 0 && clockHolds(rec) {
			rec.Request.LastOutputMs = record.Millis(m.lastToken.at)
			if !m.total.Paused {
				rec.Request.Silence = record.Phase{StartMs: record.Millis(m.silenceFrom), EndMs: record.Millis(m.silenceFrom + m.silence)}
			}
			p50, p99 := m.gaps.quantiles()
			rec.ITLP50Ms, rec.ITLP99Ms, rec.ITLMaxMs = new(record.Millis(p50)), new(record.Millis(p99)), new(record.Millis(m.gaps.longest))
		}
	}
	if m.api.ServerTimed && rec.PrefillMs != nil && m.firstToken.reached {
		rec.TTFTMs, rec.TTFTSource = rec.PrefillMs, record.FromServer
	}
}

func (m *Meter) fillRates(rec *record.Record) {
	m.fillDecodeRates(rec)
	isCold := rec.Request.ColdFrom > 0 && record.Or(rec.PromptTokens, 0) >= rec.Request.ColdFrom
	if rec.PromptTokens != nil && (rec.CachedTokens != nil || isCold) {
		fillPrefillRate(rec)
	}
}

// fillPrefillRate divides the tokens that were really read by the time that took. Without the engine's own
// time it uses TTFT, unless the request may have waited for another or for a load, or its first tokens were held back.
func fillPrefillRate(rec *record.Record) {
	ms, source := rec.PrefillMs, record.FromServer
	if ms == nil && rec.Concurrency == 1 && !rec.Request.MayLoad && !slices.Contains(rec.Caveats, record.Burst) {
		ms, source = rec.TTFTClientMs, record.FromClient
	}
	rec.PrefillTokPerSec = record.PerSecond(*rec.PromptTokens-record.Or(rec.CachedTokens, 0), record.Or(ms, 0))
	if rec.PrefillTokPerSec != nil {
		rec.PrefillSource = source
	}
}

func (m *Meter) fillDecodeRates(rec *record.Record) {
	tokens := record.Or(rec.CompletionTokens, 0)
	if m.lastChoice > 0 {
		rec.Caveats = append(rec.Caveats, record.SeveralChoices)
		rec.ITLP50Ms, rec.ITLP99Ms, rec.ITLMaxMs = nil, nil, nil
		return
	}
	if tokens < 2 {
		return
	}
	exact := rec.Exact()
	rate, hasRate := m.report.Get(dialect.DecodeRate)
	switch {
	case m.clientRates(rec, tokens):
	case exact && rec.DecodeMs != nil:
		rec.TokPerSec = record.PerSecond(tokens, *rec.DecodeMs)
		rec.DecodeTokPerSec, rec.DecodeSource = record.PerSecond(tokens-1, *rec.DecodeMs), record.FromServer
	case hasRate && rate > 0:
		rec.TokPerSec, rec.DecodeTokPerSec, rec.DecodeSource = &rate, &rate, record.FromServer
	}
	if m.api.ServerTimed && exact && rec.DecodeMs != nil {
		rec.TokPerSec = record.PerSecond(tokens, *rec.DecodeMs)
	}
}

// clientRates sets the rates from the proxy's own clock, if that saw the tokens being made.
func (m *Meter) clientRates(rec *record.Record, tokens int) bool {
	if rec.TTFTClientMs == nil || !clockHolds(rec) || m.total.Paused {
		return false
	}
	later := tokens - m.firstOutputs*m.tokensPerEvent(tokens)
	window := max(m.finish.at, m.lastToken.at) - m.firstToken.at
	windowMs := window.Seconds() * 1e3
	if later < 1 || m.outputs == m.firstOutputs || m.heldOpening(rec, tokens) ||
		window < max(minWindow, time.Duration(later)*minInterval) ||
		windowMs < minShareOfEngineTime*record.Or(rec.DecodeMs, 0) {
		rec.Caveats = append(rec.Caveats, record.Burst)
		rec.ITLP50Ms, rec.ITLP99Ms, rec.ITLMaxMs = nil, nil, nil
		return false
	}
	rec.TokPerSec = record.PerSecond(tokens, rec.DurationMs-*rec.TTFTClientMs)
	rec.DecodeTokPerSec, rec.DecodeSource = record.PerSecond(later, windowMs), record.FromClient
	return true
}

// tokensPerEvent allows for engines that put several tokens in each event. Beside a tool call,
// which may come whole, the average says nothing of the first event.
func (m *Meter) tokensPerEvent(tokens int) int {
	if m.total.ToolCall > 0 {
		return 1
	}
	return max(tokens/m.outputs, 1)
}

// heldOpening reports whether an unknown number of tokens were made before any was sent: a tool
// call is held until its name is known, and reasoning may be counted but not shown.
func (m *Meter) heldOpening(rec *record.Record, tokens int) bool {
	const stopToken = 1 // counted, though no event carries it
	if m.opensWithTool {
		return tokens > m.outputs+stopToken || !rec.Exact()
	}
	return record.Or(rec.ReasoningTokens, 0) > 0 && m.total.Reasoning == 0 && tokens > m.outputs+stopToken
}
