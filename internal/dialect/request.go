package dialect

import (
	"sync"

	"asiai-proxy/internal/jsonscan"
)

// A Request is what a request's body asks for. It holds none of the prompt.
type Request struct {
	Model       string
	Stream      bool
	MaxTokens   *int
	Temperature *float64
	TopP        *float64
	// ContextLength is Ollama's num_ctx.
	ContextLength *int
	// MessagesEnd is the offset just past the list of messages, so that no one need skip over it again.
	MessagesEnd int

	complete, saysStream       bool
	messagesStart              int
	body, options, usageOption span
	wantsUsage                 bool
}

// A span is where a value stands in the body; it is zero when the value is not there.
type span struct {
	start, end int
	kind       jsonscan.Kind
}

func spanOf(v *jsonscan.Value) span { return span{v.Start, v.End, v.Kind} }

var requestSchema = sync.OnceValue(func() *jsonscan.Schema[Request] {
	maxTokens := func(r *Request, v *jsonscan.Value) { setCount(&r.MaxTokens, v) }
	messages := func(r *Request, v *jsonscan.Value) {
		if v.Kind == jsonscan.Array {
			r.messagesStart, r.MessagesEnd = v.Start, v.End
		}
	}
	sampling := jsonscan.Fields[Request]{
		"temperature": func(r *Request, v *jsonscan.Value) { setNumber(&r.Temperature, v) },
		"top_p":       func(r *Request, v *jsonscan.Value) { setNumber(&r.TopP, v) },
	}
	keyed := jsonscan.Fields[Request]{"options." + ollamaLimitKey: maxTokens}
	for _, key := range limitKeys {
		keyed[key] = maxTokens
	}
	for _, key := range MessageKeys {
		keyed[key] = messages
	}
	return jsonscan.Compile(keyed, sampling, sampling.Under("options"), jsonscan.Fields[Request]{
		"":      func(r *Request, v *jsonscan.Value) { r.body = spanOf(v) },
		"model": func(r *Request, v *jsonscan.Value) { r.Model = v.Text() },
		"stream": func(r *Request, v *jsonscan.Value) {
			if !v.IsNull() {
				r.Stream, r.saysStream = v.IsTrue(), true
			}
		},
		"options.num_ctx": func(r *Request, v *jsonscan.Value) { setCount(&r.ContextLength, v) },
		"stream_options":  func(r *Request, v *jsonscan.Value) { r.options = spanOf(v) },
		"stream_options.include_usage": func(r *Request, v *jsonscan.Value) {
			r.usageOption, r.wantsUsage = spanOf(v), v.IsTrue()
		},
	})
})

func setNumber(field **float64, v *jsonscan.Value) {
	if n, ok := v.Number(); ok {
		*field = &n
	}
}

func setCount(field **int, v *jsonscan.Value) {
	if n, ok := v.Number(); ok && n > 0 && n < maxFigure {
		*field = new(int(n))
	}
}

// ReadRequest reads a body sent to api, which is nil for a path that generates nothing.
// From a body that is not JSON it returns what it could read: judging it is the engine's job.
func ReadRequest(api *API, body []byte) *Request {
	unread := Request{Stream: api != nil && api.StreamsByDefault}
	r := new(unread)
	r.complete = r.readByLeap(body)
	if !r.complete {
		*r = unread
		r.complete = jsonscan.Scan(requestSchema(), r, body)
	}
	return r
}
