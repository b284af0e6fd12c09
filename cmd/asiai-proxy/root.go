package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/settings"
	"asiai-proxy/internal/stack"
)

const program = "asiai-proxy"

// settingsOf is the annotation of a command that reads another's table in the config file.
const settingsOf = "settings"

// An app holds what the commands share: the outputs, and the flags that several of them have.
type app struct {
	out, err report.Terminal // data; progress and messages
	log      *slog.Logger
	given    []*pflag.Flag // on the command line or by a variable
	began    bool          // the command line was understood

	json, demo              bool
	config, dataDir, otlp   string
	upstreams, upstreamKeys []string
	detectPorts             []int
}

func newApp(stdout, stderr io.Writer) *app {
	return &app{out: report.NewTerminal(stdout), err: report.NewTerminal(stderr), log: logging.New(stderr)}
}

func (a *app) rootCommand() *cobra.Command {
	root := a.serveCommand()
	root.Use, root.Version, root.Args = program, version(), nil
	root.Annotations = map[string]string{settingsOf: "serve"}
	root.Short = "Measure local LLM engines on real traffic"
	root.Long = `asiai-proxy sits in front of local LLM engines. It measures time to first token and
tokens a second on real traffic, adds power and thermal readings, and exports it all.
With no command it runs 'serve'.

Every flag can also be set by a variable (--api-key is ASIAI_API_KEY) or in the config file.`
	root.SilenceErrors, root.SilenceUsage, root.DisableAutoGenTag = true, true, true
	root.SetOut(a.out.Writer)
	root.SetErr(a.err.Writer)
	root.PersistentPreRunE = a.applySettings
	flags := root.PersistentFlags()
	flags.StringVar(&a.config, "config", "", "TOML `file` of settings (default: config.toml in the user's config folder)")
	flags.StringVar(&a.dataDir, "data-dir", "", "`folder` for the database (default: in the user's data folder)")
	root.AddCommand(
		a.serveCommand(),
		a.benchCommand(),
		a.validateCommand(),
		a.replayCommand(),
		a.historyCommand(),
		a.compareCommand(),
		a.monitorCommand(),
		a.doctorCommand(),
		a.serviceCommand(),
		a.versionCommand(),
	)
	addBuildCommands(root)
	return root
}

func (a *app) configPath() string {
	return cmp.Or(a.config, filepath.Join(xdg.ConfigHome, program, "config.toml"))
}

func (a *app) applySettings(command *cobra.Command, _ []string) error {
	if err := settings.ApplyEnvironment(command.Flags()); err != nil {
		return err
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			a.given = append(a.given, flag)
		}
	})
	settings.ExpandHome(command.Flags(), xdg.Home) // for the config file's own path
	name := cmp.Or(command.Annotations[settingsOf], command.Name())
	if err := settings.ApplyFile(command, name, a.configPath()); err != nil && (a.config != "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	settings.ExpandHome(command.Flags(), xdg.Home)
	a.dataDir = cmp.Or(a.dataDir, filepath.Join(xdg.DataHome, program))
	a.began = true
	return nil
}

func (a *app) jsonFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&a.json, "json", false, "print JSON")
}

func (a *app) engineFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&a.upstreams, "upstream", nil, "an engine, as `[NAME=]URL`; repeatable, and switches detection off")
	flags.StringArrayVar(&a.upstreamKeys, "upstream-key", nil, "an engine's own API key, as `NAME=KEY` or HOST:PORT=KEY; repeatable")
	flags.IntSliceVar(&a.detectPorts, "detect-ports", engine.UsualPorts(), "loopback `ports` on which to look for engines")
	flags.BoolVar(&a.demo, "demo", false, "use the built-in simulated engine, and a database of its own")
}

func (a *app) otlpFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.otlp, "otlp", "", "export to this OTLP `URL`, such as http://localhost:4317; the OTEL_* variables work too")
}

// stackOptions turns the shared flags into options. Its errors are the user's.
func (a *app) stackOptions() (stack.Options, error) {
	o := stack.Options{Demo: a.demo, DataDir: a.dataDir, OTLP: a.otlp, Version: version(), Log: a.log}
	o.Engines = engine.Options{DetectPorts: a.detectPorts, Keys: map[string]string{}}
	for _, spec := range a.upstreams {
		upstream, err := engine.ParseUpstream(spec)
		if err != nil {
			return o, usage(err)
		}
		o.Engines.Upstreams = append(o.Engines.Upstreams, upstream)
	}
	for _, pair := range a.upstreamKeys {
		name, key, _ := strings.Cut(pair, "=")
		if name == "" || strings.Trim(key, "=") == "" || strings.ContainsAny(key, "\r\n") {
			return o, usage(errors.New("--upstream-key takes NAME=KEY or HOST:PORT=KEY")) // without the value, which is a secret
		}
		o.Engines.Keys[name] = key
	}
	for _, port := range a.detectPorts {
		if port < 1 || port > 65535 {
			return o, usage(fmt.Errorf("--detect-ports: %d is no port; they run from 1 to 65535", port))
		}
	}
	return o, nil
}

func (a *app) openStack(ctx context.Context) (*stack.Stack, error) {
	options, err := a.stackOptions()
	if err != nil {
		return nil, err
	}
	return openOnEngines(ctx, options)
}

// openOnEngines opens the stack for a command that reports on the engines itself, and so must not take a proxy for one.
func openOnEngines(ctx context.Context, options stack.Options) (*stack.Stack, error) {
	options.Engines.Log = slog.New(slog.DiscardHandler)
	s, err := stack.Open(options)
	if err != nil {
		return nil, usage(err)
	}
	s.Registry.SeeThroughProxies(ctx)
	return s, nil
}

// print writes data as JSON if that was asked for, and otherwise as text.
func (a *app) print(data any, text func() string) error {
	if a.json {
		return report.WriteJSON(a.out, data)
	}
	_, err := io.WriteString(a.out, text())
	return err
}
