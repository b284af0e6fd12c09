package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"

	"asiai-proxy/internal/engine"
)

// The signals.
const (
	Traces  = "traces"
	Metrics = "metrics"
)

// The port that OTLP gives to HTTP.
const httpPort = "4318"

// An Endpoint is where one signal goes. The exporters read the other OTEL_* variables themselves.
type Endpoint struct {
	Signal string
	URL    string
	GRPC   bool

	explicitBuckets bool
}

func (e *Endpoint) String() string {
	if e.GRPC {
		return e.Signal + " to " + e.URL + " (gRPC)"
	}
	return e.Signal + " to " + e.URL + " (HTTP)"
}

// FindEndpoints returns where the signals go that are on. shorthand is --otlp, which beats the endpoint variables.
func FindEndpoints(shorthand string) (endpoints []*Endpoint, err error) {
	for _, signal := range []string{Traces, Metrics} {
		if e, err := findEndpoint(signal, shorthand); err != nil {
			return nil, err
		} else if e != nil {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints, nil
}

func findEndpoint(signal, shorthand string) (*Endpoint, error) {
	upper := strings.ToUpper(signal)
	own := func(setting string) string { return env("OTEL_EXPORTER_OTLP_" + upper + "_" + setting) }
	either := func(setting string) string { return cmp.Or(own(setting), env("OTEL_EXPORTER_OTLP_"+setting)) }
	address := cmp.Or(shorthand, either("ENDPOINT"))
	exporter := strings.ToLower(env("OTEL_" + upper + "_EXPORTER"))
	if address == "" || exporter == "none" || strings.EqualFold(env("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	if exporter != "" && exporter != "otlp" {
		return nil, fmt.Errorf("OTEL_%s_EXPORTER is %q; otlp and none are accepted", upper, exporter)
	}
	if !strings.Contains(address, "://") {
		scheme := "https://"
		if host, _, _ := strings.Cut(address, "/"); engine.IsLoopback((&url.URL{Host: host}).Hostname()) || strings.EqualFold(either("INSECURE"), "true") {
			scheme = "http://"
		}
		address = scheme + address
	}
	// No message repeats a value, which may hold a key.
	u, err := url.Parse(address)
	switch {
	case strings.ContainsAny(address, "?#") || err == nil && u.User != nil:
		return nil, fmt.Errorf("the OTLP endpoint for %s takes no user, password or query, since none would be sent: "+
			"give a key as OTEL_EXPORTER_OTLP_HEADERS=NAME=KEY", signal)
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("the OTLP endpoint for %s must be an http or https URL, such as http://localhost:4317", signal)
	}
	e := &Endpoint{Signal: signal}
	switch protocol := strings.ToLower(either("PROTOCOL")); protocol {
	case "":
		e.GRPC = u.Port() != httpPort && strings.Trim(u.Path, "/") == "" // gRPC has no use for a path
	case "grpc":
		e.GRPC = true
	case "http/protobuf", "http/json":
	default:
		return nil, fmt.Errorf("the OTLP protocol for %s is %q; grpc, http/protobuf and http/json are accepted", signal, protocol)
	}
	if !e.GRPC && (shorthand != "" || own("ENDPOINT") == "") {
		u.Path = strings.TrimSuffix(u.Path, "/") + "/v1/" + signal
	} else if !e.GRPC {
		u.Path = cmp.Or(u.Path, "/")
	}
	e.URL = u.String()
	if signal == Metrics {
		e.explicitBuckets, err = wantsExplicitBuckets()
	}
	return e, err
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// pace returns the time between two exports of metrics. Hosted backends, which take only TLS, charge
// for more than a point a minute. That is too slow for someone who watches a stack of their own.
func (e *Endpoint) pace() time.Duration {
	if strings.HasPrefix(e.URL, "https:") {
		return time.Minute
	}
	return 10 * time.Second
}

// Try sends an empty batch, which shows that the address, protocol and headers are right and stores nothing.
func (e *Endpoint) Try(ctx context.Context) error {
	if e.Signal == Traces {
		client := e.spanClient() // the exporter above it would send no empty batch
		if err := client.Start(ctx); err != nil {
			return err
		}
		defer func() { _ = client.Stop(ctx) }()
		return client.UploadTraces(ctx, nil)
	}
	exporter, err := e.metricExporter(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = exporter.Shutdown(ctx) }()
	return exporter.Export(ctx, &metricdata.ResourceMetrics{Resource: resource.Empty()})
}

func (e *Endpoint) spanClient() otlptrace.Client {
	if e.GRPC {
		return otlptracegrpc.NewClient(otlptracegrpc.WithEndpointURL(e.URL))
	}
	return otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(e.URL))
}

func (e *Endpoint) metricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	if e.GRPC {
		return otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithEndpointURL(e.URL), otlpmetricgrpc.WithAggregationSelector(e.aggregation))
	}
	return otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(e.URL), otlpmetrichttp.WithAggregationSelector(e.aggregation))
}
