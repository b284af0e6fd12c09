// Package stack puts the parts together: engines, sensors, store, telemetry, pipeline and proxy.
// serve and bench run the same stack, so their requests take the same path.
package stack

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/live"
	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/internal/store"
	"asiai-proxy/probes"
	"asiai-proxy/proxy"
	"asiai-proxy/telemetry"
)

// How long a dead Collector or a stuck sink may hold up the exit.
const flushTime = 2500 * time.Millisecond

// Options are the settings that the commands share.
type Options struct {
	Engines engine.Options
	Sensors probes.Config
	// Demo replaces the engines and the sensors with the reference engine's, and uses another database.
	Demo    bool
	DataDir string
	Keep    int
	OTLP    string
	Version string
	Log     *slog.Logger
}

// NewStore returns the database, unopened. Simulated results have a file of their own.
func (o Options) NewStore() *store.Store {
	file := "asiai.db"
	if o.Demo {
		file = "demo.db"
	}
	return &store.Store{Path: filepath.Join(o.DataDir, file), Keep: o.Keep, Log: o.Log}
}

// A Stack is the running parts. Open sets the first group, Start the second.
type Stack struct {
	Options
	Registry  *engine.Registry
	Sampler   *probes.Sampler
	Store     *store.Store
	Reference *simengine.Engine // with Demo

	Telemetry *telemetry.Telemetry
	Pipeline  *pipeline.Pipeline

	server         *proxy.Server
	stopAnnouncing func()
	stopRecalling  context.CancelFunc
	recalling      sync.WaitGroup
}

// Open readies the engines, the sensors and the store, without waiting for any of them.
func Open(o Options) (*Stack, error) {
	s := &Stack{Store: o.NewStore()}
	var err error
	if o.Engines.Log == nil {
		o.Engines.Log = o.Log
	}
	if o.Demo {
		if s.Reference, err = simengine.Start(); err != nil {
			return nil, err
		}
		upstream, _ := engine.ParseUpstream(s.Reference.URL) // a listener's own address
		o.Engines.Upstreams, o.Engines.Keys = []engine.Upstream{upstream}, nil
		o.Sensors.Probes, o.Sensors.Interval = s.Reference.Probes(), 50*time.Millisecond
	}
	o.Engines.Tunneled = func(address string) (bool, error) { return s.Sampler.Forwards(address) }
	if s.Registry, err = engine.NewRegistry(o.Engines); err != nil {
		return nil, err
	}
	s.Options, s.Sampler = o, probes.Open(o.Sensors)
	return s, nil
}

// Start runs the telemetry and the pipeline, which feeds the sinks and the telemetry, and keeps watch
// on the engines. instance tells this process from others on the host.
func (s *Stack) Start(ctx context.Context, instance string, outlets pipeline.Outlets) (err error) {
	host := s.Sampler.Host()
	s.Telemetry, err = telemetry.Start(ctx, telemetry.Options{
		OTLP: s.OTLP, Version: s.Version, Instance: instance, Chip: host.Chip, OS: host.OSVersion, Log: s.Log,
	})
	if err != nil {
		return err
	}
	outlets.Sinks = append(outlets.Sinks, pipeline.Sink{Name: "metrics", Write: s.Telemetry.RecordMetrics})
	if s.Telemetry.Tracing() {
		outlets.Sinks = append(outlets.Sinks, pipeline.Sink{Name: "trace exporter", Write: s.Telemetry.ExportSpans})
	}
	s.Pipeline = pipeline.Start(s.Sampler, s.Log, outlets)
	ctx, s.stopRecalling = context.WithCancel(context.WithoutCancel(ctx))
	go s.Registry.Watch()
	started := time.Now()
	s.recalling.Go(func() { s.recall(ctx, started) })
	return errors.Join(s.Telemetry.ObserveFlow(s.Pipeline, s.Registry.Names), s.Telemetry.ObserveMachine(s.Sampler.Snapshot))
}

// recall tells the pipeline how fast each model used to be. A database that cannot be read is
// reported when a record is to be written; here it only means that usual speeds are learnt anew.
func (s *Stack) recall(ctx context.Context, before time.Time) {
	if !s.Store.Exists() {
		return
	}
	for rec, err := range s.Store.RecentByModel(before) {
		if err != nil || ctx.Err() != nil {
			return
		}
		s.Pipeline.Recall(rec)
	}
}

// Announce lets benchmarks with the same data folder see this stack's traffic, from after Start until Close.
// Simulated traffic is kept from them, since it occupies no real engine.
func (s *Stack) Announce() {
	if s.Demo {
		return
	}
	var err error
	s.stopAnnouncing, err = live.Announce(s.DataDir, s.Pipeline.Uses)
	if err != nil {
		s.Log.Warn("A benchmark will not notice this proxy's requests: " + err.Error() + ". Traffic is not affected.")
	}
}

// Serve relays on listener, in the background, until Close. The channel yields an error if that fails.
// The stack supplies config's Engines, Observe, Log and Tracing.
func (s *Stack) Serve(listener net.Listener, config proxy.Config) <-chan error {
	config.Engines, config.Log, config.Tracing = s.Registry, s.Log, s.Telemetry.Tracing()
	config.Observe = func(rec *record.Record, e *engine.Engine, body []byte) proxy.Observation {
		return s.Pipeline.Begin(rec, e, body)
	}
	s.server = proxy.New(config)
	failed := make(chan error, 1)
	go func() {
		if err := s.server.Serve(listener); err != nil {
			failed <- err
		}
	}()
	return failed
}

// Close lets requests finish until grace ends, then flushes every sink and stops all parts.
func (s *Stack) Close(grace context.Context) {
	if s.server != nil {
		s.server.Shutdown(grace)
	}
	if s.stopAnnouncing != nil {
		s.stopAnnouncing()
	}
	if s.Pipeline != nil {
		s.stopRecalling()
		flush, cancel := context.WithTimeout(context.WithoutCancel(grace), flushTime)
		defer cancel()
		s.Pipeline.Close(flush)
		if s.Telemetry.Shutdown(flush) != nil && len(s.Telemetry.Endpoints) > 0 {
			s.Log.Warn("The OTLP endpoint did not take the last spans and metrics in time.")
		}
	}
	s.Registry.Close()
	s.recalling.Wait()
	if err := s.Store.Close(); err != nil {
		s.Log.Warn("Closing the database: " + err.Error())
	}
	s.Sampler.Close()
	if s.Reference != nil {
		_ = s.Reference.Close() // nothing uses it any more
	}
}
