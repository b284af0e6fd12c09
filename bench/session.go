package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stack"
	"asiai-proxy/probes/sensor"
	"asiai-proxy/proxy"
)

const (
	leastSpeedLimit = 80 // percent; below it no benchmark starts
	memoryPatience  = 30 * time.Second
	unloadPatience  = 15 * time.Second
	// MLX compiles its kernels for decoding only once it decodes.
	warmUpTokens = 32
)

// A session is the protocol around any measuring: choose, check, and for each contender warm up,
// unload and cool down.
type session struct {
	Options
	*client
	stack      *stack.Stack
	contenders []*contender
	forced     bool
	progress   *progress
	warn       func(code, format string, args ...any)
}

// openSession starts the stack's relay on a port of its own. likelyModel is tried if the user named none.
func openSession(ctx context.Context, s *stack.Stack, o Options, likelyModel string, warn func(code, format string, args ...any)) (*session, error) {
	se := &session{Options: o, stack: s, warn: warn, progress: &progress{out: o.Progress}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	se.client = &client{
		relay: "http://" + listener.Addr().String(), key: rand.Text(),
		transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true},
	}
	if err := s.Start(ctx, "bench", pipeline.Sink{Name: "benchmark", Write: se.collect}); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.Serve(listener, proxy.Config{Kind: record.Bench, APIKey: se.key}) // if it fails, so does each request
	select {
	case <-s.Registry.Ready():
	case <-ctx.Done():
		return se, nil
	}
	if err := se.choose(likelyModel); err != nil {
		return nil, err
	}
	return se, se.preflight(ctx)
}

// warnNow also shows a warning at once, while there is still time to stop and mend it.
func (s *session) warnNow(code, format string, args ...any) {
	s.warn(code, format, args...)
	message := fmt.Sprintf(format, args...)
	if s.progress.say("warning: " + message); s.Warned != nil {
		s.Warned(message)
	}
}

func (s *session) choose(likelyModel string) error {
	c, err := newChooser(s.stack.Registry, s.Engines, s.warnNow)
	if err != nil {
		return err
	}
	models := s.Models
	if len(models) == 0 {
		if found, _ := c.match(likelyModel, c.engines); likelyModel == "" || len(found) < len(c.engines) {
			if likelyModel, err = c.shared(); err != nil {
				return err
			}
		}
		models = []string{likelyModel}
		s.progress.say("Chose the model " + likelyModel + "; -m names another.")
	}
	s.contenders, err = c.choose(models)
	return err
}

// preflight refuses to measure on a machine that is short of memory or held back by heat.
func (s *session) preflight(ctx context.Context) error {
	local := keep(s.contenders, func(c *contender) bool { return c.local })
	if len(local) == 0 {
		return nil
	}
	var reasons []string
	machine := s.stack.Sampler.Refresh(ctx)
	if machine.Pressure == sensor.PressureCritical {
		reasons = append(reasons, "memory pressure is critical (close other programs, or unload models)")
	}
	if limit := record.Or(machine.ThermalSpeedLimit, 100); limit < leastSpeedLimit {
		reasons = append(reasons, fmt.Sprintf("the thermal level is %s, which is taken as a speed limit of %d%% (let the machine cool)", machine.Thermal, limit))
	}
	if s.forced = len(reasons) > 0; s.forced {
		if !s.Force {
			return fmt.Errorf("%w: %s; --force runs anyway and marks the results", ErrRefused, strings.Join(reasons, ", and "))
		}
		s.warnNow("forced", "Forced, although %s. The results are marked, and no regression check uses them.", strings.Join(reasons, ", and "))
	}
	table, err := s.stack.Sampler.Processes()
	if err != nil {
		s.warnNow("processes_unknown", "Duplicate engines could not be looked for: %v. See `asiai-proxy doctor`.", err)
		return nil
	}
	for _, alike := range groupBy(local, func(c *contender) engine.Kind { return c.kind }) {
		measured := len(groupBy(alike, func(c *contender) *engine.Engine { return c.engine }))
		if running := 1 + table.Engine(string(alike[0].kind), alike[0].engine.Port()).Duplicates; running > measured {
			s.warnNow("duplicate_process", "%d instances of %s are running. They compete for memory, and the wrong one may answer; stop those you are not measuring.",
				running, alike[0].kind)
		}
	}
	return nil
}

