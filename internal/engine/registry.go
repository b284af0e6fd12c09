package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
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

	"github.com/samber/lo"
)

const (
	pollInterval = 10 * time.Second
	// A look this recent serves a request that has somewhere to go.
	recently = 100 * time.Millisecond
	// measuredMark ends the Via entry of a process that measures its own requests.
	measuredMark = " (asiai-bench)"
)

// Options says where to look for engines.
type Options struct {
	Upstreams   []Upstream
	DetectPorts []int             // loopback ports, tried when there are no Upstreams
	Keys        map[string]string // by an upstream's given name, or by host:port
	Log         *slog.Logger
	// Measured tells any proxy between this process and an engine to keep no record of its requests.
	Measured bool
	// Tunneled, if set, reports whether host:port on this machine only leads to another.
	Tunneled func(address string) (bool, error)
}

// A Registry holds the engines and keeps their states current.
type Registry struct {
	places    atomic.Pointer[[]*Engine] // every address that is looked at
	known     atomic.Pointer[[]*Engine]
	ready     chan struct{}
	started   time.Time
	via       string
	transport *http.Transport
	log       *slog.Logger
	tunneled  func(address string) (bool, error)
	changing  sync.Mutex      // guards changes to the places, their states and names
	life      context.Context // of the looks, which outlast those who wait for them
	end       context.CancelFunc
}

// NewRegistry makes a registry. Nothing is probed until Refresh or Watch.
func NewRegistry(o Options) (*Registry, error) {
	r := &Registry{
		ready: make(chan struct{}), started: time.Now(), via: "1.1 asiai-" + rand.Text()[:8], log: o.Log, tunneled: o.Tunneled,
		transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	}
	if o.Measured {
		r.via += measuredMark
	}
	r.setPlaces(nil)
	for _, u := range o.Upstreams {
		if _, err := r.Add(u, cmp.Or(o.Keys[u.Name], o.Keys[u.URL.Host])); err != nil {
			return nil, err
		}
	}
	if len(o.Upstreams) == 0 {
		for _, port := range o.DetectPorts {
			at := func(host string) *Engine {
				u := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(port))}
				return r.newEngine(Upstream{URL: u}, o.Keys[u.Host], true)
			}
			v4, v6 := at("127.0.0.1"), at("::1")
			v6.twin = v4
			r.setPlaces(append(r.all(), v4, v6))
		}
	}
	// A key goes by what the user wrote, never by what a server claims to be.
	for name := range o.Keys {
		if !slices.ContainsFunc(r.all(), func(e *Engine) bool { return name == e.givenName || name == e.URL.Host }) {
			return nil, fmt.Errorf("--upstream-key is for %q, which is neither the NAME of an --upstream NAME=URL nor an engine's host:port", name)
		}
	}
	r.life, r.end = context.WithCancel(context.Background())
	return r, nil
}

// Add makes an engine known, also while the registry is in use. It is probed by its Refresh, or by the next look around.
func (r *Registry) Add(u Upstream, key string) (*Engine, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	hasName := func(e *Engine) bool { return e.givenName == u.Name || e.State().Kind != "" && e.Name() == u.Name }
	if u.Name != "" && slices.ContainsFunc(r.all(), hasName) {
		return nil, fmt.Errorf("two upstreams are named %q", u.Name)
	}
	e := r.newEngine(u, key, false)
	r.setPlaces(append(slices.Clone(r.all()), e))
	return e, nil
}

// Remove sends an engine no more requests, and frees its name. Those that it has go on.
func (r *Registry) Remove(e *Engine) {
	r.changing.Lock()
	defer r.changing.Unlock()
	r.setPlaces(lo.Without(r.all(), e))
}

func (r *Registry) all() []*Engine { return *r.places.Load() }

func (r *Registry) setPlaces(all []*Engine) {
	r.places.Store(&all)
	r.listKnown()
}

func (r *Registry) newEngine(u Upstream, key string, detected bool) *Engine {
	e := &Engine{URL: u.URL, givenName: u.Name, key: key, detected: detected, local: isThisMachine(u.URL.Hostname()), port: portOf(u.URL), registry: r}
	e.state.Store(&State{Name: cmp.Or(u.Name, u.URL.Host)})
	return e
}

func (r *Registry) isTunneled(e *Engine) (bool, error) {
	if !e.local || r.tunneled == nil {
		return false, nil
	}
	return r.tunneled(e.Address())
}

// Close ends the looks under way, and Watch.
func (r *Registry) Close() { r.end() }

// IsMeasured reports whether a Via header has the entry of a process that measures its own requests.
func IsMeasured(via []byte) bool { return bytes.Contains(via, []byte(measuredMark)) }

// Via returns this process's entry for the Via header, by which it knows its own requests.
func (r *Registry) Via() string { return r.via }

