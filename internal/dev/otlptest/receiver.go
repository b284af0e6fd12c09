// Package otlptest is an OTLP receiver for tests, on loopback, over gRPC and HTTP.
package otlptest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	metrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A Receiver keeps what it is sent.
type Receiver struct {
	GRPC, HTTP string // its URLs
	// Refusing makes HTTP exports fail at once, with an error that is not retried.
	Refusing atomic.Bool

	mu       sync.Mutex
	spans    []*traces.Span
	metrics  map[string]*metrics.Metric
	resource map[string]string
	requests []*http.Request
}

// Start runs a receiver until the test ends.
func Start(tb testing.TB) *Receiver {
	tb.Helper()
	r := &Receiver{metrics: map[string]*metrics.Metric{}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	rpc, web := grpc.NewServer(), httptest.NewServer(r)
	traceservice.RegisterTraceServiceServer(rpc, traceService{receiver: r})
	metricservice.RegisterMetricsServiceServer(rpc, metricService{receiver: r})
	go func() { _ = rpc.Serve(listener) }() // ends with Stop
	tb.Cleanup(func() {
		rpc.Stop()
		web.Close()
	})
	r.GRPC, r.HTTP = "http://"+listener.Addr().String(), web.URL
	return r
}

type traceService struct {
	traceservice.UnimplementedTraceServiceServer
	receiver *Receiver
}

func (s traceService) Export(_ context.Context, batch *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	r := s.receiver
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, source := range batch.GetResourceSpans() {
		r.resource = Attributes(source.GetResource().GetAttributes())
		for _, scope := range source.GetScopeSpans() {
			r.spans = append(r.spans, scope.GetSpans()...)
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricService struct {
	metricservice.UnimplementedMetricsServiceServer
	receiver *Receiver
}

func (s metricService) Export(_ context.Context, batch *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	r := s.receiver
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, source := range batch.GetResourceMetrics() {
		for _, scope := range source.GetScopeMetrics() {
			for _, m := range scope.GetMetrics() {
				r.metrics[m.GetName()] = m
			}
		}
	}
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

// ServeHTTP takes spans on any path that has "traces" in it, and metrics on the others.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	r.mu.Lock()
	r.requests = append(r.requests, request)
	r.mu.Unlock()
	var (
		spans  traceservice.ExportTraceServiceRequest
		points metricservice.ExportMetricsServiceRequest
	)
	switch isTraces := strings.Contains(request.URL.Path, "traces"); {
	case err == nil && !r.Refusing.Load() && isTraces && proto.Unmarshal(body, &spans) == nil:
		_, _ = traceService{receiver: r}.Export(request.Context(), &spans) // never fails
	case err == nil && !r.Refusing.Load() && !isTraces && proto.Unmarshal(body, &points) == nil:
		_, _ = metricService{receiver: r}.Export(request.Context(), &points)
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}

// Spans returns all spans so far.
func (r *Receiver) Spans() []*traces.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

// Metrics returns the latest export of each metric.
func (r *Receiver) Metrics() []*metrics.Metric {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.metrics))
}

// Metric returns the latest export of one metric, or nil.
func (r *Receiver) Metric(name string) *metrics.Metric {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.metrics[name]
}

// Resource returns the attributes of whoever sent the latest spans.
func (r *Receiver) Resource() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.resource
}

// Requests returns the HTTP requests so far.
func (r *Receiver) Requests() []*http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Attributes returns the values as text.
func Attributes(list []*common.KeyValue) map[string]string {
	values := map[string]string{}
	for _, attribute := range list {
		values[attribute.GetKey()] = textOf(attribute.GetValue())
	}
	return values
}

func textOf(value *common.AnyValue) (text string) {
	switch v := value.GetValue().(type) {
	case *common.AnyValue_IntValue:
		return fmt.Sprint(v.IntValue)
	case *common.AnyValue_DoubleValue:
		return fmt.Sprint(v.DoubleValue)
	case *common.AnyValue_BoolValue:
		return fmt.Sprint(v.BoolValue)
	case *common.AnyValue_ArrayValue:
		for _, item := range v.ArrayValue.GetValues() {
			text += "[" + textOf(item) + "]"
		}
	}
	return text + value.GetStringValue()
}
