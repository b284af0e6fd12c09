package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/private"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/recording"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/service"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/store"
	"asiai-proxy/internal/web"
	"asiai-proxy/proxy"
	"asiai-proxy/telemetry"
)

type serveFlags struct {
	listen, certFile, keyFile string
	recordFile, logFile       string
	noAPIKey                  bool
	keep                      int
	grace                     time.Duration
	proxy                     proxy.Config
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Relay and measure requests to the engines",
		Long: `Relays every request to an engine and prints one line of measurements for each that asks
for tokens. Engines on their usual ports are found by themselves. Point your apps at this
address in place of the engine's, and open /_asiai/ on it in a browser.`,
		Example: `  asiai-proxy serve
  asiai-proxy serve --demo
  asiai-proxy serve --upstream localhost:11434 --otlp http://localhost:4317
  ASIAI_API_KEY=secret asiai-proxy serve --listen 0.0.0.0:11480`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.serve(command.Context(), f) },
	}
	a.addServeFlags(&f, command.Flags())
	return command
}

func (a *app) addServeFlags(f *serveFlags, flags *pflag.FlagSet) {
	flags.StringVar(&f.listen, "listen", "127.0.0.1:11480", "`address` to listen on")
	flags.StringVar(&f.proxy.APIKey, "api-key", "", "`key` that clients must send; needed to listen beyond loopback")
	flags.BoolVar(&f.noAPIKey, "no-api-key", false, "listen beyond loopback with no key, open to all who can reach it")
	flags.StringSliceVar(&f.proxy.AllowHosts, "allow-host", nil, "another host `name` by which clients may call the proxy; repeatable")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve TLS with this PEM certificate `file`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the certificate's PEM key `file`")
	flags.BoolVar(&f.proxy.Passive, "passive", false, "never ask an engine for token counts; estimate those it leaves out")
	flags.StringVar(&f.recordFile, "record", "", "append every request, with its prompt, to this `file` for 'replay'")
	flags.StringVar(&f.logFile, "log", "", "append messages to this `file`, in place of standard error")
	flags.IntVar(&f.keep, "keep-requests", store.DefaultKeep, "how many live requests the database keeps")
	flags.DurationVar(&f.grace, "grace", 10*time.Second, "how long streams may finish after SIGINT or SIGTERM")
	a.engineFlags(flags)
	a.otlpFlag(flags)
	a.jsonFlag(flags)
}

// check finds the user's mistakes before anything starts.
func (f *serveFlags) check() error {
	if _, err := strconv.Atoi(f.listen); err == nil {
		f.listen = "127.0.0.1:" + f.listen
	}
	host, port, err := net.SplitHostPort(f.listen)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("--listen %q: give HOST:PORT, such as 127.0.0.1:11480, or just a port", f.listen)
	}
	switch {
	case !engine.IsLoopback(host) && f.proxy.APIKey == "" && !f.noAPIKey:
		return fmt.Errorf("--listen %s reaches beyond this machine: set --api-key, or --no-api-key to let everyone in", f.listen)
	case f.logFile != "" && (filepath.Clean(f.logFile) == filepath.Clean(f.recordFile) || private.Same(f.logFile, f.recordFile)):
		return errors.New("--log and --record name one file, which `replay` could not read")
	case f.keep < 1:
		return fmt.Errorf("--keep-requests is %d; it must be at least 1", f.keep)
	case (f.certFile == "") != (f.keyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case f.certFile != "":
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		f.proxy.Certificate = &certificate
	}
	return nil
}

func (a *app) checkServe(f *serveFlags) (stack.Options, error) {
	options, err := a.stackOptions()
	_, exportErr := telemetry.FindEndpoints(a.otlp)
	options.Keep = f.keep
	for name, output := range map[string]string{"record": f.recordFile, "log": f.logFile} {
		if clash := a.spare([]string{f.certFile, f.keyFile}, output); clash != nil {
			err = errors.Join(err, fmt.Errorf("--%s: %w", name, clash))
		}
	}
	return options, usage(errors.Join(err, exportErr, f.check()))
}

func (a *app) serve(ctx context.Context, f serveFlags) error {
	options, err := a.checkServe(&f)
	if err != nil {
		return err
	}
	if f.logFile != "" {
		file, err := private.OpenLog(f.logFile)
		if err != nil {
			return usage(fmt.Errorf("--log: %w", err))
		}
		defer file.Close()
		a.log = logging.New(file)
		options.Log = a.log
	}
	var outlets pipeline.Outlets
	if f.recordFile != "" {
		recorder, err := recording.NewRecorder(f.recordFile, a.log)
		if err != nil {
			return usage(fmt.Errorf("--record: %w", err))
		}
		defer recorder.Close()
		outlets.Record = recorder.Write
		a.log.Info("Recording requests, with their prompts, to " + f.recordFile + ".")
	}
	// Left alone, the garbage collector would let memory reach twice what large requests hold.
	const allElse = 128 << 20
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), proxy.DefaultAllBodies+allElse))
	s, err := stack.Open(options)
	if err != nil {
		return usage(err)
	}
	defer a.closeStack(ctx, s, f.grace)
	listener, err := listenAlone(ctx, f.listen)
	if errors.Is(err, errInUse) && service.IsSecondCopy(ctx) {
		a.log.Info("The service already runs in another session, and stays there.")
		return nil // after a failure, launchd would start this one again and again
	} else if err != nil {
		return err
	}
	defer listener.Close()
	// Any other trouble with the database may pass, and is reported when a record meets it.
	if err := s.Store.Check(); errors.Is(err, store.ErrNewer) {
		return err
	}
	s.Store.WarnOfExcess()

	address := ownURL(listener, f.proxy.Certificate != nil)
	a.log.Info("Listening on " + listener.Addr().String() + ". Point your apps at " + address + "/v1 and open " + address + proxy.OwnPrefix)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	outlets.Sinks = []pipeline.Sink{a.recordPrinter(), {Name: "database", Write: s.Store.AddRequests, Retry: true}}
	if err := s.Start(ctx, port, outlets); err != nil {
		return err
	}
	for _, endpoint := range s.Telemetry.Endpoints {
		a.log.Info("Exporting " + endpoint.String() + ".")
	}
	s.Announce()
	f.proxy.Own = web.Handler(s)
	select {
	case err = <-s.Serve(listener, f.proxy):
	case <-ctx.Done():
	}
	return err
}

func ownURL(listener net.Listener, secure bool) string {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	return scheme + strings.NewReplacer("[::]", "localhost", "0.0.0.0", "localhost").Replace(listener.Addr().String())
}

func (a *app) recordPrinter() pipeline.Sink {
	if a.json {
		return pipeline.Sink{Name: "terminal", Write: func(records []*record.Record) error { return report.WriteJSONLines(a.out, records) }}
	}
	return pipeline.Sink{Name: "terminal", Write: a.out.WriteLines}
}

// closeStack gives the requests under way the grace time, which a second signal ends early.
func (a *app) closeStack(ctx context.Context, s *stack.Stack, grace time.Duration) {
	ctx, stop := untilNextSignal(ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if s.Pipeline != nil && s.Pipeline.ActiveCount() > 0 && grace > 0 {
		go a.log.Info(fmt.Sprintf("Waiting up to %s for %s; signal again to stop now.", grace, report.Count(s.Pipeline.ActiveCount(), "request")))
	}
	s.Close(ctx)
}
