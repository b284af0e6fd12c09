package recording

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/text"
)

const (
	maxBytes    = 1 << 30
	maxRequests = 100_000
	// maxHistory bounds the requests made from conversations, each of which repeats the turns before it.
	maxHistory       = 256 << 20
	mostClientsNamed = 20
)

// A Recording is a file of requests, in the order they were sent.
type Recording struct {
	Requests         []Request
	Torn, Embeddings []int // the lines left out
}

// Read reads what `serve --record` wrote, or a JSON file of request bodies, conversations or a trace.
func Read(path string) (*Recording, error) { return ReadSome(path, "", 0) }

// ReadSome keeps only the requests of a client, if one is named, and of those the first limit, if that is not 0.
func ReadSome(path, client string, limit int) (*Recording, error) {
	content, err := text.ReadFile(path, maxBytes)
	if err != nil {
		return nil, err
	}
	recording, err := parseSome(content, client, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return recording, nil
}

// Parse is Read for a file's content.
func Parse(content []byte) (*Recording, error) { return parseSome(content, "", 0) }

func parseSome(content []byte, client string, limit int) (*Recording, error) {
	if format := foreignFormat(content); format != "" {
		return nil, fmt.Errorf("it looks like %s data, which is not read; %s", format, expected)
	}
	s := selection{client: client, limit: limit, others: map[string]bool{}}
	for e, err := range entries(content) {
		if err == nil {
			err = s.add(e)
		} else if !errors.Is(err, errTorn) {
			err = fmt.Errorf("%w; %s", err, expected)
		}
		switch {
		case errors.Is(err, errEmbeddings):
			s.Embeddings = append(s.Embeddings, e.line)
		case errors.Is(err, errTorn):
			s.Torn = append(s.Torn, e.line)
		case err != nil:
			return nil, e.blame(err)
		}
		if s.isFull() {
			break
		}
	}
	if len(s.Requests) == 0 {
		return nil, s.whyEmpty()
	}
	s.trim()
	return &s.Recording, nil
}

// A selection is a recording while it is read.
type selection struct {
	Recording
	client string
	limit  int

	others      map[string]bool // the clients passed over
	untimed     bool
	line, place int // of the last request
	history     int // bytes
}

func (s *selection) add(e entry) error {
	it, err := parseItem(e.json)
	if err != nil {
		return err
	}
	if e.line != s.line {
		s.line, s.place = e.line, 0
	}
	if s.client != "" && !strings.EqualFold(it.Client, s.client) {
		s.others[it.Client], s.place = true, s.place+1
		return nil
	}
	for r := range it.requests() {
		s.place++
		r.Number, r.Place = s.line, s.place
		s.Requests, s.untimed = append(s.Requests, r), s.untimed || r.Time.IsZero()
		if it.talk != nil {
			s.history += len(r.Body[dialect.MessagesKey])
		}
		switch {
		case len(s.Requests) > maxRequests && (s.limit == 0 || s.limit > maxRequests):
			return fmt.Errorf("more than %d requests; take fewer with --limit", maxRequests)
		case s.history > maxHistory:
			return fmt.Errorf("the conversations make more than %d MiB of requests, as each repeats the turns before it; take fewer with --limit", maxHistory>>20)
		case s.isFull():
			return nil
		case len(s.Requests) == 2*s.limit:
			s.trim()
		}
	}
	return nil
}

// isFull never holds for a timed file. That is written as requests end, so the first to be sent may stand last.
func (s *selection) isFull() bool { return s.untimed && s.limit > 0 && len(s.Requests) >= s.limit }

func (s *selection) trim() {
	if !s.untimed {
		slices.SortStableFunc(s.Requests, func(a, b Request) int { return a.Time.Compare(b.Time) })
	}
	if s.limit > 0 && len(s.Requests) > s.limit {
		s.Requests = slices.Delete(s.Requests, s.limit, len(s.Requests))
	}
}

func (s *selection) whyEmpty() error {
	if len(s.others) == 0 {
		return errors.New("no request in it")
	}
	delete(s.others, "")
	if len(s.others) == 0 {
		return fmt.Errorf("no request from %q; it names no clients", s.client)
	}
	names := lo.Map(lo.Slice(slices.Sorted(maps.Keys(s.others)), 0, mostClientsNamed), func(name string, _ int) string { return text.Name(name) })
	if len(s.others) > len(names) {
		names = append(names, "...")
	}
	return fmt.Errorf("no request from %q; its clients are %s", s.client, strings.Join(names, ", "))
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
