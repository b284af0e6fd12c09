// Package telemetry exports records as OpenTelemetry spans and metrics.
package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"asiai-proxy/internal/logging"
)

// A quarter of the SDK's: under load that takes 4 MiB less, and no more time.
const spanBatch = 128

// Options describe this process and where it exports to.
type Options struct {
	OTLP     string // --otlp
	Version  string
	Instance string // tells this process from others on the host, and stays the same when it restarts
	Chip     string
	OS       string
	Log      *slog.Logger
}

// Telemetry holds the providers. Metrics are kept even with export off, for Prometheus to scrape.
type Telemetry struct {
	Endpoints []*Endpoint // those that are on

	traces      *sdktrace.TracerProvider // nil when off
	tracer      trace.Tracer
	metrics     *sdkmetric.MeterProvider
	meter       metric.Meter
	scraped     *prometheus.Registry
	instruments instruments
	lostSpans   atomic.Int64
}

// Start sets the providers up. It contacts nobody until there is something to export.
func Start(ctx context.Context, o Options) (*Telemetry, error) {
	t := &Telemetry{tracer: noop.Tracer{}, scraped: prometheus.NewRegistry()}
	var err error
	if t.Endpoints, err = FindEndpoints(o.OTLP); err != nil {
		return nil, err
	}
	to := map[string]*Endpoint{}
	for _, e := range t.Endpoints {
		to[e.Signal] = e
	}
	sparse := logging.NewSparse(o.Log)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		if !errors.Is(err, context.Canceled) {
			sparse.Warn("sdk", "OpenTelemetry: "+err.Error())
		}
	}))
	self, err := describeSelf(ctx, o)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(t.startTraces(ctx, to[Traces], self, o.Log), t.startMetrics(ctx, to[Metrics], self, o.Log)); err != nil {
		return nil, err
	}
	return t, t.instruments.create(t.meter)
}

func describeSelf(ctx context.Context, o Options) (*resource.Resource, error) {
	host, _ := os.Hostname() // left out if unknown
	var a attributes
	a.text(keyServiceName, serviceName)
	a.text(keyServiceVersion, o.Version)
	a.text(keyServiceInstance, host+":"+o.Instance)
	a.text(keyHostName, host)
	a.text(keyHostArch, runtime.GOARCH)
	a.text(keyHostChip, o.Chip)
	a.text(keyOSType, runtime.GOOS)
	a.text(keyOSVersion, o.OS)
	// The variables come last, so that they win.
	return resource.New(ctx, resource.WithAttributes(a...), resource.WithTelemetrySDK(), resource.WithFromEnv())
}

func (t *Telemetry) startTraces(ctx context.Context, to *Endpoint, self *resource.Resource, log *slog.Logger) error {
	if to == nil {
		return nil
	}
	exporter, err := otlptrace.New(ctx, to.spanClient())
	if err != nil {
		return err
	}
	watched := watchedSpans{exporter, &logging.Outage{Log: log, What: "Exporting " + to.String()}, &t.lostSpans}
	// Blocking moves any backlog to the pipeline's queue, which counts what it drops; the SDK's does not.
	batching := []sdktrace.BatchSpanProcessorOption{sdktrace.WithBlocking()}
	if env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE")+env("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		batching = append(batching, sdktrace.WithMaxExportBatchSize(spanBatch), sdktrace.WithMaxQueueSize(2*spanBatch))
	}
	t.traces = sdktrace.NewTracerProvider(
		sdktrace.WithResource(self), sdktrace.WithIDGenerator(presetIDs{}), sdktrace.WithBatcher(watched, batching...))
	t.tracer = t.traces.Tracer(serviceName)
	return nil
}

func (t *Telemetry) startMetrics(ctx context.Context, to *Endpoint, self *resource.Resource, log *slog.Logger) error {
	// Otherwise each series claims to start with the process, and rate() misses its first request.
	if variable := "OTEL_GO_X_PER_SERIES_START_TIMESTAMPS"; env(variable) == "" {
		if err := os.Setenv(variable, "true"); err != nil {
			return err
		}
	}
	// These histograms keep their explicit buckets, since Prometheus's text format can hold no others.
	scraped, err := promexporter.New(promexporter.WithRegisterer(t.scraped), promexporter.WithoutScopeInfo())
	if err != nil {
		return err
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(self), sdkmetric.WithReader(scraped)}
	if to != nil {
		exporter, err := to.metricExporter(ctx)
		if err != nil {
			return err
		}
		var pace []sdkmetric.PeriodicReaderOption
		if env("OTEL_METRIC_EXPORT_INTERVAL") == "" {
			pace = append(pace, sdkmetric.WithInterval(to.pace()))
		}
		watched := watchedMetrics{exporter, &logging.Outage{Log: log, What: "Exporting " + to.String()}}
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(watched, pace...)))
	}
	t.metrics = sdkmetric.NewMeterProvider(options...)
	t.meter = t.metrics.Meter(serviceName)
	return nil
}

// Tracing reports whether spans are exported.
func (t *Telemetry) Tracing() bool { return t.traces != nil }

// LostSpans returns how many spans the endpoint never took.
func (t *Telemetry) LostSpans() int64 { return t.lostSpans.Load() }

// PrometheusHandler serves the same instruments for scraping.
func (t *Telemetry) PrometheusHandler() http.Handler {
	return promhttp.HandlerFor(t.scraped, promhttp.HandlerOpts{EnableOpenMetrics: true, DisableCompression: true})
}

// Shutdown exports what is left, both signals at once, and gives up when ctx ends.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	var (
		both     sync.WaitGroup
		traceErr error
	)
	if t.traces != nil {
		both.Go(func() { traceErr = t.traces.Shutdown(ctx) })
	}
	metricErr := t.metrics.Shutdown(ctx)
	both.Wait()
	return errors.Join(traceErr, metricErr)
}

// The watched exporters say once that the endpoint is down, where the SDK would say it for each batch.

type watchedSpans struct {
	sdktrace.SpanExporter
	outage *logging.Outage
	lost   *atomic.Int64
}

func (w watchedSpans) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := w.SpanExporter.ExportSpans(ctx, spans)
	w.outage.Report(err)
	if err != nil {
		w.lost.Add(int64(len(spans)))
	}
	return nil
}

type watchedMetrics struct {
	sdkmetric.Exporter
	outage *logging.Outage
}

func (w watchedMetrics) Export(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	// A shutdown cancels the export under way, and then makes one of its own.
	if err := w.Exporter.Export(ctx, metrics); !errors.Is(ctx.Err(), context.Canceled) {
		w.outage.Report(err)
	}
	return nil
}
