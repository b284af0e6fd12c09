package web

import (
	"maps"
	"net/url"

	"asiai-proxy/internal/store"
	"asiai-proxy/proxy"
)

// A selection is a list's path and query, from which links to narrower and wider lists are made.
type selection struct {
	path  string
	query url.Values
}

// A link leads to another view. One without a URL is only text.
type link struct {
	Text, URL string
	Current   bool
}

// selectionOf keeps the given keys of a query.
func selectionOf(path string, query url.Values, keys ...string) selection {
	s := selection{path, url.Values{}}
	for _, key := range keys {
		if value := query.Get(key); value != "" {
			s.query.Set(key, value)
		}
	}
	return s
}

// with returns the URL of the selection with keys set to values. An empty value removes its key.
func (s selection) with(pairs ...string) string {
	query := maps.Clone(s.query)
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return (&url.URL{Path: proxy.OwnPrefix + s.path, RawQuery: query.Encode()}).String()
}

func (s selection) filter() store.Filter {
	return store.Filter{Engine: s.query.Get("engine"), Model: s.query.Get("model"), Client: s.query.Get("client")}
}

// chips returns a link for each filter, which lifts it.
func (s selection) chips() (chips []link) {
	for _, key := range []string{"engine", "model", "client", "finding", "outcome"} {
		if value := s.query.Get(key); value != "" {
			chips = append(chips, link{Text: key + ": " + value, URL: s.with(key, "")})
		}
	}
	return chips
}