// inTurn gives each contender the machine to itself, as far as the engines allow.
func (s *session) inTurn(ctx context.Context, measure func(*contender)) {
	defer s.progress.close()
	for i, c := range s.contenders {
		if i > 0 {
			s.coolDown(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		measure(c)
		switch isLast := i == len(s.contenders)-1; {
		case isLast && c.found.SwapsModels() && c.found.Holds(c.Model): // it would only be loaded again
		case c.isUsersOwn():
			s.warn("cannot_unload", "%s stays in memory while others run, because LM Studio would not get all its settings back. If memory is tight, eject it first.", c)
		default:
			s.unload(ctx, c)
		}
	}
}

func (s *session) unload(ctx context.Context, c *contender) {
	if c.kind == engine.Reference {
		return
	}
	ctx, cancel := s.outlasting(ctx, unloadPatience)
	defer cancel()
	wasHeld := c.engine.Refresh(ctx, 0).Holds(c.Model)
	switch err := c.engine.Unload(ctx, c.Model); {
	case err == nil && !wasHeld:
	case err == nil:
		s.progress.show("Unloaded " + c.String())
	case errors.Is(err, engine.ErrCannotUnload) && !c.engine.State().Up: // what it holds is not known
	case errors.Is(err, engine.ErrCannotUnload) && len(s.contenders) == 1:
		s.progress.say(c.Engine + " cannot unload a model, so " + c.Model + " stays in memory.")
	case errors.Is(err, engine.ErrCannotUnload):
		s.warn("cannot_unload", "%s cannot unload a model, so its memory stays taken while others run. If memory is tight, run one engine at a time and use `asiai-proxy compare`.", c.Engine)
	default:
		s.warn("unload_failed", "%s did not unload %s: %v. Later results may suffer from it; restart the engine if memory is tight.", c.Engine, c.Model, err)
	}
}

// coolDown waits for the memory to come back, and only then for the heat to go.
func (s *session) coolDown(ctx context.Context) {
	for deadline := time.Now().Add(memoryPatience); ctx.Err() == nil; sleep(ctx, 500*time.Millisecond) {
		pressure := s.stack.Sampler.Refresh(ctx).Pressure
		if pressure == "" || pressure == sensor.PressureNormal {
			break
		}
		if time.Now().After(deadline) {
			s.warn("memory_not_freed", "Memory pressure was still %s after a wait of %s. Close other programs and run again.", pressure, memoryPatience)
			break
		}
		s.progress.show("Waiting for memory to be freed")
	}
	if s.Cooldown > 0 && ctx.Err() == nil {
		s.progress.show("Cooling down")
		sleep(ctx, s.Cooldown)
	}
	s.progress.paused(s.Cooldown)
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// patience is the longest silence allowed. A long prompt is read in silence, so it gets more.
func (s *session) patience(contextLength int) time.Duration {
	return s.Timeout * time.Duration(1+contextLength/(32*kilo))
}

// ask makes a request that is no run, and returns its record.
func (s *session) ask(ctx context.Context, c *contender, what call) (record.Record, error) {
	sent := s.send(ctx, c, what, s.Timeout)
	if ctx.Err() != nil {
		return record.Record{}, ctx.Err()
	}
	rec := sent.record()
	if rec.Outcome != record.OK {
		return rec, errors.New(problemOf(&rec))
	}
	return rec, nil
}

func problemOf(rec *record.Record) string {
	return strings.TrimSuffix(cmp.Or(rec.Error, string(rec.Outcome)), ".")
}

// warmUp loads the model and has it generate once, untimed. It returns the load time, if there was one.
func (s *session) warmUp(ctx context.Context, c *contender, contextLength int) (*engine.Loading, error) {
	s.progress.show("Warming up " + c.String())
	if c.found.SwapsModels() {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		// It would go on loading and evicting without us, after what it holds had been put back.
		var release context.CancelFunc
		ctx, release = s.outlasting(ctx, 2*s.Timeout) // for the load, and for the reply
		defer release()
	}
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	loading, err := c.engine.Load(limited, c.Model, contextLength)
	if err != nil {
		return nil, fmt.Errorf("loading the model failed: %w", err)
	}
	before := record.Or(c.engine.State().Find(c.Model), engine.Model{})
	rec, err := s.ask(ctx, c, c.chat(s.limit(warmUpTokens), contextLength, user("Count from one to fifty in words.")))
	if err != nil && rec.Outcome != record.Truncated { // a reply that broke off has still warmed the engine
		return nil, fmt.Errorf("the warm-up failed: %w", err)
	}
	c.warmUpPrompt = rec.PromptTokens
	reloads := c.kind == engine.Ollama && contextLength > 0 && contextLength != before.ContextLength
	switch {
	case loading != nil || record.Or(before.Loaded, true) && !reloads:
	case rec.LoadMs != nil:
		loading = &engine.Loading{Ms: *rec.LoadMs, Source: record.FromServer}
	case rec.TTFTClientMs != nil:
		loading = &engine.Loading{Ms: *rec.TTFTClientMs, Source: record.FromClient}
	}
	return loading, nil
}
