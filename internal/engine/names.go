package engine

import (
	"slices"
)

// Engines take names that their lists do not show.

// serves reports whether the engine is known to take a request for this model, or for none.
func (s *State) serves(name string) bool {
	takes := s.Traits().takes
	return name == "" || s.Find(name) != nil || takes != nil && takes(s, name) ||
		slices.ContainsFunc(s.Models, func(m Model) bool { return slices.Contains(m.otherNames, name) })
}

// ListsNothing holds for an engine that may have any model, since only a request can tell.
func (s *State) ListsNothing() bool { return len(s.Models) == 0 && !s.Traits().strictNames }

// RunsElsewhere reports whether the engine passes requests for this model on to another machine.
func (s *State) RunsElsewhere(name string) bool {
	if sendsAway := s.Traits().sendsAway; s.mayBeElsewhere || sendsAway != nil && sendsAway(name) {
		return true
	}
	if m := s.Find(name); m != nil { // which comes before a peer's model of that name
		return m.Remote
	}
	return slices.ContainsFunc(s.Models, func(m Model) bool { return m.Remote && slices.Contains(m.otherNames, name) })
}
