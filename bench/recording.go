package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

const maxRecording = 1 << 30

// A recordedLine is one line of a recording.
type recordedLine struct {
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
	Body             rawObject      `json:"body"`
}

// A rawObject leaves its members as they were written, since the order of keys in a tool's
// schema is part of the prompt.
type rawObject map[string]json.RawMessage

// hasPrompt reports whether a body asks for anything, as a request to load a model does not.
func (o rawObject) hasPrompt() bool {
	return slices.ContainsFunc([]string{"messages", "prompt", "input", "input_prefix"}, func(key string) bool {
		return !slices.Contains([]string{"", "null", `""`, "[]"}, string(o[key]))
	})
}

// tornMark follows a line that a crash or a full disk cut short, once more is recorded after it.
const tornMark = `{"previous_line":"torn"}`

// A recordedRequest is a line ready to be replayed.
type recordedRequest struct {
	recordedLine
	line          int
	digest        string
	maxTokens     int
	contextLength int
}

// A Recording is a file of requests, in the order they were sent.
type Recording struct {
	requests         []recordedRequest
	torn, embeddings []int // the lines left out
}

// ReadRecording reads what `serve --record` wrote, or a file with one request body a line.
func ReadRecording(path string) (*Recording, error) {
	content, err := readText(path, maxRecording)
	if err != nil {
		return nil, BadChoice{err}
	}
	recording, err := parseRecording(content)
	if err != nil {
		return nil, badChoice("%s: %w", path, err)
	}
	return recording, nil
}

func parseRecording(content []byte) (*Recording, error) {
	r := &Recording{}
	for number, rest := 1, content; len(rest) > 0; number++ {
		onward := rest
		line, after, ended := bytes.Cut(rest, []byte("\n"))
		if rest, line = after, bytes.TrimSpace(line); len(line) == 0 || string(line) == tornMark {
			continue
		}
		request, err := parseRequest(line)
		last := !ended || len(bytes.TrimSpace(rest[:min(len(rest), kilo)])) == 0 && len(rest) <= kilo
		switch {
		case errors.Is(err, errEmbeddings):
			r.embeddings = append(r.embeddings, number)
		case err != nil && isCutShort(line, err) && (last && len(r.requests) > 0 || bytes.HasPrefix(rest, []byte(tornMark))):
			r.torn = append(r.torn, number)
		case err != nil && line[0] == '[':
			return nil, fmt.Errorf("line %d starts a JSON array, but a replay needs one object a line; `jq -c '.[]'` writes that", number)
		case err != nil && isCutShort(line, err) && json.NewDecoder(bytes.NewReader(onward)).Decode(new(json.RawMessage)) == nil:
			return nil, fmt.Errorf("line %d starts an object of several lines, but a replay needs one object a line; `jq -c .` writes that", number)
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", number, err)
		case len(r.requests) == maxRequests:
			return nil, fmt.Errorf("more than %d requests; split it", maxRequests)
		default:
			request.line = number
			r.requests = append(r.requests, request)
		}
	}
	if len(r.requests) == 0 {
		return nil, errors.New("no request in it")
	}
	// A recording is written as requests end.
	if r.timed() {
		slices.SortStableFunc(r.requests, func(a, b recordedRequest) int { return a.Time.Compare(b.Time) })
	}
	return r, nil
}

// isCutShort tells JSON that stops too soon from JSON that is wrong.
func isCutShort(line []byte, err error) bool {
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	return isSyntax && syntax.Offset >= int64(len(line)) &&
		!errors.As(json.NewDecoder(bytes.NewReader(line)).Decode(new(json.RawMessage)), &syntax) && line[0] == '{'
}

var (
	errEmbeddings = errors.New("embeddings generate no tokens")
	errNoPrompt   = errors.New(`no "messages" or "prompt"`)
)

func parseRequest(line []byte) (r recordedRequest, err error) {
	const expected = `give one JSON object a line, such as {"messages":[{"role":"user","content":"Hello"}]}`
	var whole rawObject
	if err := json.Unmarshal(line, &whole); err != nil {
		return r, fmt.Errorf("%w; %s", err, expected)
	}
	if r.Body = whole; whole["body"] != nil {
		r.Body = nil
		if err := json.Unmarshal(line, &r.recordedLine); err != nil {
			return r, err
		}
	}
	if !r.Body.hasPrompt() {
		return r, fmt.Errorf("%w; %s", errNoPrompt, expected)
	}
	if messages := r.Body["messages"]; messages != nil && json.Unmarshal(messages, new([]struct{ Role string })) != nil {
		return r, errors.New(`"messages" is not a list of messages; ` + expected)
	}
	if r.Path = strings.TrimSuffix(cmp.Or(r.Path, r.URL), "/"); r.Path == "" {
		r.Path = map[bool]string{false: "/v1/completions", true: "/v1/responses"}[r.Body["input"] != nil]
		if r.Body["messages"] != nil {
			r.Path = chatPath
		}
	}
	// Only a path that generates is ever called, whatever a file says.
	api := dialect.ForPath(r.Path)
	if api == nil {
		return r, fmt.Errorf("the path %q generates no text", r.Path)
	} else if api.Operation == dialect.OpEmbeddings {
		return r, errEmbeddings
	}
	body, _ := json.Marshal(r.Body) // it was just decoded
	asked := dialect.ReadRequest(api, body)
	if limit := string(r.Body["max_tokens"]); strings.HasPrefix(limit, `"`) && r.CompletionTokens == 0 {
		return r, errors.New(`"max_tokens" is text; give a number, without quotes`)
	}
	r.maxTokens = min(cmp.Or(max(r.CompletionTokens, 0), record.Or(asked.MaxTokens, defaultMaxTokens)), maxContext)
	r.Model, r.contextLength = cmp.Or(r.Model, asked.Model), record.Or(asked.ContextLength, 0)
	r.digest = digest(r.Path, string(body))
	return r, nil
}

func (r *Recording) timed() bool {
	return !slices.ContainsFunc(r.requests, func(q recordedRequest) bool { return q.Time.IsZero() })
}

// CheckPace says why the recording cannot be replayed at its own pace.
func (r *Recording) CheckPace() error {
	if !r.timed() {
		return badChoice(`--pace needs a "time" on every line, as ` + "`serve --record` writes it")
	}
	return nil
}

// model returns the model that most requests went to. A benchmark without a recording has none.
func (r *Recording) model() string {
	if r == nil {
		return ""
	}
	byModel := groupBy(r.requests, func(q recordedRequest) string { return q.Model })
	return slices.MaxFunc(byModel, func(a, b []recordedRequest) int { return len(a) - len(b) })[0].Model
}

// contextLength is what the first request asks Ollama for. The warm-up must ask the same, or
// that request would be timed with a reload.
func (r *Recording) contextLength() int {
	if r == nil {
		return 0
	}
	return r.requests[0].contextLength
}

func (r *Recording) warnOfSkipped(warn func(code, format string, args ...any)) {
	if r == nil {
		return
	}
	for _, line := range r.torn {
		warn("torn_line", "Line %d is cut short, and is left out. Delete it to silence this.", line)
	}
	if len(r.embeddings) > 0 {
		warn("embeddings_skipped", "Left out %s for embeddings, from line %d on, since they generate no tokens.",
			report.Count(len(r.embeddings), "request"), r.embeddings[0])
	}
}
