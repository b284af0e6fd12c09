package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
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
// It returns nil if there was nothing to do: most engines load on first use or at their start,
// and Ollama takes its context length with each request.
func (e *Engine) Load(ctx context.Context, model string, contextLength int) (*Loading, error) {
	state, began := e.Refresh(ctx, 0), time.Now()
	m := state.Find(model)
	if m == nil || m.IsLoaded() && (state.Kind != LMStudio || contextLength <= m.ContextLength) {
		return nil, nil
	}
	var err error
	switch {
	case state.Router:
		if err = e.command(ctx, "/models/load", map[string]any{"model": m.ID}); err == nil {
			err = e.awaitLoaded(ctx, m.ID, true)
		}
	case state.Kind == LMStudio:
		// Loading a model that is loaded would add a second copy of it.
		if m.IsLoaded() {
			err = e.Unload(ctx, m.ID)
		}
		request := map[string]any{"model": m.ID}
		if began = time.Now(); contextLength > 0 {
			request["context_length"] = contextLength
		}
		if err == nil {
			err = e.command(ctx, "/api/v1/models/load", request)
		}
	default:
		return nil, nil
	}
	if errors.Is(err, errNoSuchCall) || errors.Is(err, ErrCannotUnload) {
		return nil, nil // an older version, which loads on first use
	} else if err != nil {
		return nil, err
	}
	loading := &Loading{record.Millis(time.Since(began)), record.FromClient}
	e.Refresh(ctx, 0)
	return loading, nil
}

// Unload takes a model out of memory, and returns once the engine says that it is gone.
func (e *Engine) Unload(ctx context.Context, model string) error {
	state := e.Refresh(ctx, 0)
	m, err := state.Find(model), ErrCannotUnload
	switch {
	case m == nil:
	case state.Kind == LlamaSwap: // also one that is still starting
		err = e.command(ctx, "/api/models/unload/"+escapedName(m.ID), nil)
	case m.Loaded != nil && !*m.Loaded:
		return nil // Ollama would unload a model of another name that has the same weights
	case state.Kind == Ollama:
		err = e.command(ctx, "/api/generate", map[string]any{"model": m.ID, "keep_alive": 0})
	case state.Router:
		err = e.command(ctx, "/models/unload", map[string]any{"model": m.ID})
	case state.Kind == LMStudio:
		for _, loaded := range m.instances { // none before 0.4.0, which brought the call
			if err = e.command(ctx, "/api/v1/models/unload", map[string]any{"instance_id": loaded.ID}); err != nil {
				break
			}
		}
	}
	if errors.Is(err, errNoSuchCall) {
		return ErrCannotUnload
	} else if err != nil {
		return err
	}
	return e.awaitLoaded(ctx, m.ID, false)
}

func escapedName(model string) string { return (&url.URL{Path: model}).EscapedPath() }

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
		if state.Holds(model) == loaded {
			return nil
		} else if !state.Up && state.Problem != timedOut {
			return errors.New(state.Problem)
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return errors.New("the engine did not finish in time")
		}
	}
}
