package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	pollInterval = 10 * time.Second
	probeTimeout = 3 * time.Second
	// A request that finds no engine, or not its model, asks for a new look, but no more often than this.
	minProbeGap = 250 * time.Millisecond
)

// Options says where to look for engines.
type Options struct {
	Upstreams   []Upstream
	DetectPorts []int             // loopback ports, tried when there are no Upstreams
	Keys        map[string]string // by an upstream's given name, or by host:port
	Log         *slog.Logger
}

// A Registry holds the engines and keeps their states current.
type Registry struct {
	all          []*Engine
	known        atomic.Pointer[[]*Engine]
	ready        chan struct{}
	started      time.Time
	via          string
	transport    *http.Transport
	log          *slog.Logger
	naming       sync.Mutex
	lastUnlisted atomic.Pointer[string]
}

// NewRegistry makes a registry. Nothing is probed until Refresh or Watch.
func NewRegistry(o Options) (*Registry, error) {
	r := &Registry{
		ready: make(chan struct{}), started: time.Now(), via: "1.1 asiai-" + rand.Text()[:8], log: o.Log,
		transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	}
	upstreams := o.Upstreams
	if len(upstreams) == 0 {
		for _, port := range o.DetectPorts {
			upstreams = append(upstreams, Upstream{URL: &url.URL{Scheme: "http", Host: "127.0.0.1:" + strconv.Itoa(port)}})
		}
	}
	for _, u := range upstreams {
		if u.Name != "" && slices.ContainsFunc(r.all, func(e *Engine) bool { return e.givenName == u.Name }) {
			return nil, fmt.Errorf("two upstreams are named %q", u.Name)
		}
		e := &Engine{
			URL: u.URL, givenName: u.Name, key: cmp.Or(o.Keys[u.Name], o.Keys[u.URL.Host]), detected: len(o.Upstreams) == 0,
			local: isThisMachine(u.URL.Hostname()), port: portOf(u.URL), registry: r, probing: make(chan struct{}, 1),
		}
		e.state.Store(&State{Name: cmp.Or(u.Name, u.URL.Host)})
		r.all = append(r.all, e)
	}
	// A key goes by what the user wrote, never by what a server claims to be.
	for name := range o.Keys {
		if !slices.ContainsFunc(r.all, func(e *Engine) bool { return name == e.givenName || name == e.URL.Host }) {
			return nil, fmt.Errorf("--upstream-key is for %q, which is neither the NAME of an --upstream NAME=URL nor an engine's host:port", name)
		}
	}
	r.listKnown()
	return r, nil
}

// Via returns this process's entry for the Via header, by which it knows its own requests.
func (r *Registry) Via() string { return r.via }

// Engines returns those that the user named and those that have been found, up or not.
func (r *Registry) Engines() []*Engine { return *r.known.Load() }

// Names returns the names of the Engines.
func (r *Registry) Names() (names []string) {
	for _, e := range r.Engines() {
		names = append(names, e.Name())
	}
	return names
}

// Places returns the addresses that are looked at.
func (r *Registry) Places() []string {
	places := make([]string, len(r.all))
	for i, e := range r.all {
		places[i] = e.URL.Host
	}
	return places
}

// Ready is closed once Watch has had its first look.
func (r *Registry) Ready() <-chan struct{} { return r.ready }

// Watch probes until ctx ends, and logs each engine that starts, stops or changes.
func (r *Registry) Watch(ctx context.Context) {
	r.Refresh(ctx)
	close(r.ready)
	if len(r.Engines()) == 0 && ctx.Err() == nil {
		r.log.Warn(r.NoneFound() + " Still looking.")
	}
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
			r.refresh(ctx, 0, func(e *Engine) bool { return e.occupied.Load() > 0 && e.State().Up })
		}
	}
}

// Refresh probes every address now.
func (r *Registry) Refresh(ctx context.Context) {
	r.refresh(ctx, 0, func(*Engine) bool { return false })
}

func (r *Registry) refresh(ctx context.Context, maxAge time.Duration, spare func(*Engine) bool) {
	var (
		probes  sync.WaitGroup
		earlier []chan struct{}
	)
	for _, e := range slices.DeleteFunc(slices.Clone(r.all), spare) {
		done, before := make(chan struct{}), earlier
		earlier = append(earlier, done)
		probes.Go(func() {
			defer close(done)
			e.refresh(ctx, maxAge, before)
		})
	}
	probes.Wait()
}

// Refresh probes the engine, unless that was done within maxAge, and returns its state.
func (e *Engine) Refresh(ctx context.Context, maxAge time.Duration) *State {
	return e.refresh(ctx, maxAge, nil)
}

func (e *Engine) refresh(ctx context.Context, maxAge time.Duration, earlier []chan struct{}) *State {
	select {
	case e.probing <- struct{}{}:
		defer func() { <-e.probing }()
	case <-ctx.Done():
		return e.State()
	}
	before := e.State()
	if time.Since(before.Probed) < maxAge {
		return before
	}
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found, err := look(limited, e, before)
	if ctx.Err() != nil {
		return before
	}
	if err != nil || found.Kind == "" {
		found = afterFailure(before, err)
	}
	if found.Kind != before.Kind && e.givenName == "" {
		awaitTurn(earlier)
	}
	found.Probed = time.Now()
	e.registry.publish(e, found)
	return found
}

// awaitTurn lets the engines listed earlier take their names first, unless they are slow to answer.
func awaitTurn(earlier []chan struct{}) {
	patience := time.After(300 * time.Millisecond)
	for _, done := range earlier {
		select {
		case <-done:
		case <-patience:
			return
		}
	}
}

func afterFailure(before *State, err error) *State {
	after := *before
	var network net.Error
	switch after.timedOut = errors.As(err, &network) && network.Timeout(); {
	case err == nil:
		after.Up, after.Problem = false, "something else answers on its port"
	case errors.Is(err, errSelf):
		after.Up, after.Problem = false, err.Error()
	case before.Up && after.timedOut:
		// An engine that is busy generating may not answer; it is not down.
	default:
		after.Up = false
		_, after.Problem = Cause(err)
	}
	return &after
}

func (r *Registry) publish(e *Engine, s *State) {
	r.naming.Lock()
	defer r.naming.Unlock()
	before := e.State()
	if s.Name = before.Name; s.Kind != before.Kind && e.givenName == "" {
		s.Name = r.freeName(e, s.Kind)
	}
	e.state.Store(s)
	r.listKnown()
	switch {
	case s.Up && (!before.Up || s.Kind != before.Kind || s.Version != before.Version || s.Problem != before.Problem):
		r.log.Info("Found " + e.String() + ": " + s.Summary())
	case !s.Up && s.Problem != before.Problem && (!e.detected || before.Up):
		r.log.Warn("No answer from " + e.String() + ": " + s.Problem)
	}
}

func (r *Registry) listKnown() {
	known := slices.DeleteFunc(slices.Clone(r.all), func(e *Engine) bool { return e.detected && e.State().Kind == "" })
	r.known.Store(&known)
}

// freeName names an engine after its kind. Of two alike, the one that comes first keeps the plain name.
func (r *Registry) freeName(e *Engine, kind Kind) string {
	for _, name := range []string{string(kind), string(kind) + "-" + strconv.Itoa(e.port)} {
		if !slices.ContainsFunc(r.all, func(other *Engine) bool { return other != e && other.Name() == name }) {
			return name
		}
	}
	return string(kind) + "-" + e.URL.Host
}
