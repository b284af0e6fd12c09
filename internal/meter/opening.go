package meter

import (
	"math"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

const (
	// An opening of this many tokens or more is a batch. Two may be one character, or two reads that met.
	minBatch = 3
	// An event with more text than this is hardly one token.
	longestWord = 16
	// Characters give a count of tokens to about this share.
	textError = 0.2
	// No rate is given that a guess could move by more.
	maxDoubt = 0.05
	// Arrivals this many times closer than the reply's pace were made before the first of them.
	backlogSpeed = 4
	// Engines count it, though no event carries it.
	stopToken = 1
)

// An opening is the output up to one of the first arrivals. It may have been made before the clock could start.
type opening struct {
	at, gap       time.Duration // of that arrival, and since the one before
	events, chars int
	counted       int // the engine's running count of tokens after it, or 0
}

// openings holds one for each of the first arrivals, while they follow closely. Only the reply's pace tells which counts.
type openings struct {
	list         [32]opening
	last         int
	closed       bool
	longestLater int // the text of any event after them
}

func (o *openings) add(e *dialect.Event, at time.Duration) {
	latest := o.list[o.last]
	gap := at - latest.at
	switch {
	case o.closed:
	case latest.events == 0:
		gap = 0
	case gap < minInterval:
		gap = latest.gap
	case gap < minWindow && o.last+1 < len(o.list):
		o.last++
	default:
		o.closed = true
	}
	if o.closed {
		o.longestLater = max(o.longestLater, e.Text+e.Reasoning)
		return
	}
	count, _ := e.Report.Get(dialect.Completion)
	o.list[o.last] = opening{at, gap, latest.events + 1, latest.chars + e.Chars(), int(count)}
}

// at returns the opening of a reply that took pace for each token.
func (o *openings) at(pace time.Duration) opening {
	i := 0
	for i < o.last && o.list[i+1].gap*backlogSpeed < pace {
		i++
	}
	if o.list[i].events < minBatch {
		return o.list[0]
	}
	return o.list[i]
}

// tokensIn returns how many of the reply's tokens were in its opening, and by how many that may be off.
func (m *Meter) tokensIn(o opening, tokens int) (first int, doubt float64) {
	most := o.events + max(tokens-m.outputs, 0) // every later event has a token at least
	// A tool call may come whole, so beside one the tokens that no event accounts for say nothing of the opening.
	hasCall := m.total.ToolCall > 0
	allAreBatches, longest := !hasCall && tokens >= 2*m.outputs, longestWord
	if !hasCall && m.openings.closed {
		longest = min(longest, m.openings.longestLater)
	}
	switch {
	case o.counted >= o.events && o.counted <= most:
		return o.counted, 0
	case most <= o.events+stopToken, !allAreBatches && o.chars <= o.events*longest, m.opensWithTool: // see heldOpening
		return o.events, 0
	}
	byText := math.Round(float64(tokens) * float64(o.chars) / float64(m.total.Chars()))
	first = min(max(int(byText), o.events), most)
	doubt = textError * float64(first-o.events)
	if !allAreBatches && !hasCall { // it stands out, and may be of denser text than the rest
		doubt = max(doubt, float64(min(most, o.chars)-first))
	}
	return first, doubt
}

// heldOpening reports whether an unknown number of tokens were made before any was sent: a tool
// call is held until its name is known, and reasoning may be counted but not shown.
func (m *Meter) heldOpening(rec *record.Record, tokens int) bool {
	if m.opensWithTool {
		return tokens > m.outputs+stopToken || !rec.Exact()
	}
	return record.Or(rec.ReasoningTokens, 0) > 0 && m.total.Reasoning == 0 && tokens > m.outputs+stopToken
}
