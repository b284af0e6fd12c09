package validate

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

// byEngine asks for a whole reply, so that only the engine's clock is involved.
func (t turn) byEngine(ctx context.Context, prompt dialect.Message) (rate, ttftMs *float64, err error) {
	call := t.c.Found.Kind.Chat(t.c.Model, t.Limit(validationTokens), 0, prompt).Whole()
	call.Path = cmp.Or(t.c.Found.Traits().TimedPath, call.Path)
	rec, err := t.Ask(ctx, t.c, call, nil)
	return rec.DecodeTokPerSec, rec.PrefillMs, err
}

func (t turn) throughProxy(ctx context.Context, prompt dialect.Message) (rate, ttftMs *float64, err error) {
	rec, err := t.Ask(ctx, t.c, dialect.OpenAIChat(t.c.Model, t.Limit(validationTokens), prompt), nil)
	if !rec.Exact() {
		return nil, nil, err
	}
	return rec.DecodeTokPerSec, rec.TTFTClientMs, err
}

// directly times a stream as any client would. It shares no code with the relay or the meter,
// which is what makes it a check on them.
func (t turn) directly(ctx context.Context, prompt dialect.Message) (rate, ttftMs *float64, err error) {
	var sent, first, finish time.Time
	var tokens int
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent = time.Now() }})
	status, err := t.SendDirectly(ctx, t.c, dialect.OpenAIChat(t.c.Model, t.Limit(validationTokens), prompt), func(chunk dialect.Chunk) {
		now := time.Now()
		if first.IsZero() && chunk.HasOutput {
			first = now
		}
		if finish.IsZero() && chunk.Finished {
			finish = now
		}
		tokens = max(tokens, chunk.CompletionTokens)
	})
	if err == nil && (status != http.StatusOK || finish.IsZero()) {
		err = fmt.Errorf("the reply did not finish (status %d)", status)
	}
	if err != nil || first.IsZero() {
		return nil, nil, err
	}
	return record.PerSecond(tokens-1, record.Millis(finish.Sub(first))), new(record.Millis(first.Sub(sent))), nil
}
