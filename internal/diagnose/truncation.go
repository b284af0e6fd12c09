package diagnose

import (
	"cmp"
	"fmt"

	"asiai-proxy/internal/conversation"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// explainTruncation reports whether the engine dropped part of the prompt. Ollama does so in two
// ways: it leaves out the oldest messages until the rest fit, and cuts tokens from what is still too long.
func (q *inquiry) explainTruncation(previous *conversation.Prompt, read reading) bool {
	if !q.before.Traits().CutsPrompts {
		return false
	}
	limit := q.contextLength()
	evidence := q.evidenceOfTruncation(previous, read.tokens, limit)
	if evidence == "" {
		return false
	}
	// A window that slides loses the cache too.
	lost, cost := 0.0, ""
	if previous != nil && (read.deduced || read.counted) {
		added := read.tokens * (q.outline.Size - previous.Size) / min(q.outline.Size, record.CharsPerToken*read.tokens)
		if ms := read.costOf(read.fresh - added); q.worth(ms) {
			lost, cost = ms, ", and spent about "+report.Millis(ms)+" reading the rest again"
		}
	}
	q.find(ContextTruncated, lost, "The engine silently dropped part of the prompt to fit a context of %d tokens (%s)%s; %s, or send less.",
		limit, evidence, cost, cmp.Or(q.before.Traits().ContextAdvice, "load the model with a longer context"))
	return true
}

func (q *inquiry) evidenceOfTruncation(previous *conversation.Prompt, tokens, limit int) string {
	o := &q.outline
	// From version 0.30 on Ollama cuts to half the context and the few tokens that it always keeps.
	const fewestKept, mostKept = 2, 3
	// A prompt with more bytes than this for each token of the context can have overflowed it.
	const denseBytesPerToken = 3
	// The words are counted in a sample, so they must exceed the tokens by this factor.
	const wordMargin = 1.5
	overHalf := tokens - limit/2
	switch {
	case limit == 0 || tokens > limit:
		return ""
	case tokens >= limit-1:
		return "what it read fills that exactly"
	case overHalf >= fewestKept && overHalf <= mostKept && o.Size > denseBytesPerToken*limit:
		return fmt.Sprintf("it read %d, the half that it cuts to", tokens)
	case float64(o.Words) > wordMargin*float64(tokens) && o.Words > shareOf(trustedShare, limit):
		return fmt.Sprintf("it read %d for some %d words", tokens, o.Words)
	case previous == nil:
		return ""
	case previous.Truncated && previous.Tokens <= limit && q.model.askedContext == q.rec.AskedContext() && !q.loaded:
		return fmt.Sprintf("it read %d of a conversation that had outgrown that already", tokens)
	case tokens < previous.Tokens+shareOf(trustedShare, o.Words-previous.Words) && previous.Tokens+previous.TokensIn(o.Size-previous.Size) > limit &&
		previous.Tokens <= limit:
		return fmt.Sprintf("the conversation grew, yet it read %d after %d the turn before", tokens, previous.Tokens)
	}
	return ""
}

// contextLength returns 0 if it is unknown. A model is never loaded with more than it was trained for,
// whatever the request asks.
func (q *inquiry) contextLength() int {
	asked := q.rec.AskedContext()
	for _, state := range [...]*engine.State{q.after, q.before} {
		listed := state.Find(q.rec.Model)
		if listed == nil || listed.ContextLength == 0 {
			continue
		}
		if asked > 0 && (asked < listed.ContextLength || listed.ContextLength < *q.rec.PromptTokens) {
			break // that state is of another load
		}
		return listed.ContextLength
	}
	return asked
}
