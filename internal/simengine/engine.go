// Package simengine is the reference engine: an OpenAI-style server whose timings are known and
// whose faults can be scripted. It stands in for a real engine in --demo and is the tests' ground truth.
package simengine

import (
	"encoding/json"
	"net"
	"net/http"
	"sync"
	"time"
)

// A Model is a set of speeds.
type Model struct {
	Name     string
	Latency  time.Duration // before any prompt is read
	Prefill  time.Duration // for each prompt token that is not cached
	Interval time.Duration // between output tokens
}

// DemoModels returns the models that an engine has unless it is given others.
func DemoModels() []Model {
	return []Model{
		{Name: "sim-fast", Latency: 30 * time.Millisecond, Prefill: 100 * time.Microsecond, Interval: 2500 * time.Microsecond},
		{Name: "sim-slow", Latency: 80 * time.Millisecond, Prefill: 400 * time.Microsecond, Interval: 10 * time.Millisecond},
	}
}

// Truth is when the engine really did what, on this process's clock.
type Truth struct {
	Received, FirstToken, LastToken time.Time
	Tokens                          int
	Cancelled                       bool // the client left first
}

// An Engine is a running reference engine.
type Engine struct {
	URL     string
	models  []Model
	server  *http.Server
	cache   promptCache
	machine machine
	truths  sync.Map // Script.ID to chan Truth
}

// Start serves the models, or DemoModels, on a free loopback port.
func Start(models ...Model) (*Engine, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if len(models) == 0 {
		models = DemoModels()
	}
	e := &Engine{URL: "http://" + listener.Addr().String(), models: models}
	e.machine.started = time.Now()
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/models", e.list)
	routes.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, object{"version": "1"}) })
	routes.HandleFunc("POST /v1/chat/completions", e.chat)
	routes.HandleFunc("POST /v1/completions", e.chat)
	e.server = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { _ = e.server.Serve(listener) }() // ends with Close
	return e, nil
}

// Close stops the engine at once, cutting its streams.
func (e *Engine) Close() error { return e.server.Close() }

// Truth waits for the end of the request whose script had this ID. Each can be asked for once.
func (e *Engine) Truth(id string) Truth {
	defer e.truths.Delete(id)
	return <-e.truthOf(id)
}

func (e *Engine) truthOf(id string) chan Truth {
	truth, _ := e.truths.LoadOrStore(id, make(chan Truth, 1))
	return truth.(chan Truth)
}

type object = map[string]any

func (e *Engine) list(w http.ResponseWriter, _ *http.Request) {
	models := make([]object, len(e.models))
	for i, m := range e.models {
		models[i] = object{"id": m.Name, "object": "model", "owned_by": "simulated"}
	}
	reply(w, http.StatusOK, object{"object": "list", "data": models})
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has left
}

func failure(message string) object { return object{"error": object{"message": message}} }
