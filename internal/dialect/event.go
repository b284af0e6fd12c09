package dialect

import (
	"asiai-proxy/internal/jsonscan"
	"asiai-proxy/internal/text"
)

// An Event is what one JSON document of a reply says, in terms common to all dialects.
type Event struct {
	Output
	Finished     bool // the dialect's real ending
	FinishReason string
	// An OpenAI-style reply may have several choices, each with an ending of its own.
	LastChoice, EndedChoices int
	Failure                  Failure
	Reported                 bool // Report holds something
	Report                   Report

	// These are reused from event to event.
	ID, Model, Fingerprint []byte

	// In some dialects the event's type says what its text is, and may come after it.
	kind    kind
	pending int
	// The strings with characters that were read as output, and where the last one stands.
	texts, textStart, textEnd int
}

// Output is the generated data in an event, in characters.
type Output struct {
	Text, Reasoning, ToolCall int
	// Paused is set when the engine stops generating to run a tool itself.
	Paused bool
}

// Chars returns the size of all the output.
func (o Output) Chars() int { return o.Text + o.Reasoning + o.ToolCall }

// Add counts more output in.
func (o *Output) Add(more Output) {
	*o = Output{o.Text + more.Text, o.Reasoning + more.Reasoning, o.ToolCall + more.ToolCall, o.Paused || more.Paused}
}

// LoneText returns where the event's text or reasoning stands in its document, if that is one string
// and the event says nothing else that matters.
func (e *Event) LoneText() (start, end int, lone bool) {
	return e.textStart, e.textEnd,
		e.texts == 1 && e.Text+e.Reasoning > 0 && e.ToolCall == 0 && !e.Finished && !e.Failure.Failed && e.FinishReason == ""
}

func (e *Event) count(v *jsonscan.Value) int {
	if v.Chars > 0 {
		e.texts, e.textStart, e.textEnd = e.texts+1, v.Start, v.End
	}
	return v.Chars
}

// Reset clears the event for the next document.
func (e *Event) Reset() { *e = Event{ID: e.ID[:0], Model: e.Model[:0], Fingerprint: e.Fingerprint[:0]} }

// A Figure names one number that an engine may report.
type Figure int

// The figures. Times are in milliseconds.
const (
	Prompt       Figure = iota // all input tokens, cached ones included
	Uncached                   // input tokens, less Cached and CacheWritten
	Cached                     // input tokens read from the prompt cache
	CacheWritten               // input tokens added to it
	Completion                 // all output tokens, reasoning included
	Reasoning
	Drafted // tokens proposed in speculative decoding
	DraftsAccepted
	LoadTime
	PrefillTime
	DecodeTime     // first token to last: one interval fewer than there are tokens
	DecodeRate     // tokens a second, from an engine that gives no DecodeTime
	FirstEventTime // from an engine whose PrefillTime and DecodeTime part there, however many tokens that event has
	figures
)

// A Report holds the engine's own counts and timings.
type Report struct {
	values [figures]float64
	known  [figures]bool
}

// Get returns a figure, if the engine gave it.
func (r *Report) Get(f Figure) (value float64, known bool) { return r.values[f], r.known[f] }

// CountsInput reports whether the engine gave the prompt's size, or that of a part.
func (r *Report) CountsInput() bool { return r.values[Prompt]+r.values[Uncached]+r.values[Cached] > 0 }

// Update takes over what a later report knows. Engines' counters are cumulative, so the last one wins,
// unless it is a zero that only fills a field. A prompt may turn out to be all cached, though.
func (r *Report) Update(later *Report) {
	for f, known := range later.known {
		if known && (later.values[f] > 0 || !r.known[f] || Figure(f) == Uncached && later.values[Cached] > 0) {
			r.values[f], r.known[f] = later.values[f], true
		}
	}
}

type (
	fields  = jsonscan.Fields[Event]
	visitor = func(*Event, *jsonscan.Value)
)

// Factors to milliseconds.
const (
	nanoseconds = 1e-6
	seconds     = 1e3
)

// No count or time in milliseconds comes near this; a larger number is garbage.
const maxFigure = 1 << 31

func scaled(f Figure, factor float64) visitor {
	return func(e *Event, v *jsonscan.Value) {
		if n, ok := v.Number(); ok && n >= 0 && n*factor < maxFigure {
			e.Report.values[f], e.Report.known[f], e.Reported = n*factor, true, true
		}
	}
}

func figure(f Figure) visitor { return scaled(f, 1) }

func answer(e *Event, v *jsonscan.Value)      { e.Text += e.count(v) }
func reasoning(e *Event, v *jsonscan.Value)   { e.Reasoning = max(e.Reasoning, e.count(v)) } // some send it under two keys
func pending(e *Event, v *jsonscan.Value)     { e.pending += e.count(v) }
func model(e *Event, v *jsonscan.Value)       { keep(&e.Model, v) }
func id(e *Event, v *jsonscan.Value)          { keep(&e.ID, v) }
func fingerprint(e *Event, v *jsonscan.Value) { keep(&e.Fingerprint, v) }
func finished(e *Event, _ *jsonscan.Value)    { e.Finished = true }
func finishedIf(e *Event, v *jsonscan.Value)  { e.Finished = v.IsTrue() }

func keep(field *[]byte, v *jsonscan.Value) {
	if v.Kind == jsonscan.String {
		*field = append((*field)[:0], v.Raw...)
	}
}

// toolCall counts a name or arguments, which are a string in some dialects and an object in others.
func toolCall(e *Event, v *jsonscan.Value) {
	e.ToolCall += v.Chars
	if v.Kind == jsonscan.Object {
		e.ToolCall += v.End - v.Start
	}
}

func finishReason(e *Event, v *jsonscan.Value) {
	if v.Chars > 0 {
		e.FinishReason = text.Name(v.Text())
	}
}

// finishedBecause is for dialects whose finish reason is their ending.
func finishedBecause(e *Event, v *jsonscan.Value) {
	finishReason(e, v)
	if v.Chars > 0 {
		e.Finished, e.EndedChoices = true, e.EndedChoices+1
	}
}

func choiceIndex(e *Event, v *jsonscan.Value) {
	if n, ok := v.Number(); ok && n < maxFigure {
		e.LastChoice = max(e.LastChoice, int(n))
	}
}

// A kind is the meaning of an event's type.
type kind uint8

const (
	isText kind = iota + 1
	isReasoning
	isToolCall
	isToolRun
	isEnd
	isFailure
)

func typed(kinds map[string]kind) visitor {
	return func(e *Event, v *jsonscan.Value) { e.kind = kinds[string(v.Raw)] }
}

// applyKind runs once the whole document is read.
func applyKind(e *Event, _ *jsonscan.Value) {
	switch e.kind {
	case isText:
		e.Text += e.pending
	case isReasoning:
		e.Reasoning += e.pending
	case isToolCall:
		e.ToolCall += e.pending
	case isToolRun:
		e.ToolCall, e.Paused = e.ToolCall+e.pending, true
	case isEnd:
		e.Finished = true
	case isFailure:
		e.Failure.Failed = true
	}
}
