// Package engine finds the LLM engines, tells them apart and keeps up with what they serve.
package engine

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// An Engine is one address at which an engine runs, or may. What is there is in its State.
type Engine struct {
	URL *url.URL // with a path prefix or none, and no trailing slash

	givenName   string
	proxyName   string // that the user gave to the proxy in front of it
	key         string
	detected    bool // a usual port, which counts only while an engine is seen there
	local       bool
	port        int
	state       atomic.Pointer[State]
	twin        *Engine // for a usual port of ::1, the same port of 127.0.0.1
	registry    *Registry
	looking     sync.Mutex // guards the start of a look
	latest      atomic.Pointer[look]
	heard       atomic.Int64 // when it last answered, in nanoseconds since the registry's start
	ignoredPing atomic.Bool  // and has said nothing since
	occupied    atomic.Int32
}

// A State is what a probe found. It is never changed once published.
type State struct {
	Name    string `json:"name"`
	Kind    Kind   `json:"kind,omitempty"` // empty until the engine has answered once
	Version string `json:"version,omitempty"`
	Up      bool   `json:"up"`
	Problem string `json:"problem,omitempty"` // why it is down, or why its models are not known
	// Models outlives the engine, so that a request for one of them can say which engine is down.
	Models []Model `json:"models,omitempty"`
	// Router is set for llama.cpp's router mode, which loads models by name.
	Router bool `json:"router,omitempty"`
	// Slots is how many requests the engine says it runs at once; 0 when it does not say.
	Slots  int       `json:"slots,omitempty"`
	Probed time.Time `json:"-"`

	signature      string
	took           time.Duration      // the last look
	tunneled       bool               // its port leads to another machine
	tunnelUnknown  bool               // so the next look asks again
	mayBeElsewhere bool               // any model, since it has peers and will not list them
	redirects      map[string]string  // names that it takes for others, before any model's own
	answers        map[string]*Answer // of that look, by path
}

// A Model is one model that an engine offers. Zero values mean that the engine does not say.
type Model struct {
	ID            string    `json:"id"`
	Aliases       []string  `json:"aliases,omitempty"` // for LM Studio, the ids of its loaded instances
	Format        string    `json:"format,omitempty"`
	Quantization  string    `json:"quantization,omitempty"`
	Runner        string    `json:"runner,omitempty"`    // as loaded
	Embedding     bool      `json:"embedding,omitempty"` // or of another type that does not chat
	Remote        bool      `json:"remote,omitempty"`    // some or all of it may run on another machine
	Loaded        *bool     `json:"loaded,omitempty"`
	Asleep        bool      `json:"asleep,omitempty"`         // out of memory until the next request, with its server running
	ContextLength int       `json:"context_length,omitempty"` // as loaded
	MemoryBytes   int64     `json:"memory_bytes,omitempty"`   // as loaded, VRAMBytes included
	VRAMBytes     int64     `json:"vram_bytes,omitempty"`
	Expires       time.Time `json:"expires,omitzero"`

	loading    bool
	failure    string     // how its server last ended; that of a load which was just asked for has failed
	instances  []instance // LM Studio's
	otherNames []string   // that lead to it, but may mean other weights or another model as well
}

// An instance is one loaded copy of a model.
type instance struct {
	ID     string
	Config map[string]any
}

// Traits returns those of the engine's kind.
func (s *State) Traits() *Traits { return s.Kind.Traits() }

// Answered returns what the engine said to a GET of path at the last look, or nil.
func (s *State) Answered(path string) *Answer { return s.answers[path] }

// IsLoaded reports whether the engine says that the model is in memory.
func (m *Model) IsLoaded() bool { return m.Loaded != nil && *m.Loaded }

// State returns the latest findings.
func (e *Engine) State() *State { return e.state.Load() }

// A Status is a State with its address, to be shown.
type Status struct {
	*State
	URL string `json:"url"`
}

// Status returns the latest findings and where they are from.
func (e *Engine) Status() Status { return Status{e.State(), e.URL.String()} }

// Name returns the name by which users pin and see the engine.
func (e *Engine) Name() string { return e.State().Name }

