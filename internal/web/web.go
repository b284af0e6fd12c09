// Package web serves the proxy's own routes.
package web

import (
	"net/http"

	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stack"
	"asiai-proxy/proxy"
)

// Handler serves what is under proxy.OwnPrefix. The proxy has checked Host, key and origin before.
func Handler(s *stack.Stack) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET "+proxy.OwnPrefix+"metrics", s.Telemetry.PrometheusHandler())
	routes.HandleFunc("GET "+proxy.OwnPrefix+"health", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = report.WriteJSON(w, healthOf(s)) // into memory
	})
	return routes
}
