// Package meter turns the bytes of a reply, and the instants they arrived, into a record's figures.
// It only watches: it changes nothing, keeps no text and reads no clock.
package meter

import (
	"time"

	"asiai-proxy/internal/dialect"
)

// An event with more text than this was held back, as text that may turn out to be a tool call is.
const maxTokenChars = 64

// Quirks are what is known of how far an engine's replies can be believed.
type Quirks struct {
	// FillerZeros: where an API requires cached and reasoning tokens, the engine may write 0 without counting.
	FillerZeros bool
	// CountsAtStart: a count of the prompt that comes before any output is exact.
	CountsAtStart bool
	// LoadingAsReasoning: progress messages arrive as reasoning, in chunks with no id or one of their own.
	LoadingAsReasoning bool
}

// A Meter measures one reply. Instants are offsets from the moment the request was sent.
// Once its buffers have grown it allocates nothing for a token.
type Meter struct {
	api    *dialect.API
	quirks Quirks
	events events
	gaps   gaps
	seen
}

// seen is everything learnt from the reply so far.
type seen struct {
	firstByte, finish instant
	generated

	id, model, fingerprint   string
	finishReason             string
	lastChoice, endedChoices int
	failure                  dialect.Failure
	report                   dialect.Report
	trusted                  dialect.Report // what holds of it if the reply never ends
	faulted                  bool
}

// generated sums up the events that carried output.
type generated struct {
	firstToken, firstAnswer, lastToken instant

	outputs       int
	openings      openings
	total         dialect.Output
	countedChars  int // how much of it the engine's latest count covers
	countIsFinal  bool
	opensWithTool bool

	silenceFrom, silence time.Duration
}

type instant struct {
	at      time.Duration
	reached bool
}

func (i *instant) first(at time.Duration) {
	if !i.reached {
		*i = instant{at, true}
	}
}

// Reset readies the meter for a reply in the given API.
func (m *Meter) Reset(api *dialect.API, quirks Quirks) {
	m.api, m.quirks, m.seen = api, quirks, seen{}
	m.events.reset(api.Reply)
	m.gaps.reset()
}

// Feed reads the next piece of the body. A fault in the meter ends the measuring, not the caller.
func (m *Meter) Feed(piece []byte, at time.Duration) {
	if len(piece) == 0 || m.faulted {
		return
	}
	defer func() {
		if recover() != nil {
			m.faulted = true
		}
	}()
	m.firstByte.first(at)
	for event, rest := m.events.next(piece); event != nil; event, rest = m.events.next(rest) {
		m.observe(event, at)
	}
}

// GiveUp marks the reply as one that cannot be read, such as a compressed one.
func (m *Meter) GiveUp() { m.faulted = true }

// Progress returns how many events have carried output so far, and when the first came.
func (m *Meter) Progress() (outputs int, firstToken time.Duration) { return m.outputs, m.firstToken.at }

func (m *Meter) observe(e *dialect.Event, at time.Duration) {
	if m.quirks.LoadingAsReasoning {
		m.forgetLoading(e)
	}
	hasOutput := e.Chars() > 0
	if hasOutput {
		m.observeOutput(e, at)
	}
	// Filler events may name anything: oMLX calls its model "keepalive" in them.
	if m.model == "" && (hasOutput || e.Finished || e.Reported) {
		m.model, m.fingerprint = string(e.Model), string(e.Fingerprint)
	}
	if e.Reported {
		m.observeReport(&e.Report, e.Finished || m.finish.reached)
	}
	if e.FinishReason != "" {
		m.finishReason = e.FinishReason
	}
	m.lastChoice, m.endedChoices = max(m.lastChoice, e.LastChoice), m.endedChoices+e.EndedChoices
	if m.lastChoice > 0 && m.endedChoices <= m.lastChoice {
		m.finish = instant{}
	} else if e.Finished {
		m.finish = instant{at, true}
	}
	m.failure.Update(e.Failure)
}

func (m *Meter) observeReport(report *dialect.Report, final bool) {
	m.report.Update(report)
	// Before any output an engine's counts may be guesses, and its timings even the previous request's.
	_, isTimed := report.Get(dialect.PrefillTime)
	switch {
	case m.outputs > 0 && report.CountsInput():
		m.trusted = m.report
	case m.outputs > 0, m.quirks.CountsAtStart && !isTimed:
		m.trusted.Update(report)
	}
	if count, _ := report.Get(dialect.Completion); count > 0 {
		m.countedChars, m.countIsFinal = m.total.Chars(), final
	}
}

func (m *Meter) observeOutput(e *dialect.Event, at time.Duration) {
	output := e.Output
	if m.outputs == 0 {
		m.opensWithTool = output.ToolCall > 0
	} else if at > m.lastToken.at {
		gap := at - m.lastToken.at
		m.gaps.add(gap)
		if gap > m.silence && output.ToolCall == 0 && output.Chars() <= maxTokenChars {
			m.silenceFrom, m.silence = m.lastToken.at, gap
		}
	}
	m.firstToken.first(at)
	m.openings.add(e, at)
	if output.Chars() > output.Reasoning {
		m.firstAnswer.first(at)
	}
	m.lastToken = instant{at, true}
	m.outputs++
	m.total.Add(output)
}

// forgetLoading discards reasoning that turns out to be no part of the engine's reply.
func (m *Meter) forgetLoading(e *dialect.Event) {
	switch {
	case m.firstAnswer.reached || !m.api.HasUsageOption || e.Chars() == 0:
	case len(e.ID) == 0:
		e.Reasoning = 0
	case string(e.ID) != m.id:
		m.id, m.model, m.generated = string(e.ID), "", generated{}
		m.gaps.reset()
	}
}

// Finished reports whether the dialect's ending has arrived.
func (m *Meter) Finished() bool { return m.finish.reached }

// Identity returns the model and the system fingerprint that the reply named, if it did.
func (m *Meter) Identity() (model, fingerprint string) { return m.model, m.fingerprint }
