package session

import (
	"context"
	"fmt"

	"asiai-proxy/bench/result"

	"asiai-proxy/bench/event"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// MLX compiles its kernels for decoding only once it decodes.
const warmUpTokens = 32

// WarmUp starts a variant, loads the model and has it generate once, untimed.
// It returns the load time, if there was one.
func (s *Session) WarmUp(ctx context.Context, c *Contender, contextLength int) (*engine.Loading, error) {
	s.Tell(event.WarmingUp{Contender: c.Contender})
	if c.Server == nil {
		if err := s.startVariant(ctx, c); err != nil {
			return nil, fmt.Errorf("starting the engine failed: %w", err)
		}
	}
	if c.Found.SwapsModels() {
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
	loading, err := c.Server.Load(limited, c.Model, contextLength)
	if err != nil {
		return nil, fmt.Errorf("loading the model failed: %w", err)
	}
	before := record.Or(c.Server.State().Find(c.Model), engine.Model{})
	rec, err := s.Ask(ctx, c, c.Found.Kind.Chat(c.Model, s.Limit(warmUpTokens), contextLength, dialect.User("Count from one to fifty in words.")), nil)
	if err != nil && rec.Outcome != record.Truncated { // a reply that broke off has still warmed the engine
		return nil, fmt.Errorf("the warm-up failed: %w", err)
	}
	c.warmUpPrompt = record.Or(rec.PromptTokens, 0)
	reloads := c.Found.Traits().ContextByRequest && contextLength > 0 && contextLength != before.ContextLength
	switch {
	case loading != nil || record.Or(before.Loaded, true) && !reloads:
	case rec.LoadMs != nil:
		loading = &engine.Loading{Ms: *rec.LoadMs, Source: record.FromServer}
	case rec.TTFTClientMs != nil:
		loading = &engine.Loading{Ms: *rec.TTFTClientMs, Source: record.FromClient}
	}
	return loading, nil
}

// SettingsOf returns those of a contender that has been warmed up.
func (s *Session) SettingsOf(ctx context.Context, c *Contender) result.Settings {
	state := c.Server.Refresh(ctx, 0)
	settings := result.Settings{ContextLength: record.Or(state.Find(c.Model), engine.Model{}).ContextLength, Slots: state.Slots}
	if c.Local && !state.Traits().Simulated {
		settings.Flags = s.Stack.Sampler.EngineFlags(state.Kind, c.Server.Address())
	}
	return settings
}
