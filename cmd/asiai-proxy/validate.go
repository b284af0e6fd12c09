package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/validate"
	"asiai-proxy/internal/stack"
)

func (a *app) validateCommand() *cobra.Command {
	var (
		o plan.Options
		e exports
	)
	command := &cobra.Command{
		Use:   "validate",
		Short: "Check the measuring: the engine's timings, a direct stream and a proxied one",
		Long: `Measures each engine in three ways, on cold prompts, and shows by how much they differ.
With --demo it also sets the proxy's figures against the simulated engine's true timings,
with one stream and with 200.`,
		Example: `  asiai-proxy validate
  asiai-proxy validate -e ollama -m qwen3:8b --runs 9
  asiai-proxy validate --demo`,
		Args: cobra.MatchAll(takes(0, noArguments), endSpellings),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.Check(); err != nil {
				return usage(err)
			}
			o.Cooldown = a.cooldown(command.Flags(), o.Cooldown)
			fixRuns(command.Flags(), &o)
			var v *validate.Validation
			err := a.measure(command, e, func(ctx context.Context, s *stack.Stack, hooks session.Hooks) (_ outcome, err error) {
				if v, err = validate.Run(ctx, s, o, hooks); err != nil {
					return outcome{}, err
				}
				return outcome{v, v.Document()}, nil
			})
			if err == nil && len(v.Results) == 0 && command.Context().Err() == nil {
				return errors.New("no engine finished a run")
			}
			return err
		},
	}
	runsFlag(command.Flags(), &o, 5, "each method")
	e.register(command.Flags(), false)
	a.measuringFlags(command.Flags(), &o)
	return command
}
