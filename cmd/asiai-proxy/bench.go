package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/settings"
)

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
	plan                       plan.Plan
	exports                    exports
	prompts, contextSizes, slo []string
	quick                      bool
}

func (a *app) benchCommand() *cobra.Command {
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench",
		Short: "Benchmark the engines, and check the results against history",
		Long: `Runs the same prompts on each engine, in rounds whose order alternates, through the same relay
that 'serve' uses, and says which is surely faster. --context-size, --cache, --concurrency and
--rate each choose another workload. Exits with 3 if the machine is too hot or short of memory to measure.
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
			return a.benchmark(command, f.plan, f.exports)
		},
	}
	flags, p := command.Flags(), &f.plan
	flags.StringSliceVarP(&f.prompts, "prompts", "p", nil, "`names` from code, tool_call, reasoning and long_gen, or files: text with one prompt a line, .json or .jsonl (default: those four)")
	settings.TakesPaths(flags, "prompts")
	runsFlag(flags, &p.Options, result.LeastRounds, "each prompt")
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

// complete reads the flags that need parsing into the plan.
func (f *benchFlags) complete(flags *pflag.FlagSet, progress report.Terminal) (err error) {
	p := &f.plan
	if f.quick {
		p.Runs, p.MostRuns = unlessGiven(flags, "runs", p.Runs, 1), 0
		if len(f.prompts)+len(f.contextSizes) == 0 && !p.Cache {
			f.prompts = []string{plan.QuickPrompt}
		}
	}
	var errs [3]error
	p.Prompts, errs[0] = plan.ChoosePrompts(f.prompts, func(line string) { fmt.Fprint(progress, progress.Wrap("", line)) })
	p.ContextSizes, errs[1] = plan.ParseContextSizes(f.contextSizes)
	p.SLO, errs[2] = plan.ParseSLO(f.slo)
	return errors.Join(errs[:]...)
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