// Engines returns those that the user named and those that have been found, up or not.
func (r *Registry) Engines() []*Engine { return *r.known.Load() }

// Names returns the names of the Engines.
func (r *Registry) Names() []string {
	return lo.Map(r.Engines(), func(e *Engine, _ int) string { return e.Name() })
}

// hosts returns the addresses that are looked at. 127.0.0.1 stands for ::1 too.
func (r *Registry) hosts() (hosts []string) {
	for _, e := range r.all() {
		if e.twin == nil {
			hosts = append(hosts, e.URL.Host)
		}
	}
	return hosts
}

// Ready is closed once Watch has had its first look.
func (r *Registry) Ready() <-chan struct{} { return r.ready }

// AwaitFirstLook holds the requests that arrive right at the start until the engines are identified.
func (r *Registry) AwaitFirstLook() {
	select {
	case <-r.ready:
		return
	default:
	}
	patience := glanceTime // the slow one may be a server that no request needs
	if r.Only() != nil {
		patience = time.Second
	}
	if left := patience - time.Since(r.started); left > 0 {
		select {
		case <-r.ready:
		case <-time.After(left):
		}
	}
}

// Watch probes until Close, and logs each engine that starts, stops or changes.
func (r *Registry) Watch() {
	r.Refresh(r.life)
	close(r.ready)
	if len(r.Engines()) == 0 && r.life.Err() == nil {
		r.log.Warn(r.NoneFound() + " Still looking.")
	}
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		select {
		case <-r.life.Done():
			return
		case now := <-poll.C:
			for _, e := range r.all() {
				if e.occupied.Load() == 0 || !e.State().Up {
					e.lookSince(now)
				}
			}
		}
	}
}

// Refresh probes every address now.
func (r *Registry) Refresh(ctx context.Context) {
	r.lookAround(ctx, time.Now(), nil, fullPatience)
}

// Glance probes every address, and waits only for the servers that answer at once.
func (r *Registry) Glance() {
	r.lookAround(r.life, time.Now().Add(-recently), nil, func(e *Engine) time.Duration { return e.State().worthAGlance() })
}

// spared, as a patience, asks for no look at all.
const spared = -1

// lookAround has every address looked at since an instant. It waits for each as patience says, or until enough, if that is not nil.
func (r *Registry) lookAround(ctx context.Context, since time.Time, enough func() bool, patience func(*Engine) time.Duration) {
	all := r.all()
	seen, pending := make(chan struct{}, len(all)), 0
	for _, e := range all {
		wait := patience(e)
		if wait == spared {
			continue
		}
		// Begun here, so that the looks begin in the order of the engines.
		if l := e.lookSince(since); wait == 0 || l.ended.Load() && !l.began.Before(since) {
			continue
		}
		pending++
		go func() {
			e.awaitLook(ctx, since, patience)
			seen <- struct{}{}
		}()
	}
	for ; pending > 0 && (enough == nil || !enough()); pending-- {
		<-seen
	}
}

func (r *Registry) publish(e *Engine, s *State) {
	r.changing.Lock()
	defer r.changing.Unlock()
	before := e.State()
	s.Name = before.Name
	if s.Kind != before.Kind && e.givenName == "" {
		s.Name = r.freeName(e, s.Kind)
	}
	s.Probed = time.Now()
	e.state.Store(s)
	r.listKnown()
	switch {
	case !slices.Contains(r.Engines(), e):
	case s.Up && (!before.Up || s.Kind != before.Kind || s.Version != before.Version || s.Problem != before.Problem):
		r.log.Info("Found " + e.String() + ": " + s.Summary())
	case !s.Up && s.Problem != before.Problem && (!e.detected || before.Up):
		r.log.Warn("No answer from " + e.String() + ": " + s.Problem)
	}
}

// listKnown leaves out the usual ports that never had an engine, and one of each pair of twins.
func (r *Registry) listKnown() {
	var known []*Engine
	for _, e := range r.all() {
		switch last := len(known) - 1; {
		case e.detected && e.State().Kind == "":
		case last < 0 || known[last] != e.twin:
			known = append(known, e)
		case isUp(e) && !isUp(e.twin):
			known[last] = e
		}
	}
	r.known.Store(&known)
}

// freeName names an engine after its kind. Of two alike, the one that comes first keeps the plain name.
func (r *Registry) freeName(e *Engine, kind Kind) string {
	for _, name := range []string{string(kind), string(kind) + "-" + strconv.Itoa(e.port)} {
		if !slices.ContainsFunc(r.all(), func(other *Engine) bool {
			return other != e && other != e.twin && other.twin != e && other.Name() == name
		}) {
			return name
		}
	}
	return string(kind) + "-" + e.URL.Host
}
