package meter

import (
	"slices"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

// Fill completes rec with the outcome, counts, times and rates. It reads the fields that the relay
// has set: Status, Outcome, Caveats, Stream, DurationMs and Concurrency.
func (m *Meter) Fill(rec *record.Record) {
	if last := m.events.end(); last != nil && !m.faulted {
		m.failure.Update(last.Failure)
	}
	m.judge(rec)
	if m.faulted {
		rec.Caveats = append(rec.Caveats, record.Unreadable)
		return
	}
	if rec.Outcome != record.OK {
		m.report = m.trusted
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
	if m.quirks.FillerZeros && m.api.RequiresDetails {
		t.CachedTokens, t.ReasoningTokens = nonZero(t.CachedTokens), nonZero(t.ReasoningTokens)
	}
	switch {
	case m.total.Chars() > m.countedChars && !m.countIsFinal:
		uncounted := max((m.total.Chars()-m.countedChars)/record.CharsPerToken, 1)
		t.CompletionTokens, t.TokensSource = new(record.Or(t.CompletionTokens, 0)+uncounted), record.FromEstimate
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