// IsBehind reports whether the engine was found behind a proxy that the user gave this name.
func (e *Engine) IsBehind(name string) bool { return name != "" && e.proxyName == name }

// Key returns the engine's own API key, if one was configured.
func (e *Engine) Key() string { return e.key }

// WasDown reports whether a probe has found the engine down; before the first, that is not known.
func (e *Engine) WasDown() bool {
	s := e.State()
	return !s.Up && !s.Probed.IsZero()
}

// Occupy spares the engine the routine probes until Vacate: they would take time from the work being measured.
func (e *Engine) Occupy() { e.occupied.Add(1) }

// Vacate undoes one Occupy.
func (e *Engine) Vacate() { e.occupied.Add(-1) }

// Local reports whether the engine runs on this machine.
func (e *Engine) Local() bool { return e.local && !e.State().tunneled }

// Port returns the engine's TCP port.
func (e *Engine) Port() int { return e.port }

// Address returns the host and port to dial.
func (e *Engine) Address() string { return net.JoinHostPort(e.URL.Hostname(), strconv.Itoa(e.port)) }

// String names the engine and its place, for messages.
func (e *Engine) String() string {
	if name := e.Name(); name != e.URL.Host {
		return name + " at " + e.URL.String()
	}
	return "the engine at " + e.URL.String()
}

// Summary describes an engine that is up, in a few words.
func (s *State) Summary() string {
	models := fmt.Sprintf("%d models", len(s.Models))
	if len(s.Models) == 1 {
		models = "model " + s.Models[0].ID
	}
	return strings.TrimSpace(string(s.Kind)+" "+s.Version) + ", " + cmp.Or(s.Problem, models)
}

// ModelName returns a model's name as records have it: Ollama treats "x" and "x:latest" as one.
func ModelName(name string) string { return strings.TrimSuffix(name, ":latest") }

// Find returns the model that the engine lists under this name, or nil.
func (s *State) Find(name string) *Model {
	name = ModelName(cmp.Or(s.redirects[name], name))
	var otherCase *Model
	for i := range s.Models {
		m := &s.Models[i]
		if m.ID == name {
			return m
		}
		if strings.EqualFold(m.ID, name) {
			otherCase = m
		}
		if slices.Contains(m.Aliases, name) {
			return m
		}
	}
	return otherCase
}

// Holds reports whether the engine lists a model of this name as loaded.
func (s *State) Holds(name string) bool {
	m := s.Find(name)
	return m != nil && m.IsLoaded()
}

// SwapsModels reports whether the engine loads and unloads models as asked, and lists which it holds.
func (s *State) SwapsModels() bool { return s.Router || s.Traits().swaps }

// MayLoad reports whether a request for the model could have to wait for its load. The model is
// nil if it is not listed, as when it has only just been downloaded.
func (s *State) MayLoad(m *Model) bool {
	if m != nil && m.Loaded != nil {
		return !*m.Loaded
	}
	return s.Traits().loadsUnseen || s.SwapsModels()
}

// ServedModel returns the name of the model that answered a request for asked with a reply naming
// replied. Either may be empty, or a name that the engine took without using it.
func (s *State) ServedModel(asked, replied string) string {
	if s.Traits().renames && asked != "" {
		replied = ""
	}
	if m := cmp.Or(s.Find(replied), s.Find(asked)); m != nil && (replied == "" || !s.Traits().ignoresNames || m.ID == replied) {
		return m.ID
	}
	if replied == "" && s.Traits().ignoresNames && !s.Router && len(s.Models) == 1 {
		return s.Models[0].ID
	}
	return ModelName(cmp.Or(replied, asked))
}

// IsLoopback reports whether host, a name or an address, can only mean this machine.
func IsLoopback(host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	address, err := netip.ParseAddr(host)
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || err == nil && address.IsLoopback()
}

func isThisMachine(host string) bool {
	address, err := netip.ParseAddr(host)
	if IsLoopback(host) || err != nil || address.IsUnspecified() {
		return IsLoopback(host) || address.IsUnspecified()
	}
	own, _ := net.InterfaceAddrs() // with none known, the engine gets no machine readings
	for _, a := range own {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr() == address {
			return true
		}
	}
	return false
}
