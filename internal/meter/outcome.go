package meter

import (
	"net/http"
	"strconv"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

// judge settles the outcome. On entry rec.Outcome is the transport's view: OK for a body that
// ended cleanly, which is too weak, since engines end cleanly after a crash as well.
func (m *Meter) judge(rec *record.Record) {
	rec.FinishReason = m.finishReason
	fail := func(outcome record.Outcome, code, message string) {
		if m.failure.Cause != "" {
			message += ": " + m.failure.Cause
		}
		rec.Outcome, rec.Request.ErrorType, rec.Error = outcome, code, message
		rec.Request.ContextExceeded = m.failure.Cause == dialect.ContextExceeded
	}
	switch {
	case rec.Status >= http.StatusMultipleChoices:
		status := strconv.Itoa(rec.Status)
		fail(record.EngineError, status, "the engine answered "+status+" "+http.StatusText(rec.Status))
	case m.faulted:
	case m.failure.Failed:
		fail(record.EngineError, "engine_error", "the engine reported an error in its reply")
	case rec.Outcome == record.OK && !m.finish.reached:
		fail(record.Truncated, record.StreamTruncated, "the reply ended without its closing event")
	case rec.Outcome == record.Cancelled && m.finish.reached && m.streamed(rec):
		// Many clients hang up on the closing event, before the end of the body.
		rec.Outcome, rec.Error = record.OK, ""
	}
}

func (m *Meter) streamed(rec *record.Record) bool {
	return m.events.framing == serverSent || rec.Stream && m.api.StreamsByDefault
}
