package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"asiai-proxy/bench"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/settings"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/web"
	"asiai-proxy/probes"
	"asiai-proxy/telemetry"
)

// A result is anything that is printed and exported: a benchmark, a comparison or a validation.
type result interface{ Document() bench.Document }

// exportFormats lists the writers by file extension. CSV holds runs, which only a benchmark has.
func exportFormats(hasRuns bool) map[string]func(io.Writer, result) error {
	formats := map[string]func(io.Writer, result) error{
		".json": func(w io.Writer, r result) error { return report.WriteJSON(w, r) },
		".md":   func(w io.Writer, r result) error { return bench.WriteMarkdown(w, r.Document()) },
		".html": func(w io.Writer, r result) error { return web.WriteReport(w, r.Document()) },
	}
	if hasRuns {
		formats[".csv"] = func(w io.Writer, r result) error { return bench.WriteCSV(w, r.(*bench.Report)) }
	}
	return formats
}

// With --demo, replies are this short and nothing cools, so that a first look takes seconds.
const demoTokens = 64

const (
	restoreHelp = "Models are unloaded between turns, and afterwards each engine holds what it held before."
	noArguments = "no arguments; name a model with -m, and an engine with -e"
)

// takes requires count arguments, and otherwise says what the command takes.
func takes(count int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("%s takes %s", command.Name(), what)
		}
		return nil
	}
}

// otherSpellings accepts --engine for --engines.
func otherSpellings(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "engine" {
		name = "engines"
	}
	return pflag.NormalizedName(name)
}

// endSpellings keeps otherSpellings to the command line: in the config file, engine is history's filter.
func endSpellings(command *cobra.Command, _ []string) error {
	command.Flags().SetNormalizeFunc(nil)
	return nil
}

type benchFlags struct {
	plan                       bench.Plan
	exports                    exports
	prompts, contextSizes, slo []string
	quick                      bool
}

func (a *app) benchCommand() *cobra.Command {
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench",
		Short: "Benchmark the engines, and check the results against history",
		Long: `Runs the same prompts on each engine in turn, through the same relay that 'serve' uses, and
says which is faster beyond the noise. --context-size, --cache, --concurrency and --rate each
choose another workload. Exits with 3 if the machine is too hot or short of memory to measure.
` + restoreHelp,
		Example: `  asiai-proxy bench --demo
  asiai-proxy bench -m qwen3:8b --export report.html
  asiai-proxy bench -e ollama -m qwen3:8b -m gemma3:12b
  asiai-proxy bench --context-size 1k,8k,32k
  asiai-proxy bench --cache
  asiai-proxy bench --concurrency 1,2,4,8 --slo ttft=2s,tps=20`,
		Args: cobra.MatchAll(takes(0, noArguments), endSpellings),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.complete(command.Flags(), a.err); err != nil {
				return usage(err)
			}
			f.exports.inputs = f.prompts
			if a.demo {
				f.plan.MaxTokens = unlessGiven(command.Flags(), "max-tokens", f.plan.MaxTokens, demoTokens)
			}
			return a.benchmark(command, &f.plan, f.exports)
		},
	}
	flags, p := command.Flags(), &f.plan
	flags.StringSliceVarP(&f.prompts, "prompts", "p", nil, "`names` from code, tool_call, reasoning and long_gen, or files: text with one prompt a line, .json or .jsonl (default: those four)")
	settings.TakesPaths(flags, "prompts")
	flags.IntVarP(&p.Runs, "runs", "r", bench.DefaultRuns, "runs of each prompt")
	flags.BoolVar(&f.quick, "quick", false, "one run of one prompt")
	flags.StringSliceVar(&f.contextSizes, "context-size", nil, "fill contexts of these `sizes`, from 1k to 128k")
	flags.BoolVar(&p.Cache, "cache", false, "test the prefix cache with a long system prompt and growing turns")
	flags.IntSliceVar(&p.Concurrency, "concurrency", nil, "keep these `counts` of requests with the engine at once")
	flags.Float64SliceVar(&p.Rates, "rate", nil, "send requests on a schedule, at these `rates` a second")
	flags.IntVar(&p.Requests, "requests", 0, "requests in one run under load (default: twice the concurrency, or 10 s of arrivals; at least 4)")
	flags.StringSliceVar(&f.slo, "slo", nil, "find the highest load that meets these `terms`, such as ttft=2s,tps=20")
	a.planFlags(flags, p, &f.exports)
	return command
}

// unlessGiven returns the flag's value if the user set it, and otherwise a default that other flags call for.
func unlessGiven[T any](flags *pflag.FlagSet, name string, value, otherwise T) T {
	if flags.Changed(name) {
		return value
	}
	return otherwise
}

// complete reads the flags that need parsing into the plan.
func (f *benchFlags) complete(flags *pflag.FlagSet, progress report.Terminal) (err error) {
	p := &f.plan
	if f.quick {
		p.Runs = unlessGiven(flags, "runs", p.Runs, 1)
		if len(f.prompts)+len(f.contextSizes) == 0 && !p.Cache {
			f.prompts = []string{bench.QuickPrompt}
		}
	}
	var errs [3]error
	p.Prompts, errs[0] = bench.ChoosePrompts(f.prompts, progress)
	p.ContextSizes, errs[1] = bench.ParseContextSizes(f.contextSizes)
	p.SLO, errs[2] = bench.ParseSLO(f.slo)
	return errors.Join(errs[:]...)
}

