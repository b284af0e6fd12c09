package simengine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"asiai-proxy/internal/record"
)

const defaultTokens = 64

type chatRequest struct {
	Model    string
	Prompt   json.RawMessage // of a plain completion
	Tools    json.RawMessage
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
	Stream        bool
	MaxTokens     int `json:"max_tokens"`
	MaxCompletion int `json:"max_completion_tokens"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (c *chatRequest) prompt() string {
	var prompt strings.Builder
	prompt.WriteString(c.Model)
	prompt.Write(c.Prompt)
	prompt.Write(c.Tools)
	for _, message := range c.Messages {
		prompt.WriteString(message.Role)
		prompt.Write(message.Content)
	}
	return prompt.String()
}

// Word returns the text of the reply's token number i.
func Word(i int) string {
	words := [...]string{" This", " reply", " is", " simulated", ",", " one", " token", " at", " a", " time", "."}
	return words[i%len(words)]
}

// A generation is one reply in the making.
type generation struct {
	w       http.ResponseWriter
	client  context.Context // ends when the client leaves
	request chatRequest
	script  Script
	truth   Truth
	tokens  int
	usage   object

	first    time.Time // when the first token is due
	interval time.Duration
}

func (e *Engine) chat(w http.ResponseWriter, r *http.Request) {
	// Read to the very end, after which net/http notices a client's leaving.
	body, readErr := io.ReadAll(r.Body)
	g := &generation{w: w, client: r.Context(), truth: Truth{Received: time.Now()}}
	script, scriptErr := scriptOf(r)
	if err := errors.Join(readErr, scriptErr, json.Unmarshal(body, &g.request)); err != nil {
		reply(w, http.StatusBadRequest, failure("parse error: "+err.Error()))
		return
	}
	g.script = script
	if script.ID != "" {
		defer func() {
			select {
			case e.truthOf(script.ID) <- g.truth:
			default: // an ID used twice keeps its first truth
			}
		}()
	}
	at := slices.IndexFunc(e.models, func(m Model) bool { return m.Name == g.request.Model || g.request.Model == "" })
	switch {
	case at < 0:
		reply(w, http.StatusNotFound, failure(fmt.Sprintf("model '%s' not found; try %s", g.request.Model, e.models[0].Name)))
		return
	case script.Fault == Refuse:
		reply(w, http.StatusInternalServerError, failure("out of memory"))
		return
	}
	defer e.machine.work()()
	model := e.models[at]
	g.request.Model = model.Name
	prompt, cached := e.cache.admit(g.request.prompt())
	g.tokens = cmp.Or(max(g.request.MaxTokens, g.request.MaxCompletion, 0), defaultTokens)
	g.usage = object{
		"prompt_tokens": prompt, "completion_tokens": g.tokens, "total_tokens": prompt + g.tokens,
		"prompt_tokens_details": object{"cached_tokens": cached},
	}
	g.first = g.truth.Received.Add(record.Or(script.TTFT, model.Latency+time.Duration(prompt-cached)*model.Prefill))
	g.interval = record.Or(script.Interval, model.Interval)
	if g.request.Stream {
		g.stream()
	} else {
		g.whole()
	}
}

// await waits until token i is due, and reports false if the client left. Tokens keep to a
// schedule, so that one late wake-up does not shift the rest.
func (g *generation) await(i int) bool {
	if g.script.Fault == Stall && i == g.script.After {
		g.first = g.first.Add(g.script.Pause)
	}
	var due <-chan time.Time
	if g.script.Fault != Hang || i < g.script.After {
		wait := time.Until(g.first.Add(time.Duration(i) * g.interval))
		if wait <= 0 && g.client.Err() == nil {
			return true
		}
		due = time.After(wait)
	}
	select {
	case <-due:
	case <-g.client.Done():
	}
	g.truth.Cancelled = g.client.Err() != nil
	return !g.truth.Cancelled
}

func (g *generation) made() {
	g.truth.LastToken = time.Now()
	if g.truth.Tokens == 0 {
		g.truth.FirstToken = g.truth.LastToken
	}
	g.truth.Tokens++
}

func (g *generation) whole() {
	var content strings.Builder
	for i := range g.tokens {
		if !g.await(i) {
			return
		}
		g.made()
		content.WriteString(Word(i))
	}
	kind, choice := "chat.completion", object{"message": object{"role": "assistant", "content": content.String()}}
	if g.request.Prompt != nil {
		kind, choice = "text_completion", object{"text": content.String()}
	}
	choice["index"], choice["finish_reason"] = 0, "length"
	reply(g.w, http.StatusOK, object{
		"id": "chatcmpl-sim", "object": kind, "model": g.request.Model, "usage": g.usage, "choices": []object{choice},
		"timings": object{
			"prompt_ms":    record.Millis(g.truth.FirstToken.Sub(g.truth.Received)),
			"predicted_ms": record.Millis(g.truth.LastToken.Sub(g.truth.FirstToken)),
		},
	})
}

func (g *generation) stream() {
	model, _ := json.Marshal(g.request.Model) // strings and maps of them always encode
	usage, _ := json.Marshal(g.usage)
	kind, before, after := "chat.completion.chunk", `"delta":{"role":"assistant","content":"`, `"}`
	if g.request.Prompt != nil {
		kind, before, after = "text_completion", `"text":"`, `"`
	}
	head := `data: {"id":"chatcmpl-sim","object":"` + kind + `","model":` + string(model) + `,"choices":[`
	choice := func(text, finish string) string {
		return head + `{"index":0,` + before + text + after + `,"finish_reason":` + finish + "}]}\n\n"
	}
	g.w.Header().Set("Content-Type", "text/event-stream")
	pending := []byte(choice("", "null"))
	send := func() {
		_, _ = g.w.Write(pending) // await notices a client that has left
		_ = http.NewResponseController(g.w).Flush()
		pending = pending[:0]
	}
	if g.script.Fault != Hang || g.script.After > 0 {
		send()
	}
	for i := range g.tokens {
		if i == g.script.After && g.breakOff() {
			return
		}
		pending = append(pending, choice(Word(i), "null")...)
		last := i == g.tokens-1
		if last {
			pending = append(pending, choice("", `"length"`)...)
			if g.request.StreamOptions.IncludeUsage {
				pending = append(pending, head+`],"usage":`+string(usage)+"}\n\n"...)
			}
			pending = append(pending, "data: [DONE]\n\n"...)
		}
		if !g.await(i) {
			return
		}
		g.made()
		if last || g.script.Fault != Burst {
			send()
		}
	}
}

func (g *generation) breakOff() bool {
	switch g.script.Fault {
	case Cut:
		panic(http.ErrAbortHandler)
	case Error:
		_, _ = io.WriteString(g.w, `data: {"error":{"message":"out of memory"}}`+"\n\n")
	}
	return g.script.Fault == Error || g.script.Fault == Unfinished
}
