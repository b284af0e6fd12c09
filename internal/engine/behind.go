package engine

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"asiai-proxy/internal/dialect"
)

// SeeThroughProxies replaces each address at which another asiai-proxy answers with the engines behind that.
// It is for commands that look at the engines themselves, and must come before any other use of the registry.
func (r *Registry) SeeThroughProxies(ctx context.Context) {
	// A proxy that has just started takes up to a second.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	r.changing.Lock()
	defer r.changing.Unlock()
	behind := make([][]*Engine, len(r.all()))
	var asking sync.WaitGroup
	for i, e := range r.all() {
		asking.Go(func() { behind[i] = e.enginesBehind(ctx) })
	}
	asking.Wait()
	var all []*Engine
	for i, e := range r.all() {
		if behind[i] == nil {
			all = append(all, e)
		}
		for _, hidden := range behind[i] {
			if !slices.ContainsFunc(slices.Concat(r.all(), all), hidden.isSame) {
				all = append(all, hidden)
			}
		}
	}
	r.setPlaces(all)
}

func (e *Engine) isSame(other *Engine) bool {
	return e.port == other.port && e.URL.Path == other.URL.Path && (e.URL.Hostname() == other.URL.Hostname() || e.onLoopback() && other.onLoopback())
}

func (e *Engine) onLoopback() bool { return IsLoopback(e.URL.Hostname()) }

// enginesBehind returns nil unless the server is a proxy with engines.
func (e *Engine) enginesBehind(ctx context.Context) (engines []*Engine) {
	var health struct {
		Dropped map[string]int64 `json:"dropped_records"` // no engine says that
		Engines []struct{ Name, URL string }
	}
	answer, err := e.Ask(ctx, http.MethodGet, dialect.OwnPrefix+"health", nil, nil, true)
	if err != nil || !answer.Decode(&health) || health.Dropped == nil {
		return nil
	}
	tunneled, err := e.registry.isTunneled(e)
	here := e.local && !tunneled && err == nil
	for _, listed := range health.Engines {
		own, err := url.Parse(listed.URL)
		if err != nil {
			continue
		}
		name := ""
		if len(health.Engines) == 1 {
			name = e.givenName
		}
		hidden := e.registry.newEngine(Upstream{name, own}, "", e.detected)
		// Another host is not one that the user named, and only the proxy has an engine's key.
		if !here || !hidden.onLoopback() || hidden.needsKey(ctx) {
			isLocal := here && hidden.local
			hidden = e.registry.newEngine(Upstream{name, e.URL.JoinPath(dialect.PinPrefix, listed.Name)}, e.key, e.detected)
			hidden.local = isLocal
		}
		hidden.proxyName = e.givenName
		engines = append(engines, hidden)
	}
	return engines
}

func (e *Engine) needsKey(ctx context.Context) bool {
	answer, err := e.Ask(ctx, http.MethodGet, "/v1/models", nil, nil, false)
	if err != nil || answer.wantsKey() {
		return err == nil
	}
	// llama.cpp lists its models to anyone.
	if answer.Header.Get("Server") != "llama.cpp" {
		return false
	}
	answer, err = e.Ask(ctx, http.MethodGet, "/props", nil, nil, false)
	return err == nil && answer.wantsKey()
}
