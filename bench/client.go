package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
	"asiai-proxy/proxy"
)

// A client sends requests through this process's relay, and picks their records out of the pipeline.
type client struct {
	relay     string // its base URL
	key       string // keeps the machine's other users from the relay, and so from the engines' keys
	transport *http.Transport
	waiting   sync.Map // a request's tag to its chan *record.Record
}

// A call is one request to an engine.
type call struct {
	path   string
	body   object
	header http.Header
	reply  *strings.Builder // if set, gets the reply's text
}

type object = map[string]any

// collect is the client's sink.
func (c *client) collect(records []*record.Record) error {
	for _, r := range records {
		if arrival, waited := c.waiting.LoadAndDelete(r.Request.Tag); waited {
			arrival.(chan *record.Record) <- r
		}
	}
	return nil
}

// A receipt stands for a request that has ended. Its record follows once the sensors have reported.
type receipt struct {
	status  int
	err     error // why the client did not read the reply to its end
	arrival chan *record.Record
}

// errSilent ends a request to an engine that sends nothing.
var errSilent = errors.New("no output within --timeout")

// send makes one request and reads its reply.
func (c *client) send(ctx context.Context, to *contender, what call, patience time.Duration) *receipt {
	tag, r := rand.Text(), &receipt{arrival: make(chan *record.Record, 1)}
	c.waiting.Store(tag, r.arrival)
	header := http.Header{proxy.TagHeader: {tag}, proxy.ClientHeader: {"asiai-bench"}}
	maps.Copy(header, what.header)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	read := func(body io.Reader) error {
		_, err := io.Copy(io.Discard, body)
		return err
	}
	if what.reply != nil {
		read = func(body io.Reader) error {
			return readEvents(body, func(e *event) { what.reply.WriteString(e.answer()) })
		}
	}
	r.status, r.err = c.post(ctx, c.relay+proxy.PinPrefix+to.Engine+what.path, c.key, header, what.body, patience, read)
	return r
}

// post sends JSON and hands the reply to read, giving up after a silence as long as patience.
func (c *client) post(ctx context.Context, url, key string, header http.Header, body object, patience time.Duration, read func(io.Reader) error) (status int, err error) {
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	if encoder.SetEscapeHTML(false); encoder.Encode(body) != nil {
		return 0, errors.New("the request is not valid JSON")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("%w (%s)", errSilent, patience)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, &payload)
	if err != nil {
		return 0, err
	}
	request.Header = header
	if header.Set("Content-Type", "application/json"); key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		status, err = response.StatusCode, read(watchedReader{response.Body, func() { silence.Reset(patience) }})
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return status, err
}

type watchedReader struct {
	io.Reader
	onRead func()
}

func (w watchedReader) Read(p []byte) (int, error) {
	defer w.onRead()
	return w.Reader.Read(p)
}

// record waits for the request's record, and returns a copy. A request that the relay refused has
// none, and gets one that says so.
func (r *receipt) record() record.Record {
	select {
	case arrived := <-r.arrival:
		rec := *arrived
		if errors.Is(r.err, errSilent) {
			rec.Error = r.err.Error()
		}
		return rec
	case <-time.After(probes.FullPatience + 10*time.Second):
		problem := cmp.Or(r.err, errors.New("the relay refused it: "+http.StatusText(r.status)))
		return record.Record{
			What: record.What{Time: time.Now(), Kind: record.Bench, MetricsVersion: record.MetricsVersion},
			End:  record.End{Outcome: record.Unreachable, Status: r.status, Error: problem.Error()},
		}
	}
}

// An event is a line of an OpenAI-style or an Ollama stream.
type event struct {
	Choices []struct {
		Delta        delta
		FinishReason string `json:"finish_reason"`
	}
	Message delta
	Usage   struct {
		CompletionTokens int `json:"completion_tokens"`
	}
}

type delta struct {
	Content, Reasoning string
	ReasoningContent   string `json:"reasoning_content"`
}

func (e *event) delta() delta {
	if len(e.Choices) > 0 {
		return e.Choices[0].Delta
	}
	return e.Message
}

func (e *event) answer() string { return e.delta().Content }

// readEvents passes over the lines that are not JSON, such as comments and [DONE].
func readEvents(body io.Reader, each func(*event)) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxPromptFile)
	for lines.Scan() {
		var e event
		if json.Unmarshal(bytes.TrimPrefix(lines.Bytes(), []byte("data:")), &e) == nil {
			each(&e)
		}
	}
	return lines.Err()
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func user(text string) message { return message{"user", text} }

const chatPath = "/v1/chat/completions"

// openAICall is a greedy, streamed chat. Every engine gets the same: none is told to ignore its
// stop token, because Ollama cannot be.
func openAICall(model string, maxTokens int, messages ...message) call {
	return call{path: chatPath, body: object{
		"model": model, "messages": messages, "temperature": 0, "max_tokens": maxTokens,
		"stream": true, "stream_options": object{"include_usage": true},
	}}
}

// chat is openAICall, but on Ollama's own API, which has its timings and takes a context length.
func (c *contender) chat(maxTokens, contextLength int, messages ...message) call {
	if c.kind != engine.Ollama {
		return openAICall(c.Model, maxTokens, messages...)
	}
	options := object{"temperature": 0, "num_predict": maxTokens}
	what := call{path: "/api/chat", body: object{"model": c.Model, "stream": true, "options": options}}
	if len(messages) == 1 {
		what.path, what.body["prompt"] = "/api/generate", messages[0].Content
	} else {
		what.body["messages"] = messages
	}
	if contextLength > 0 {
		// Without these Ollama cuts a prompt that is too long, and says nothing.
		options["num_ctx"], what.body["truncate"], what.body["shift"] = contextLength, false, false
	}
	return what
}
