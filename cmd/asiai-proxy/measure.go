package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"asiai-proxy/bench"
	"asiai-proxy/bench/event"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/wording"
	"asiai-proxy/internal/awake"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/internal/stack"
	"asiai-proxy/probes"
	"asiai-proxy/telemetry"
)

// measuringFlags are those of every command that makes requests of its own.
func (a *app) measuringFlags(flags *pflag.FlagSet, o *plan.Options) {
	flags.SetNormalizeFunc(otherSpellings)
	o.Cooldown, o.Timeout, o.Patience = 5*time.Second, 5*time.Minute, 30*time.Second
	flags.StringSliceVarP(&o.Models, "model", "m", nil, "a model, as `NAME[@ENGINE]`; repeat it to compare models (default: one that the engines share)")
	flags.StringSliceVarP(&o.Engines, "engines", "e", nil, "only these engines, by `name` (default: all that are found)")
	flags.IntVar(&o.MaxTokens, "max-tokens", 0, "cap every reply at `N` tokens")
	flags.Var((*seconds)(&o.Cooldown), "cooldown", "least pause between two turns")
	flags.Var((*seconds)(&o.Timeout), "timeout", "give up on an engine that is silent for this long")
	flags.BoolVar(&o.Force, "force", false, "run even if the machine is too hot or short of memory, and mark the results")
	flags.BoolVar(&o.IgnoreLoad, "ignore-load", false, "count turns in which other programs were busy, on a machine that is never quiet")
	a.engineFlags(flags)
	a.otlpFlag(flags)
	a.jsonFlag(flags)
}

// runsFlag lets rounds be added, until fixRuns finds that the user has given their number.
func runsFlag(flags *pflag.FlagSet, o *plan.Options, least int, of string) {
	o.MostRuns = result.MostRounds
	flags.IntVarP(&o.Runs, "runs", "r", least, fmt.Sprintf("`N` rounds, each with a run of %s; unless given, a close result gets up to %d", of, o.MostRuns))
}

func fixRuns(flags *pflag.FlagSet, o *plan.Options) {
	if flags.Changed("runs") {
		o.MostRuns = 0
	}
}

// planFlags are those that bench and replay share.
func (a *app) planFlags(flags *pflag.FlagSet, p *plan.Plan, e *exports) {
	flags.BoolVar(&p.Power, "power", false, "read power with 'sudo powermetrics' too, and store both readings")
	flags.BoolVar(&p.NeedBaseline, "fail-on-regression", false, "exit with 4 if a result is clearly worse than an earlier one, and with 1 if interrupted")
	flags.Int64Var(&p.BaselineFrom, "baseline", 0, "check only against benchmarks from this `ID` on, to accept a known change")
	flags.StringVar(&p.Label, "label", "", "a few `words` to know this benchmark by in history, comparisons and regressions")
	e.register(flags, true)
	a.measuringFlags(flags, &p.Options)
}

// unlessGiven returns the flag's value if the user set it, and otherwise a default that other flags call for.
func unlessGiven[T any](flags *pflag.FlagSet, name string, value, otherwise T) T {
	if flags.Changed(name) {
		return value
	}
	return otherwise
}

// cooldown is none with --demo, where nothing heats up, unless the user asks for one.
func (a *app) cooldown(flags *pflag.FlagSet, given time.Duration) time.Duration {
	if a.demo {
		return unlessGiven(flags, "cooldown", given, 0)
	}
	return given
}

// measure opens a stack, lets work use it, and prints and exports what that returns.
func (a *app) measure(command *cobra.Command, e exports, work func(context.Context, *stack.Stack, session.Hooks) (outcome, error)) error {
	options, err := a.stackOptions()
	_, exportErr := telemetry.FindEndpoints(a.otlp)
	if err = errors.Join(err, exportErr, e.check(a)); err != nil {
		return usage(err)
	}
	options.Engines.Measured, options.Sensors.Patience = true, probes.FullPatience
	s, err := openOnEngines(command.Context(), options)
	if err != nil {
		return err
	}
	defer a.closeStack(command.Context(), s, 0)
	release, err := awake.Hold(runtime.GOOS)
	if err != nil {
		a.log.Warn("The Mac may fall asleep before this ends: " + err.Error())
	}
	defer release()
	var shown []string
	show := wording.Progress(a.err)
	found, err := work(command.Context(), s, session.Hooks{Abandon: secondSignal(command.Context()), Tell: func(e event.Event) {
		show(e)
		if w, isWarning := e.(event.Warned); isWarning && a.out.Width > 0 && a.err.Width > 0 { // one screen has both
			shown = append(shown, w.Message)
		}
	}})
	if _, isBad := errors.AsType[plan.BadChoice](err); isBad {
		return usage(err)
	} else if errors.Is(err, session.ErrRefused) {
		return exitError{err, exitRefused}
	} else if err != nil {
		return err
	}
	if !a.json {
		fmt.Fprintln(a.err)
	}
	return a.present(found, e, shown...)
}

func (a *app) benchmark(command *cobra.Command, p plan.Plan, e exports) error {
	if err := p.Check(); err != nil {
		return usage(err)
	}
	p.Cooldown = a.cooldown(command.Flags(), p.Cooldown)
	fixRuns(command.Flags(), &p.Options)
	if a.demo && len(p.Models) == 0 {
		p.Models = lo.Map(simengine.DemoModels(), func(m simengine.Model, _ int) string { return m.Name })
	}
	var r *result.Report
	err := a.measure(command, e, func(ctx context.Context, s *stack.Stack, hooks session.Hooks) (_ outcome, err error) {
		if r, err = bench.Execute(ctx, s, p, hooks); err != nil {
			return outcome{}, err
		}
		return outcome{r, wording.Benchmark(r)}, nil
	})
	switch {
	case r == nil:
	case p.NeedBaseline && len(r.Regressions) > 0:
		return exitError{errors.New("found " + report.Count(len(r.Regressions), "regression")), exitRegression}
	case p.NeedBaseline && r.State == result.Interrupted:
		return errors.New("interrupted before the check for a regression was complete")
	case r.State == result.Interrupted:
	case len(r.Results) == 0:
		return errors.New("no engine finished a run")
	case p.NeedBaseline && len(r.Failed) > 0:
		return fmt.Errorf("%s gave no result to check for a regression", r.Failed[0].Subject)
	}
	return err
}
