// Package web serves the proxy's own routes: the page, the Prometheus metrics and the health check.
// It also writes the page's charts and tables as a file that stands alone.
package web

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"time"

	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/store"
	"asiai-proxy/proxy"
)

// At most this many views are built at once, so that no number of open tabs takes the relay's CPU and memory.
const mostViewsAtOnce = 2

type site struct {
	*stack.Stack
	now   func() time.Time
	turns chan struct{}
}

// Handler serves what is under proxy.OwnPrefix. The proxy has checked Host, key and origin before.
func Handler(s *stack.Stack) http.Handler { return handler(s, time.Now) }

func handler(parts *stack.Stack, now func() time.Time) http.Handler {
	s := &site{Stack: parts, now: now, turns: make(chan struct{}, mostViewsAtOnce)}
	routes := http.NewServeMux()
	get := func(path string, h http.Handler) { routes.Handle("GET "+proxy.OwnPrefix+path, h) }
	get("metrics", s.Telemetry.PrometheusHandler())
	get("health", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = report.WriteJSON(w, healthOf(parts)) // into memory
	}))
	get("live", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { s.send(w, http.StatusOK, "live", s.live()) }))
	get("{$}", s.serve(s.overview))
	get("requests", s.serve(s.requests))
	get("requests/{id}", s.serve(s.request))
	get("benchmarks", s.serve(s.benchmarks))
	get("benchmarks/{id}", s.serve(s.benchmark))
	get("compare", s.serve(s.compare))
	get("connect", s.serve(s.connect))
	get("", s.serve(func(r *http.Request) (view, error) {
		return view{}, refusal{http.StatusNotFound, "There is no page at " + r.URL.Path + "."}
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		routes.ServeHTTP(w, r)
	})
}

// A view is the main part of a page: a template, and what it is given.
type view struct {
	Template, Title, Tab string
	Data                 any
	Follows              bool // it is fetched again as requests are stored
}

// A refusal is a request for a page that cannot be.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

func (s *site) serve(build func(*http.Request) (view, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.Registry.AwaitFirstLook()
		s.turns <- struct{}{}
		defer func() { <-s.turns }()
		// Read first, so that a request stored while the view is built makes the view stale.
		p := page{Live: s.live(), Version: s.Version, Zone: s.now().Format("MST")}
		built, err := build(r)
		status := http.StatusOK
		p.view = built
		if err != nil {
			status, p.view = problem(err)
			p.Follows = built.Follows // so that an open page recovers with the database
		} else if d, ok := p.Data.(document); ok && r.URL.Query().Has("file") {
			p = reportPage(d.Document)
		}
		s.send(w, status, "page", p)
	}
}

func problem(err error) (int, view) {
	status, reason := http.StatusServiceUnavailable, "The database cannot be read: "+err.Error()+". Traffic is not affected."
	if refused, ok := errors.AsType[refusal](err); ok {
		status, reason = refused.status, refused.reason
	} else if errors.Is(err, store.ErrNotFound) {
		status, reason = http.StatusNotFound, "The database has no such entry ("+err.Error()+"). It may have made way for newer ones."
	}
	title := http.StatusText(status)
	return status, view{Template: "problem", Title: title, Data: struct{ Title, Reason string }{title, reason}}
}

func (s *site) send(w http.ResponseWriter, status int, name string, data any) {
	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, name, data); err != nil {
		http.Error(w, "A bug keeps this page from being shown: "+err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(body.Len()))
	header.Set("Content-Security-Policy", inlined().Policy+"; connect-src 'self'; form-action 'self'; frame-ancestors 'none'")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // into memory
}
