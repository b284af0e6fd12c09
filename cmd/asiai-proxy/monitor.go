package main

import (
	"encoding/json"
	"io"
	"time"

	"github.com/spf13/cobra"

	"asiai-proxy/internal/inspect"
)

const watchInterval = 2 * time.Second

func (a *app) monitorCommand() *cobra.Command {
	var watch bool
	command := &cobra.Command{
		Use:   "monitor",
		Short: "Show the machine, its power, the engines and their models",
		Example: `  asiai-proxy monitor
  asiai-proxy monitor --watch
  asiai-proxy monitor --json | jq .machine.rails`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			s, err := a.openStack(ctx)
			if err != nil {
				return err
			}
			defer s.Close(ctx)
			if !watch {
				overview := inspect.Look(ctx, s)
				return a.print(overview, func() string { return overview.Text(a.out) })
			}
			separator := "\n"
			if a.out.Color {
				separator = "\x1b[H\x1b[2J" // redraw in place
			}
			for ticks := time.Tick(watchInterval); err == nil && ctx.Err() == nil; {
				switch overview := inspect.Look(ctx, s); {
				case ctx.Err() != nil:
				case a.json:
					err = json.NewEncoder(a.out).Encode(overview)
				default:
					_, err = io.WriteString(a.out, separator+overview.Text(a.out))
				}
				select {
				case <-ticks:
				case <-ctx.Done():
				}
			}
			return err
		},
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "repeat every two seconds; with --json, one line each")
	a.engineFlags(command.Flags())
	a.jsonFlag(command.Flags())
	return command
}
