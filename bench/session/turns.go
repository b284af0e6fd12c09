package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/engine"
	"asiai-proxy/probes/sensor"
)

const (
	memoryPatience = 30 * time.Second
	memoryPoll     = 500 * time.Millisecond
	unloadPatience = 15 * time.Second
)

// Alternate returns things in their order for a round, which counts from 1. It is reversed each
// time, so that a machine that warms up or cools down favours none of them.
func Alternate[T any](round int, things []T) []T {
	things = slices.Clone(things)
	if round%2 == 0 {
		slices.Reverse(things)
	}
	return things
}

// Round gives each of the contenders a turn with the machine to itself, as far as the engines allow.
// A turn is ended by the next, or by LeavingAsFound, since only then is it known to be the last.
func (s *Session) Round(ctx context.Context, number int, contenders []*Contender, turn func(*Contender)) {
	for _, c := range Alternate(number, contenders) {
		if s.atTurn != nil && ctx.Err() == nil {
			s.endTurn(ctx)
			s.coolDown(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		s.atTurn = c
		turn(c)
	}
}

func (s *Session) endTurn(ctx context.Context) {
	c := s.atTurn
	s.atTurn = nil
	switch {
	case c.start != nil:
		s.stopVariant(c)
	case !c.isUsersOwn():
		s.Unload(ctx, c)
	case len(s.Contenders) > 1:
		s.Warnings.Add(warning.KeptForItsSettings.With(c, c.Found.Kind.Title()))
	}
}

// endLastTurn leaves a model loaded that would only be loaded again.
func (s *Session) endLastTurn(ctx context.Context) {
	if c := s.atTurn; c != nil && (c.start != nil || !c.Found.SwapsModels() || !c.Found.Holds(c.Model)) {
		s.endTurn(ctx)
	}
}

// isUsersOwn reports whether the engine still holds the model as the user loaded it, with settings that no call can give.
func (c *Contender) isUsersOwn() bool {
	return c.Found.Traits().LosesSettings && c.Found.Holds(c.Model) && c.Server.State().HoldsAs(c.Found.Find(c.Model))
}

func (s *Session) startVariant(ctx context.Context, c *Contender) error {
	at, stop, err := c.start(ctx)
	if err != nil {
		return err
	}
	if c.Server, err = s.Stack.Registry.Add(engine.Upstream{URL: at}, ""); err != nil {
		stop()
		return err
	}
	c.Found, c.stop = c.Server.Refresh(ctx, 0), stop
	if c.Found.Traits().Simulated && !s.Stack.Demo {
		return errors.New("it is the simulated engine, whose results need --demo")
	}
	return nil
}

func (s *Session) stopVariant(c *Contender) {
	if c.Server != nil {
		s.Stack.Registry.Remove(c.Server)
		c.stop()
		c.Server = nil
	}
}

// Unload frees a contender's memory, or warns that it could not.
func (s *Session) Unload(ctx context.Context, c *Contender) {
	if c.Found.Traits().Simulated {
		return
	}
	ctx, cancel := s.outlasting(ctx, unloadPatience)
	defer cancel()
	wasHeld := c.Server.Refresh(ctx, 0).Holds(c.Model)
	switch err := c.Server.Unload(ctx, c.Model); {
	case err == nil && !wasHeld:
	case err == nil:
		s.Tell(event.Unloaded{Contender: c.Contender})
	case !errors.Is(err, engine.ErrCannotUnload):
		s.Warnings.Add(warning.UnloadFailed.With(c.Engine, c.Model, err))
	case !c.Server.State().Up: // what it holds is not known
	case len(s.Contenders) == 1:
		s.tellStays.Do(func() { s.Tell(event.StaysLoaded{Contender: c.Contender}) })
	default:
		s.Warnings.Add(warning.CannotUnload.With(c.Engine))
	}
}

// coolDown waits for the memory to come back, and only then for the heat to go.
func (s *Session) coolDown(ctx context.Context) {
	for deadline := time.Now().Add(memoryPatience); ctx.Err() == nil; workload.Sleep(ctx, memoryPoll) {
		pressure := s.Stack.Sampler.Refresh(ctx).Pressure
		if pressure == "" || pressure == sensor.PressureNormal {
			break
		}
		if time.Now().After(deadline) {
			s.Warnings.Add(warning.MemoryNotFreed.With(pressure, memoryPatience))
			break
		}
		s.Tell(event.AwaitingMemory{})
	}
	if s.Cooldown > 0 && ctx.Err() == nil {
		s.Tell(event.CoolingDown{})
		workload.Sleep(ctx, s.Cooldown)
	}
	s.Tell(event.Paused(s.Cooldown))
}
