// Package recording writes the file of `serve --record`, and reads it and other files of requests.
package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/text"
)

// A Line is one line of a recording.
type Line struct {
	Time             time.Time      `json:"time,omitzero"`
	Path             string         `json:"path"`
	URL              string         `json:"url,omitempty"` // what OpenAI's batch files call the path
	Client           string         `json:"client,omitempty"`
	Engine           string         `json:"engine,omitempty"`
	Model            string         `json:"model,omitempty"`
	Outcome          record.Outcome `json:"outcome,omitempty"`
	PromptTokens     int            `json:"prompt_tokens,omitempty"`
	CompletionTokens int            `json:"completion_tokens,omitempty"`
	TTFTClientMs     *float64       `json:"ttft_client_ms,omitempty"`
	DurationMs       float64        `json:"duration_ms,omitempty"`
	Body             dialect.Body   `json:"body"`
}

// tornMark follows a line that a crash or a full disk cut short, once more is recorded after it.
const tornMark = `{"previous_line":"torn"}`

// A Request is a line ready to be replayed.
type Request struct {
	Line
	Number        int    // of the line on which it starts
	Place         int    // among the requests of that line, from 1
	Digest        string // of its path and body
	MaxTokens     int    // the recorded reply's length, or else what the body asks for; 0 with neither
	ContextLength int
}

// Name tells a request from all others of its file, whichever of them are read: "line 7", then "line 7.2".
func (r Request) Name() string {
	if r.Place > 1 {
		return fmt.Sprintf("line %d.%d", r.Number, r.Place)
	}
	return fmt.Sprintf("line %d", r.Number)
}

const expected = `give JSON objects such as {"messages":[{"role":"user","content":"Hello"}]} or {"prompt":"Hello"}`

var (
	errEmbeddings = errors.New("embeddings generate no tokens")
	errNoPrompt   = errors.New(`no "messages" or "prompt"`)
)

// readLine reads a line of a recording or of a batch file.
func (r *Request) readLine(line []byte) error {
	err := json.Unmarshal(line, &r.Line)
	if err != nil {
		return err
	}
	return r.settle()
}

// settle checks the body, and works out what follows from it.
func (r *Request) settle() error {
	if !r.Body.HasPrompt() {
		return fmt.Errorf("%w; %s", errNoPrompt, expected)
	}
	if err := r.Body.Check(); err != nil {
		return fmt.Errorf("%w; %s", err, expected)
	}
	r.Path = cmp.Or(strings.TrimSuffix(cmp.Or(r.Path, r.URL), "/"), r.Body.UsualPath())
	// Only a path that generates is ever called, whatever a file says.
	api := dialect.ForPath(r.Path)
	if api == nil {
		return fmt.Errorf("the path %q generates no text", r.Path)
	} else if api.Operation == dialect.OpEmbeddings {
		return errEmbeddings
	}
	if limit := string(r.Body["max_tokens"]); strings.HasPrefix(limit, `"`) && r.CompletionTokens == 0 {
		return errors.New(`"max_tokens" is text; give a number, without quotes`)
	}
	body, _ := json.Marshal(r.Body) // it was just decoded
	asked := dialect.ReadRequest(api, body)
	r.MaxTokens = cmp.Or(max(r.CompletionTokens, 0), record.Or(asked.MaxTokens, 0))
	r.Model, r.ContextLength = cmp.Or(r.Model, asked.Model), record.Or(asked.ContextLength, 0)
	r.Digest = text.Digest(r.Path, string(body))
	return nil
}
