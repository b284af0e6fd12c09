package main

import (
	"time"

	"github.com/spf13/cobra"

	"asiai-proxy/bench/plan"
	"asiai-proxy/internal/recording"
)

func (a *app) replayCommand() *cobra.Command {
	var (
		p = plan.Plan{Options: plan.Options{Runs: 1}, MaxGap: time.Minute}
		e exports
	)
	command := &cobra.Command{
		Use:   "replay FILE",
		Short: "Send recorded requests to the engines, and compare them request by request",
		Long: `Replays what 'serve --record FILE' wrote, or a file with one OpenAI-style request body a line,
as a benchmark. Each reply is capped at its recorded length.
` + restoreHelp,
		Example: `  asiai-proxy serve --record traffic.jsonl
  asiai-proxy replay traffic.jsonl
  asiai-proxy replay traffic.jsonl -e ollama -m qwen3:8b -m gemma3:12b --pace`,
		Args: cobra.MatchAll(takes(1, "one file, which `serve --record FILE` wrote or which has one request body a line"), endSpellings),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if p.Recording, err = recording.Read(args[0]); err != nil {
				return usage(err)
			}
			e.inputs = args
			return a.benchmark(command, p, e)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&p.Paced, "pace", false, "send each request at its recorded time, not after the one before")
	flags.Var((*seconds)(&p.MaxGap), "max-gap", "with --pace, shorten longer pauses to this")
	flags.BoolVar(&p.Cold, "cold", false, "start every prompt with one fresh string, so that nothing cached earlier helps")
	a.planFlags(flags, &p, &e)
	return command
}
