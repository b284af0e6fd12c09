package web

import (
	"runtime"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/stack"
)

// health is the answer to /_asiai/health. Its status is about the proxy, which is well even with no engine.
type health struct {
	Status     string           `json:"status"`
	Version    string           `json:"version"`
	Engines    []engine.Status  `json:"engines"`
	Active     int              `json:"active_requests"`
	Dropped    map[string]int64 `json:"dropped_records"`
	LostSpans  int64            `json:"lost_spans"`
	Goroutines int              `json:"goroutines"`
}

func healthOf(s *stack.Stack) health {
	s.Registry.AwaitFirstLook()
	return health{
		Status: "ok", Goroutines: runtime.NumGoroutine(), Version: s.Version, Engines: statuses(s.Registry),
		Active: s.Pipeline.ActiveCount(), Dropped: s.Pipeline.Dropped(), LostSpans: s.Telemetry.LostSpans(),
	}
}

func statuses(registry *engine.Registry) []engine.Status {
	all := []engine.Status{}
	for _, e := range registry.Engines() {
		all = append(all, e.Status())
	}
	return all
}
