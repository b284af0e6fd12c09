package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/text"
)

// ErrCannotUnload is returned by Unload for an engine that has no call for it.
var ErrCannotUnload = errors.New("the engine has no call for that")

// A Loading is how long a model took to load, and by whose clock.
type Loading struct {
	Ms     float64
	Source record.Source
}

// Load readies a model where that takes a call of its own, with at least a context length.
// It returns nil if there was nothing to do: most engines load on first use or at their start.
func (e *Engine) Load(ctx context.Context, model string, contextLength int) (*Loading, error) {
	state := e.Refresh(ctx, 0)
	m, load := state.Find(model), state.Traits().load
	if m == nil || load == nil {
		return nil, nil
	}
	began, err := load(ctx, e, m, contextLength)
	if errors.Is(err, errNoSuchCall) || errors.Is(err, ErrCannotUnload) {
		return nil, nil // an older version, which loads on first use
	} else if err != nil || began.IsZero() {
		return nil, err
	}
	loading := &Loading{record.Millis(time.Since(began)), record.FromClient}
	e.Refresh(ctx, 0)
	return loading, nil
}

// Unload takes a model out of memory, and returns once the engine says that it is gone.
func (e *Engine) Unload(ctx context.Context, model string) error {
	state := e.Refresh(ctx, 0)
	m, traits := state.Find(model), state.Traits()
	switch {
	case m != nil && !record.Or(m.Loaded, true) && !traits.startsUnlisted:
		return nil // Ollama would unload a model of another name that has the same weights
	case m == nil || traits.unload == nil:
		return ErrCannotUnload
	}
	if err := traits.unload(ctx, e, m); errors.Is(err, errNoSuchCall) {
		return ErrCannotUnload
	} else if err != nil {
		return err
	}
	return e.awaitLoaded(ctx, m.ID, false)
}

var errNoSuchCall = errors.New("no such call")

func (e *Engine) command(ctx context.Context, path string, body any) error {
	answer, err := e.Ask(ctx, http.MethodPost, path, nil, body, true)
	if err != nil {
		return causeOf(err)
	}
	// LM Studio answers a path that it does not know with 200 and an error.
	var refusal struct{ Error string }
	switch {
	case answer.Status == http.StatusNotFound, answer.Decode(&refusal) && refusal.Error != "":
		return errNoSuchCall
	case answer.Status != http.StatusOK:
		return fmt.Errorf("status %d: %s", answer.Status, text.Name(string(answer.Body)))
	}
	return nil
}

// awaitLoaded polls, because Ollama and llama.cpp's router reply before they are done.
func (e *Engine) awaitLoaded(ctx context.Context, model string, loaded bool) error {
	for {
		state := e.Refresh(ctx, 0)
		switch m := state.Find(model); {
		case state.Holds(model) == loaded:
			return nil
		case !state.Up && state.Problem != timedOut:
			return errors.New(state.Problem)
		case m != nil && m.failure != "":
			return errors.New(m.failure)
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return errors.New("the engine did not finish in time")
		}
	}
}
