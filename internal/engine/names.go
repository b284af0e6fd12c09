package engine

import (
	"slices"
	"strings"
)

// Engines take names that their lists do not show.

// serves reports whether the engine is known to take a request for this model, or for none.
func (s *State) serves(name string) bool {
	if name == "" || s.Find(name) != nil {
		return true
	}
	switch s.Kind {
	case Ollama:
		return isCloudName(name) || s.Find(shortOllamaName(name)) != nil
	case MLXLM:
		return name == "default_model"
	default:
		return slices.ContainsFunc(s.Models, func(m Model) bool { return slices.Contains(m.otherNames, name) })
	}
}

// RunsElsewhere reports whether the engine passes requests for this model on to another machine.
func (s *State) RunsElsewhere(name string) bool {
	if m := s.Find(name); m != nil && m.Remote {
		return true
	}
	return s.Kind == Ollama && isCloudName(name) ||
		slices.ContainsFunc(s.Models, func(m Model) bool { return m.Remote && slices.Contains(m.otherNames, name) })
}

// isCloudName holds for a tag that sends the request to Ollama's service, with no pull beforehand.
func isCloudName(name string) bool {
	at := strings.LastIndex(name, ":")
	tag := strings.ToLower(name[at+1:])
	return at >= 0 && (tag == "cloud" || strings.HasSuffix(tag, "-cloud") && !strings.Contains(tag, "/"))
}

// shortOllamaName leaves out what Ollama's list does: the default registry and namespace, and the suffix :local.
func shortOllamaName(name string) string {
	name = strings.TrimSuffix(strings.ToLower(name), ":local")
	return strings.TrimPrefix(strings.TrimPrefix(name, "registry.ollama.ai/"), "library/")
}
