package meter

import (
	"bytes"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/jsonscan"
)

// An echo is the last event that carried one piece of text and nothing else, with that text cut out.
// In most streams the next event differs only there, and comparing it is ten times cheaper than parsing it.
type echo struct {
	before, after []byte
	reasoning     bool
	misses        int // in a row; a dialect that numbers or dates its events never repeats one
}

const (
	maxEcho   = 1 << 10
	maxMisses = 8
)

func (e *echo) reset() { *e = echo{before: e.before[:0], after: e.after[:0]} }

func (e *echo) forget() { e.before = e.before[:0] }

// learn takes a whole document, and the event that it was parsed to.
func (e *echo) learn(document []byte, event *dialect.Event) {
	start, end, lone := event.LoneText()
	if lone && e.misses < maxMisses && len(document)-(end-start) <= maxEcho {
		e.before, e.after = append(e.before, document[:start]...), append(e.after[:0], document[end:]...)
		e.reasoning = event.Reasoning > 0
		e.misses++
	}
}

// match returns the length of the document at the start of p and its output, if it is an echo; else 0.
func (e *echo) match(p []byte) (length int, output dialect.Output) {
	if len(e.before) == 0 || !bytes.HasPrefix(p, e.before) {
		return 0, output
	}
	size, chars := jsonscan.LeadingString(p[len(e.before):])
	length = len(e.before) + size
	if size == 0 || !bytes.HasPrefix(p[length:], e.after) {
		return 0, output
	}
	e.misses, output.Text = 0, chars
	if e.reasoning {
		output = dialect.Output{Reasoning: chars}
	}
	return length + len(e.after), output
}
