package engine

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

func describeLlamaSwap(p *probe, s *State) {
	var processes struct {
		Running []struct{ Model, State string }
	}
	s.Version = p.version("/api/version")
	for i, listed := range p.models {
		m, meta := &s.Models[i], listed.Meta.LlamaSwap
		m.Aliases, m.Remote = meta.Aliases, meta.Type == "peer"
		if bare, ofPeer := strings.CutPrefix(m.ID, meta.PeerID+"/"); m.Remote && ofPeer {
			m.otherNames = []string{bare}
		}
	}
	if !p.get("/running").Decode(&processes) {
		return
	}
	for _, process := range processes.Running {
		if s.Find(process.Model) == nil { // it is unlisted
			s.Models = append(s.Models, Model{ID: process.Model})
		}
	}
	for i := range s.Models {
		s.Models[i].Loaded = new(slices.Contains(processes.Running, struct{ Model, State string }{s.Models[i].ID, "ready"}))
	}
}

func unloadLlamaSwap(ctx context.Context, e *Engine, m *Model) error {
	return e.command(ctx, "/api/models/unload/"+escapedName(m.ID), nil)
}

// reloadLlamaSwap relies on any request to a model's own server starting that.
func reloadLlamaSwap(ctx context.Context, e *Engine, m *Model) error {
	if _, err := e.Ask(ctx, http.MethodGet, "/upstream/"+escapedName(m.ID)+"/health", nil, nil, true); err != nil {
		return causeOf(err)
	}
	if !e.Refresh(ctx, 0).Holds(m.ID) {
		return errors.New("it did not start")
	}
	return nil
}

func escapedName(model string) string { return (&url.URL{Path: model}).EscapedPath() }
