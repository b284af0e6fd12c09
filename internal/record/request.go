package record

import (
	"strings"
	"time"
)

// Trace places a request in a W3C trace. The relay picks the ids, because the engine is told
// them before any span exists.
type Trace struct {
	ID         [16]byte
	Parent     [8]byte // the caller's span; zero when the caller sent no traceparent
	Sampled    bool    // the caller's decision; true without a caller
	State      string  // the caller's tracestate
	ServerSpan [8]byte
	ClientSpan [8]byte
}

// Request holds what the relay saw of the request beyond the stored fields.
type Request struct {
	Received  time.Time
	Route     string // the path's template, such as /v1/chat/completions
	Path      string // the client's path, with nothing in it that could be a key
	Scheme    string // http or https, from the client to the proxy
	Operation string // chat, text_completion or embeddings
	Tag       string // the X-Asiai-Tag header, by which a sender in this process finds its records
	Model     string // as the client spelled it
	ErrorType string // a short code for Record.Error

	MaxTokens     *int
	Temperature   *float64
	TopP          *float64
	ContextLength *int // Ollama's num_ctx
	MessagesEnd   int  // the offset in the body just past the list of messages, or 0

	// Silence is the longest wait between outputs that did not end in something held back, such as a tool call.
	Silence      Phase
	LastOutputMs float64

	ContextExceeded bool // the engine gave that as the cause of its error
	// ColdFrom is set by a sender whose prompt is new: from this many tokens on, what may be cached of it is negligible.
	ColdFrom int

	MayLoad     bool // the model was not known to be in memory
	EngineHost  string
	EnginePort  int
	EngineLocal bool // the engine runs on this machine, so machine readings apply
}

// StreamTruncated is the ErrorType of every reply that stopped short.
const StreamTruncated = "stream_truncated"

// AskedContext returns the num_ctx that a request sets, or 0. Only Ollama's own API heeds it.
func (r *Record) AskedContext() int {
	if !strings.HasPrefix(r.API, "ollama.") {
		return 0
	}
	return Or(r.Request.ContextLength, 0)
}
