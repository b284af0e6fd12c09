package meter

import (
	"math"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

const (
	// A first arrival of this many tokens or more is a batch. Two may be one character, or two reads that met.
	minBatch = 3
	// An event with no more text than this may well be one token.
	longestWord = 16
	// Characters give a count of tokens to about a fifth. One that is no more than this share of
	// what it corrects therefore leaves that good to 5%.
	maxGuessedShare = 0.25
)

// An opening is the output that arrived first. It was made before the clock could start.
type opening struct {
	events, chars int
	counted       int // the engine's running count of tokens after it, or 0
}

func (o *opening) add(e *dialect.Event) {
	count, _ := e.Report.Get(dialect.Completion)
	*o = opening{o.events + 1, o.chars + e.Chars(), int(count)}
}

// openingTokens returns how many of the reply's tokens were in its opening, and how many of those are a guess.
func (m *Meter) openingTokens(tokens int) (first, guessed int) {
	least := m.opening.events
	most := least + max(tokens-m.outputs, 0) // every later event has a token at least
	// Beside a tool call, which may come whole, the average says nothing of the other events.
	allAreBatches := m.total.ToolCall == 0 && tokens >= 2*m.outputs
	switch {
	case m.opening.counted >= least && m.opening.counted <= most:
		return m.opening.counted, 0
	case !allAreBatches && m.opening.chars <= least*longestWord, m.opensWithTool: // see heldOpening
		return least, 0
	}
	byText := math.Round(float64(tokens) * float64(m.opening.chars) / float64(m.total.Chars()))
	first = min(max(int(byText), least), most)
	return first, first - least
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
