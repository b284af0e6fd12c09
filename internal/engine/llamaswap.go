package engine

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/samber/lo"
)

func describeLlamaSwap(p *probe, s *State) {
	if version := p.version("/api/version"); version != "0" { // which a build of one's own says
		s.Version = version
	}
	listed, selectors := s.Models, map[string][]string{}
	s.Models, s.mayBeElsewhere = nil, p.list.wantsKey()
	for i, m := range listed {
		meta := p.models[i].Meta.LlamaSwap
		m.Aliases, m.Remote = meta.Aliases, meta.Type == "peer"
		if bare, ofPeer := strings.CutPrefix(m.ID, meta.PeerID+"/"); m.Remote && ofPeer {
			m.otherNames = []string{bare}
		}
		if meta.Type == "selector" {
			selectors[m.ID] = meta.Targets
		}
		if meta.Type != "alias" && meta.Type != "profile" { // which only lead to another
			s.Models = append(s.Models, m)
		}
	}
	pins := lo.OmitByValues(p.llamaSwapPins(), []string{""})
	for _, target := range slices.Sorted(maps.Values(pins)) {
		if s.Find(target) == nil {
			s.Models = append(s.Models, Model{ID: target, Remote: s.RunsElsewhere(target)})
		}
	}
	p.markRunningOnLlamaSwap(s)
	for name, targets := range selectors { // which of them answers is not known beforehand
		m := s.Find(name)
		m.Loaded, m.Remote = nil, slices.ContainsFunc(targets, s.RunsElsewhere)
	}
	s.redirects = pins
}

// llamaSwapPins returns the names that the active profile sends to other models.
func (p *probe) llamaSwapPins() map[string]string {
	var answer struct {
		Active   string
		Profiles []struct {
			ID   string
			Pins map[string]string
		}
	}
	p.get("/api/profiles").Decode(&answer)
	for _, profile := range answer.Profiles {
		if profile.ID == answer.Active {
			return profile.Pins
		}
	}
	return nil
}

func (p *probe) markRunningOnLlamaSwap(s *State) {
	var processes struct {
		Running []struct{ Model, State string }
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
