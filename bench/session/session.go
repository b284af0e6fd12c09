// Package session is the protocol around any measuring: choose the contenders, check the machine, give each
// its turns between a warm-up and a cooldown, and leave the engines as they were found.
package session

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"

	"github.com/samber/lo"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/lineup"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/stack"
	"asiai-proxy/proxy"
)

// Hooks are what a caller gives beside the plan, which is only data.
type Hooks struct {
	Tell     event.Listener  // required
	Abandon  <-chan struct{} // if closed, the engines are not waited for to be as they were
	Variants []Variant       // if there are any, they are the contenders, and no running engine is touched
}

// A Variant is a contender whose engine runs only for its own turn, on this machine.
type Variant struct {
	result.Contender
	// Start returns once the engine answers at the URL. If it fails, it leaves nothing to stop.
	Start func(context.Context) (at *url.URL, stop func(), err error)
}

// A Contender is one model, with the engine to call.
type Contender struct {
	result.Contender
	Server *engine.Engine // nil for a variant outside its turn
	Found  *engine.State  // before its first request
	Local  bool           // its model runs on this machine

	start        func(context.Context) (*url.URL, func(), error) // for a variant
	stop         func()
	warmUpPrompt int // its tokens, which include the chat template; 0 if unknown
	warnedOf     []result.Disturbance
}

// A Session sends its requests through a relay of its own.
type Session struct {
	plan.Options
	Hooks
	client
	Stack      *stack.Stack
	Contenders []*Contender
	Forced     bool // the pre-flight check refused
	Warnings   *warning.List

	atTurn     *Contender
	tellStays  sync.Once
	isResigned bool // waiting for quiet was in vain, and no turn since has been quiet
}

// Open starts a stack that is open, and chooses the contenders. likelyModel is tried if the user named none.
// If ctx ends first, there are no contenders.
func Open(ctx context.Context, parts *stack.Stack, o plan.Options, hooks Hooks, likelyModel string, warnings *warning.List) (*Session, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Session{Options: o, Hooks: hooks, Stack: parts, Warnings: warnings}
	s.relay, s.key = "http://"+listener.Addr().String(), rand.Text()
	s.transport = &http.Transport{DisableCompression: true, DisableKeepAlives: true}
	if err := parts.Start(ctx, "bench", pipeline.Outlets{Sender: &s.client, Sinks: []pipeline.Sink{{Name: "benchmark", Write: s.collect}}}); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	parts.Serve(listener, proxy.Config{APIKey: s.key}) // if it fails, so does each request
	select {
	case <-parts.Registry.Ready():
	case <-ctx.Done():
		return s, nil
	}
	if err := s.choose(likelyModel); err != nil {
		return nil, err
	}
	return s, s.preflight(ctx)
}

// WarnNow also tells of a warning at once.
func (s *Session) WarnNow(w warning.Warning) {
	s.Warnings.Add(w)
	s.Tell(event.Warned(w))
}

func (s *Session) choose(likelyModel string) error {
	for _, v := range s.Variants {
		s.Contenders = append(s.Contenders, &Contender{Contender: v.Contender, Local: true, start: v.Start})
	}
	if len(s.Variants) > 0 {
		return nil
	}
	engines := s.Stack.Registry.Engines()
	if len(engines) == 0 {
		return errors.New(s.Stack.Registry.NoneFound())
	}
	entries, picked, err := lineup.Choose(engines, s.Options, likelyModel, s.WarnNow)
	if picked != "" {
		s.Tell(event.Chose{Model: picked})
	}
	for _, entry := range entries {
		state := entry.Engine.State()
		s.Contenders = append(s.Contenders, &Contender{
			Engine: state.Name, Model: entry.Model, Server: entry.Engine, Found: state,
			Local: entry.Engine.Local() && !state.RunsElsewhere(entry.Model),
		})
	}
	return err
}

// Standing returns the contenders whose engines are the user's own.
func (s *Session) Standing() []*Contender {
	return lo.Filter(s.Contenders, func(c *Contender, _ int) bool { return c.start == nil })
}

func (c *Contender) server() *engine.Engine { return c.Server }
