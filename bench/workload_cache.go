package bench

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

// turnPrefix and its number name a turn's run.
const turnPrefix = "turn_"

// cacheWorkload holds conversations as an agent does: a long system prompt, and each turn sent
// with all before it. Every run is a new conversation, so its first turn is cold.
type cacheWorkload struct{ *Plan }

const (
	cacheContext = 4 * kilo
	turnTokens   = 48
	// turnRoom is kept free for each turn: its question, its reply and the template around them.
	turnRoom = 160
)

func questions() []string {
	return []string{
		"What do the notes say about the ferry?", "And about the bridge?", "What happened at the market?", "Sum up your answers.",
	}
}

func (cacheWorkload) kind() Workload { return PrefixCache }

func (w cacheWorkload) points() []Point {
	if len(w.ContextSizes) == 0 {
		return []Point{{ContextSize: cacheContext}}
	}
	return contextPoints(w.ContextSizes)
}

func (w cacheWorkload) tokens(Point) int { return w.Runs * len(questions()) * w.limit(turnTokens) }

func opening(notes string) []message {
	return []message{{"system", fresh() + "Answer from these notes. " + notes}, user(questions()[0])}
}

func (w cacheWorkload) prepare(ctx context.Context, t *trial) (func(context.Context) error, error) {
	notes, err := t.fill(ctx, (len(questions())-1)*turnRoom+turnTokens, opening)
	return func(ctx context.Context) error {
		for number := 1; number <= w.Runs; number++ {
			if err := w.converse(ctx, t, number, notes); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func (w cacheWorkload) converse(ctx context.Context, t *trial, number int, notes passage) error {
	messages := opening(notes.text)
	// The engine's own reply goes back to it: a cache that cannot be rewound is of use for no other.
	var reply strings.Builder
	for i, question := range questions() {
		if i > 0 {
			messages = append(messages, message{"assistant", cmp.Or(reply.String(), "I cannot say.")}, user(question))
		}
		run := Prompt{fmt.Sprint(turnPrefix, i+1), question, w.limit(turnTokens)}.run(number)
		run.ExpectedPromptTokens = notes.promptTokens
		what := t.chat(run.MaxTokens, messages...)
		reply.Reset()
		what.reply = &reply
		if err := t.measure(ctx, run, what, i == 0); err != nil {
			return err
		}
	}
	return nil
}
