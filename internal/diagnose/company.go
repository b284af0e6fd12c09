package diagnose

import (
	"cmp"
	"strings"
	"time"

	"asiai-proxy/internal/conversation"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// A silence is a stall if it lasts minStallMs, and stallFactor times the stream's usual gap.
const (
	minStallMs  = 1000
	stallFactor = 10
)

// explainCompany finds what other requests cost this one, and the stalls that they do not explain.
func (q *inquiry) explainCompany() {
	rec := q.rec
	silence, toTheEnd := q.stall()
	q.stallMs = silence.EndMs - silence.StartMs
	blocked := q.stallMs > 0 && rec.Concurrency > 1 && q.otherPrefillDuring(silence)
	// A benchmark that runs requests together does so to measure it.
	if rec.Concurrency > 1 && rec.Kind != record.Bench {
		q.explainQueue(blocked)
	}
	if q.stallMs == 0 || blocked {
		return
	}
	when := "in mid-stream"
	if toTheEnd {
		when = "until the request ended"
	}
	advice := "see its log, and look for swapping or another program on the GPU"
	if swapped := swapping(rec, q.stallMs); swapped != "" {
		advice = swapped + " during the request, so " + freeMemory
	}
	q.find(Stalled, q.stallMs-*rec.ITLP50Ms,
		"The engine sent nothing for %s %s, %s after the request, where its usual gap was %s; %s.",
		report.Millis(q.stallMs), when, report.Millis(silence.StartMs), report.Millis(*rec.ITLP50Ms), advice)
}

// stall returns the longest silence if it is a stall, and else an empty one.
func (q *inquiry) stall() (silence record.Phase, toTheEnd bool) {
	rec := q.rec
	if rec.ITLP50Ms == nil {
		return record.Phase{}, false
	}
	silence = rec.Request.Silence
	// With tools on offer, a reply that broke off in silence may have been holding back a call.
	last := record.Phase{StartMs: rec.Request.LastOutputMs, EndMs: rec.DurationMs}
	if rec.Outcome != record.OK && !q.outline.HasTools() && last.EndMs-last.StartMs > silence.EndMs-silence.StartMs {
		silence, toTheEnd = last, true
	}
	if silence.EndMs-silence.StartMs < max(minStallMs, stallFactor**rec.ITLP50Ms) {
		return record.Phase{}, false
	}
	return silence, toTheEnd
}

// otherPrefillDuring reports whether an engine that runs several requests was reading another's prompt.
func (q *inquiry) otherPrefillDuring(silence record.Phase) (found bool) {
	middle := q.rec.At((silence.StartMs + silence.EndMs) / 2)
	q.traffic.others(q.visit, func(other *visit) {
		read := other.firstToken
		if read.IsZero() {
			read = other.ended
		}
		found = found || other.sent.Before(middle) && (read.IsZero() || read.After(middle))
	})
	return found && q.before.Slots != 1
}

func (q *inquiry) explainQueue(blocked bool) {
	rec := q.rec
	waited, ahead := q.queueWait()
	q.startMs -= waited
	var shared, usual float64
	if ms, rate, known := q.decoding(); known {
		usual, known = q.model.speeds.near(rec)
		if known && rate < slowShare*usual {
			shared = ms * (1 - rate/usual)
		}
	}
	if blocked {
		shared += q.stallMs
	}
	if !q.worth(waited + shared) {
		return
	}
	const worthNaming = 0.1 // of the other loss
	var what []string
	advice := "send fewer at once"
	if waited >= worthNaming*shared {
		what = append(what, "waited "+about(rec.PrefillMs == nil)+report.Millis(waited)+" behind a request"+ahead.from())
		advice += ", or " + cmp.Or(q.before.Traits().ParallelAdvice, "give the engine more parallel slots")
	}
	if shared >= worthNaming*waited {
		what = append(what, "lost about "+report.Millis(shared)+" sharing the engine as it wrote")
	}
	q.find(Queued, waited+shared, "With %d requests at the engine, this one %s; %s.", rec.Concurrency, strings.Join(what, " and "), advice)
}

// queueWait returns how long the request waited for others before its first token, and for which longest.
func (q *inquiry) queueWait() (ms float64, ahead visit) {
	rec := q.rec
	start := rec.At(record.Or(rec.TTFTClientMs, rec.DurationMs))
	var busyUntil time.Time
	sideBySide := false
	q.traffic.others(q.visit, func(other *visit) {
		until := other.ended
		running := until.IsZero() || until.After(start.Add(conversation.Crossing))
		if running || until.After(start) {
			until = start
		}
		// One that was sent later went first only if it came at much the same time, and ended first.
		if later := other.sent.Sub(rec.Time); later > conversation.Crossing || later > 0 && running || !until.After(rec.Time) {
			return
		}
		sideBySide = sideBySide || running
		if until.After(busyUntil) {
			busyUntil, ahead = until, *other
		}
	})
	if busyUntil.IsZero() || q.loaded && rec.LoadMs == nil {
		return 0, ahead
	}
	overlap := min(record.Millis(busyUntil.Sub(rec.Time)), q.startMs)
	oneAtATime := q.before.Slots == 1 || q.before.Traits().OneAtATime && ahead.model == rec.Model
	wait, known := q.waitMs()
	switch {
	case rec.PrefillMs == nil && oneAtATime && !sideBySide:
		q.alone = true
		return overlap, ahead
	case known && (!sideBySide || rec.PrefillMs != nil || q.model.prefill.perToken() > 0):
		return min(overlap, wait), ahead
	}
	return 0, ahead
}
