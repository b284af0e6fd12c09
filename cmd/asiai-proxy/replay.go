package main

import (
	"fmt"
	"time"

	"asiai-proxy/bench/result"

	"github.com/spf13/cobra"

	"asiai-proxy/bench/plan"
	"asiai-proxy/internal/recording"
	"asiai-proxy/internal/settings"
)

func (a *app) replayCommand() *cobra.Command {
	var (
		p      = plan.Plan{MaxGap: time.Minute}
		e      exports
		client string
		limit  int
	)
	command := &cobra.Command{
		Use:   "replay FILE",
		Short: "Send recorded requests to the engines, and see which takes least time",
		Long: `Replays what 'serve --record FILE' wrote, or a file of request bodies, ShareGPT conversations or a
trace, as a benchmark. Each reply is capped at its recorded length, and the total time decides.
One engine alone replays the file once, unless --runs is given.
` + restoreHelp,
		Example: `  asiai-proxy serve --record traffic.jsonl
  asiai-proxy replay traffic.jsonl
  asiai-proxy replay traffic.jsonl --client aider --limit 20
  asiai-proxy replay traffic.jsonl -e ollama -m qwen3:8b -m gemma3:12b --pace`,
		Args: cobra.MatchAll(takes(1, "one file: what `serve --record FILE` wrote, or request bodies, ShareGPT conversations or a trace"), endSpellings),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if limit < 0 {
				return usage(fmt.Errorf("--limit is %d; give a count, or 0 for all", limit))
			}
			if p.Recording, err = recording.ReadSome(args[0], client, limit); err != nil {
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
	flags.StringVar(&client, "client", "", "only this client's requests, by `name`")
	flags.IntVarP(&limit, "limit", "n", 0, "only the first `N` requests; 0 for all")
	runsFlag(flags, &p.Options, result.LeastRounds, "each request")
	settings.NotShared(flags, "client", "limit", "runs")
	a.planFlags(flags, &p, &e)
	return command
}
