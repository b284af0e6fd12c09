package rig

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// Deployed returns the path of a file in deploy/otel-collector.
func Deployed(file string) string { return Path("deploy/otel-collector/" + file) }

// ReadYAML reads a file into value.
func ReadYAML(t testing.TB, path string, value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(read(t, path)), value); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
}

// A Receiver is a server that takes OTLP.
type Receiver struct {
	*Process
	GRPC string // the URL that takes OTLP over gRPC
}

// Collector starts a Collector with a config that takes its addresses from the environment, as
// the shipped ones do. Its URL takes OTLP over HTTP.
func Collector(t testing.TB, config string, options ...Option) *Receiver {
	t.Helper()
	s, grpc := apply(t, options), FreePort(t)
	env := []string{"OTLP_GRPC_LISTEN=" + Address(grpc), "OTLP_HTTP_LISTEN=" + Address(s.port)}
	process := start(t, Installed(t, "collector", "bin/collector"), []string{"--config", config}, env, s)
	return &Receiver{process.await(accepts(grpc)).await(accepts(s.port)), URL(grpc)}
}

// Jaeger starts Jaeger with the shipped config. Its URL answers queries.
func Jaeger(t testing.TB, options ...Option) *Receiver {
	t.Helper()
	s, grpc := apply(t, options), FreePort(t)
	env := []string{
		"OTLP_GRPC_LISTEN=" + Address(grpc),
		"QUERY_HTTP_LISTEN=" + Address(s.port),
		"QUERY_GRPC_LISTEN=" + Address(FreePort(t)),
	}
	process := start(t, Installed(t, "jaeger", "bin/jaeger"), []string{"--config", Deployed("jaeger.yaml")}, env, s)
	return &Receiver{process.await(accepts(grpc)).awaitPath("/api/v3/services"), URL(grpc)}
}

// Prometheus starts Prometheus with the shipped config and the flags of the compose file.
func Prometheus(t testing.TB, options ...Option) *Process {
	t.Helper()
	return prometheus(t, Deployed("prometheus.yaml"), options)
}

// PrometheusWith is Prometheus with another config, given as text.
func PrometheusWith(t testing.TB, config string, options ...Option) *Process {
	t.Helper()
	return prometheus(t, write(t, filepath.Join(t.TempDir(), "prometheus.yaml"), config), options)
}

func prometheus(t testing.TB, config string, options []Option) *Process {
	t.Helper()
	var compose struct {
		Services map[string]struct{ Command []string }
	}
	ReadYAML(t, Deployed("compose.yaml"), &compose)
	paths := strings.NewReplacer("=/etc/prometheus/prometheus.yaml", "="+config, "=/prometheus", "="+filepath.Join(t.TempDir(), "data"))
	s := apply(t, options)
	args := []string{"--web.listen-address=" + Address(s.port)}
	for _, flag := range compose.Services["prometheus"].Command {
		args = append(args, paths.Replace(flag))
	}
	return start(t, Installed(t, "prometheus", "bin/prometheus"), args, nil, s).awaitPath("/-/ready")
}

func accepts(port int) func() error {
	return func() error {
		connection, err := net.DialTimeout("tcp", Address(port), Patience)
		if err != nil {
			return err
		}
		return connection.Close()
	}
}
