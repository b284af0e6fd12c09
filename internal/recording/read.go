package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/text"
)

const (
	maxBytes    = 1 << 30
	maxRequests = 100_000
)

// A Recording is a file of requests, in the order they were sent.
type Recording struct {
	Requests         []Request
	Torn, Embeddings []int // the lines left out
}

// Read reads what `serve --record` wrote, or a file with one request body a line.
func Read(path string) (*Recording, error) {
	content, err := text.ReadFile(path, maxBytes)
	if err != nil {
		return nil, err
	}
	recording, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return recording, nil
}

// Parse is Read for a file's content.
func Parse(content []byte) (*Recording, error) {
	r := &Recording{}
	for number, rest := 1, content; len(rest) > 0; number++ {
		onward := rest
		line, after, _ := bytes.Cut(rest, []byte("\n"))
		rest, line = after, bytes.TrimSpace(line)
		if len(line) == 0 || string(line) == tornMark {
			continue
		}
		request, err := parseRequest(line)
		switch {
		case errors.Is(err, errEmbeddings):
			r.Embeddings = append(r.Embeddings, number)
		case err != nil && isCutShort(line, err) && (len(bytes.TrimSpace(rest)) == 0 && len(r.Requests) > 0 || bytes.HasPrefix(rest, []byte(tornMark))):
			r.Torn = append(r.Torn, number)
		case err != nil && line[0] == '[':
			return nil, fmt.Errorf("line %d starts a JSON array, but a replay needs one object a line; `jq -c '.[]'` writes that", number)
		case err != nil && isCutShort(line, err) && json.NewDecoder(bytes.NewReader(onward)).Decode(new(json.RawMessage)) == nil:
			return nil, fmt.Errorf("line %d starts an object of several lines, but a replay needs one object a line; `jq -c .` writes that", number)
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", number, err)
		case len(r.Requests) == maxRequests:
			return nil, fmt.Errorf("more than %d requests; split it", maxRequests)
		default:
			request.Number = number
			r.Requests = append(r.Requests, request)
		}
	}
	if len(r.Requests) == 0 {
		return nil, errors.New("no request in it")
	}
	// A recording is written as requests end.
	if r.IsTimed() {
		slices.SortStableFunc(r.Requests, func(a, b Request) int { return a.Time.Compare(b.Time) })
	}
	return r, nil
}

// isCutShort tells JSON that stops too soon from JSON that is wrong.
func isCutShort(line []byte, err error) bool {
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	return isSyntax && syntax.Offset >= int64(len(line)) &&
		!errors.As(json.NewDecoder(bytes.NewReader(line)).Decode(new(json.RawMessage)), &syntax) && line[0] == '{'
}

// IsTimed reports whether every request has its time.
func (r *Recording) IsTimed() bool {
	return !slices.ContainsFunc(r.Requests, func(q Request) bool { return q.Time.IsZero() })
}

// Model returns the model that most requests went to.
func (r *Recording) Model() string {
	byModel := lo.PartitionBy(r.Requests, func(q Request) string { return q.Model })
	return slices.MaxFunc(byModel, func(a, b []Request) int { return len(a) - len(b) })[0].Model
}