// measuringFlags are those of every command that makes requests of its own.
func (a *app) measuringFlags(flags *pflag.FlagSet, o *bench.Options) {
	flags.SetNormalizeFunc(otherSpellings)
	o.Cooldown, o.Timeout = 5*time.Second, 5*time.Minute
	flags.StringSliceVarP(&o.Models, "model", "m", nil, "a model, as `NAME[@ENGINE]`; repeat it to compare models (default: one that the engines share)")
	flags.StringSliceVarP(&o.Engines, "engines", "e", nil, "only these engines, by `name` (default: all that are found)")
	flags.IntVar(&o.MaxTokens, "max-tokens", 0, "cap every reply at `N` tokens")
	flags.Var((*seconds)(&o.Cooldown), "cooldown", "least pause between two engines or models")
	flags.Var((*seconds)(&o.Timeout), "timeout", "give up on an engine that is silent for this long")
	flags.BoolVar(&o.Force, "force", false, "run even if the machine is too hot or short of memory, and mark the results")
	a.engineFlags(flags)
	a.otlpFlag(flags)
	a.jsonFlag(flags)
}

// planFlags are those that bench and replay share.
func (a *app) planFlags(flags *pflag.FlagSet, p *bench.Plan, e *exports) {
	flags.BoolVar(&p.Power, "power", false, "read power with 'sudo powermetrics' too, and store both readings")
	flags.BoolVar(&p.NeedBaseline, "fail-on-regression", false, "exit with 4 if a result is clearly worse than an earlier one, and with 1 if interrupted")
	flags.Int64Var(&p.BaselineFrom, "baseline", 0, "check only against benchmarks from this `ID` on, to accept a known change")
	e.register(flags, true)
	a.measuringFlags(flags, &p.Options)
}

// seconds is a flag for a time, which a bare number gives in seconds.
type seconds time.Duration

func (s *seconds) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	length, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || length < 0 || length > 24*time.Hour {
		return errors.New("give a time of up to 24h, such as 5s or 2m")
	}
	*s = seconds(length)
	return nil
}

func (s *seconds) String() string { return time.Duration(*s).String() }
func (*seconds) Type() string     { return "duration" }

// measure opens a stack, lets work use it, and prints and exports what that returns.
func measure[R result](a *app, command *cobra.Command, o *bench.Options, e exports, work func(context.Context, *stack.Stack) (R, error)) (found R, err error) {
	options, err := a.stackOptions()
	_, exportErr := telemetry.FindEndpoints(a.otlp)
	if err = errors.Join(err, exportErr, e.check(a)); err != nil {
		return found, usage(err)
	}
	if o.Progress = a.err; a.demo {
		o.Cooldown = unlessGiven(command.Flags(), "cooldown", o.Cooldown, 0)
	}
	var shown []string
	if a.out.Width > 0 && a.err.Width > 0 { // one screen has both
		o.Warned = func(message string) { shown = append(shown, message) }
	}
	options.Engines.Bench, options.Sensors.Patience = true, probes.FullPatience
	s, err := openOnEngines(command.Context(), options)
	if err != nil {
		return found, err
	}
	o.Abandon = secondSignal(command.Context())
	defer a.closeStack(command.Context(), s, 0)
	found, err = work(command.Context(), s)
	if _, isBad := errors.AsType[bench.BadChoice](err); isBad {
		return found, usage(err)
	} else if errors.Is(err, bench.ErrRefused) {
		return found, exitError{err, exitRefused}
	} else if err != nil {
		return found, err
	}
	if !a.json {
		fmt.Fprintln(a.err)
	}
	return found, a.present(found, e, shown...)
}

// present exports first, so that a closed pipe cannot cost the files. Its text leaves out the
// warnings that have been shown.
func (a *app) present(r result, e exports, shown ...string) error {
	exportErr := e.write(r)
	printErr := a.print(r, func() string {
		d := r.Document()
		d.Warnings = slices.DeleteFunc(slices.Clone(d.Warnings), func(w bench.Warning) bool { return slices.Contains(shown, w.Message) })
		return d.Text(a.out)
	})
	if exportErr != nil {
		return exportErr
	}
	return printErr
}

func (a *app) benchmark(command *cobra.Command, plan *bench.Plan, e exports) error {
	if err := plan.Check(); err != nil {
		return usage(err)
	}
	r, err := measure(a, command, &plan.Options, e, func(ctx context.Context, s *stack.Stack) (*bench.Report, error) {
		return bench.Execute(ctx, s, plan)
	})
	switch {
	case r == nil:
	case plan.NeedBaseline && len(r.Regressions) > 0:
		return exitError{errors.New("found " + report.Count(len(r.Regressions), "regression")), exitRegression}
	case plan.NeedBaseline && r.State == bench.Interrupted:
		return errors.New("interrupted before the check for a regression was complete")
	case r.State == bench.Interrupted:
	case len(r.Results) == 0:
		return errors.New("no engine finished a run")
	case plan.NeedBaseline && len(r.Failed) > 0:
		return fmt.Errorf("%s gave no result to check for a regression", r.Failed[0].Subject)
	}
	return err
}
