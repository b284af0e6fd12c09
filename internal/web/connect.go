package web

import (
	"encoding/json"
	"net/http"
	"strings"

	"asiai-proxy/internal/engine"
)

// connection is how to point an app at the proxy.
type connection struct {
	First       bool // nothing has been measured yet
	Origin      string
	Keyed, Demo bool
	Body        string // of a request to try, quoted for a shell
	Engines     []engine.Status
	NoneFound   string
}

func (s *site) connection(r *http.Request) connection {
	c := connection{Origin: "http://" + r.Host, Keyed: r.Header.Get("Authorization") != "", NoneFound: s.Registry.NoneFound()}
	c.Engines = statuses(s.Registry)
	c.Body, c.Demo = exampleBody(c.Engines), s.Demo
	return c
}

func exampleBody(engines []engine.Status) string {
	model, _ := json.Marshal(exampleModel(engines)) // a string always encodes
	body := `{"model": ` + string(model) + `,
  "stream": true, "max_tokens": 200, "messages": [
  {"role": "user", "content": "Why is the sky blue?"}]}`
	// The name is an engine's text. As a JSON escape, a quote in it cannot end the shell's string.
	return "'" + strings.ReplaceAll(body, "'", `\u0027`) + "'"
}

// exampleModel prefers a model that is loaded, so that trying it is quick and unloads nothing.
func exampleModel(engines []engine.Status) string {
	example := "MODEL"
	for _, e := range engines {
		for _, model := range e.Models {
			switch {
			case !e.Up || model.Embedding || model.Remote:
			case model.IsLoaded():
				return model.ID
			case example == "MODEL":
				example = model.ID
			}
		}
	}
	return example
}

func (s *site) connect(r *http.Request) (view, error) {
	return view{Template: "connect", Title: "Connect", Tab: "connect", Data: s.connection(r)}, nil
}
