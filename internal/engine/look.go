package engine

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
)

// A look runs by itself, and whoever needs it waits only as long as it is worth to them.
const (
	// An engine that is up and gives no answer for this long, beyond its usual time, has fallen silent.
	silenceTime = 3 * time.Second
	// Nobody waits longer for a server that is not known as an engine.
	strangerTime = 6 * time.Second
	// The look goes on, so that a slow engine is found and a stopped one is seen to go on.
	lookTimeout = 30 * time.Second
	// A look that takes longer is slow, and no request that can do without it waits.
	glanceTime = 500 * time.Millisecond
)

// A look is one probe of an engine's address. An engine has one under way at most.
type look struct {
	began   time.Time
	settled chan struct{} // closed once it has ended or is overdue
	ended   atomic.Bool
}

// lookSince returns the look under way, or the last if it began at since or later, or else a new one.
func (e *Engine) lookSince(since time.Time) *look {
	e.looking.Lock()
	defer e.looking.Unlock()
	if l := e.latest.Load(); l == nil || l.ended.Load() && l.began.Before(since) {
		l = &look{began: time.Now(), settled: make(chan struct{})}
		e.latest.Store(l)
		go e.run(l)
	}
	return e.latest.Load()
}

func fullPatience(*Engine) time.Duration { return lookTimeout }

// worthAGlance is the patience of a request that can do without the look.
func (s *State) worthAGlance() time.Duration {
	if s.isSlow() || s.Problem == noEngine {
		return 0
	}
	return glanceTime
}

// awaitLook waits for a look that begins at since or later, but for none that has lasted longer than patience says.
func (e *Engine) awaitLook(ctx context.Context, since time.Time, patience func(*Engine) time.Duration) {
	for {
		l := e.lookSince(since)
		if !l.await(ctx, patience(e)) || !l.began.Before(since) {
			return
		}
	}
}

func (l *look) await(ctx context.Context, patience time.Duration) (ended bool) {
	select {
	case <-l.settled:
	case <-time.After(time.Until(l.began.Add(patience))):
	case <-ctx.Done():
		return false
	}
	return l.ended.Load()
}

// Refresh probes the engine, unless that was begun within maxAge, and returns its state.
func (e *Engine) Refresh(ctx context.Context, maxAge time.Duration) *State {
	e.awaitLook(ctx, time.Now().Add(-maxAge), fullPatience)
	return e.State()
}

func (e *Engine) run(l *look) {
	ctx, cancel := context.WithTimeout(e.registry.life, lookTimeout)
	defer cancel()
	p, finished := &probe{ctx: ctx, engine: e, answers: map[string]*Answer{}}, make(chan struct{})
	var (
		found *State
		err   error
	)
	before := e.State()
	go func() {
		defer close(finished)
		if !e.yieldsToTwin() {
			found, err = p.examine(before)
		}
	}()
	select {
	case <-finished:
		defer close(l.settled)
	case <-time.After(before.patience()):
		if !before.Up || !p.answered.Load() {
			e.noteSilence()
		}
		close(l.settled)
		<-finished
	}
	defer l.ended.Store(true)
	if e.registry.life.Err() != nil || found == nil && err == nil {
		return
	}
	took := time.Since(l.began)
	if err != nil || found.Kind == "" {
		found = afterFailure(e.State(), err)
	}
	found.took = took
	if err != nil && !isTimeout(err) {
		found.took = 0 // what took the time is gone
	}
	if found.Kind != before.Kind && e.givenName == "" {
		e.awaitTurn()
	}
	e.registry.publish(e, found)
}

func (s *State) patience() time.Duration {
	if !s.Up {
		return strangerTime
	}
	return silenceTime + s.leeway()
}

// leeway is what an engine that is always slow gets on top of any patience.
func (s *State) leeway() time.Duration {
	const variation = 2 // between one look and the next
	return min(variation*s.took, strangerTime)
}

func (s *State) isSlow() bool { return s.took > glanceTime }

// yieldsToTwin reports whether an engine answers on the same port of 127.0.0.1, and so is most likely this one.
func (e *Engine) yieldsToTwin() bool {
	if e.twin == nil {
		return false
	}
	if l := e.twin.latest.Load(); l != nil {
		l.await(e.registry.life, e.twin.State().worthAGlance())
	}
	return e.twin.State().Up
}

// awaitTurn lets the engines listed earlier take their names first, unless they are slow to answer.
func (e *Engine) awaitTurn() {
	all := e.registry.all()
	for _, earlier := range all[:max(slices.Index(all, e), 0)] { // it may have been removed
		if l := earlier.latest.Load(); l != nil && earlier.twin == nil {
			l.await(e.registry.life, earlier.State().worthAGlance()/2) // the other half is for its own look
		}
	}
}

func isTimeout(err error) bool {
	network, isNetwork := errors.AsType[net.Error](err)
	return isNetwork && network.Timeout()
}

const noEngine = "something else answers on its port"

func afterFailure(before *State, err error) *State {
	after := *before
	switch {
	case err == nil:
		after.Up, after.Problem = false, noEngine
	case errors.Is(err, errSelf):
		after.Up, after.Problem = false, err.Error()
	case before.Up && isTimeout(err):
		// Had it been idle and silent, it would be down by now. It is busy.
	default:
		after.Up = false
		_, after.Problem = Cause(err)
	}
	return &after
}

// noteSilence takes an engine for down until it answers. One that has a request of ours may only be busy with it.
func (e *Engine) noteSilence() {
	silent := *e.State()
	if silent.Up && e.occupied.Load() > 0 {
		return
	}
	silent.Up, silent.Problem, silent.took = false, timedOut, lookTimeout
	e.registry.publish(e, &silent)
}

const (
	// An engine that has answered within this time is not asked whether it lives.
	trustTime = time.Second
	pingTime  = time.Second
)

// Heard notes that the engine has just answered.
func (e *Engine) Heard() {
	e.heard.Store(int64(time.Since(e.registry.started)))
	e.ignoredPing.Store(false)
}

// Responds reports whether the engine answers at all. The system accepts connections for a stopped process too.
func (e *Engine) Responds() bool {
	if time.Since(e.registry.started)-time.Duration(e.heard.Load()) < trustTime {
		return true
	}
	if !e.ignoredPing.Load() {
		ctx, cancel := context.WithTimeout(e.registry.life, pingTime+e.State().leeway())
		defer cancel()
		// A 404 costs every engine next to nothing, which a real route may not.
		_, err := e.Ask(ctx, http.MethodGet, "/asiai-proxy-ping", nil, nil, false)
		if err == nil {
			return true
		}
		if isTimeout(err) {
			e.ignoredPing.Store(true)
			e.noteSilence()
		}
	}
	e.lookSince(time.Now()) // which hears when it goes on
	return false
}
