package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"asiai-proxy/internal/inspect"
	"asiai-proxy/internal/report"
)

func (a *app) doctorCommand() *cobra.Command {
	var dump bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check engines, sensors, the database and the OTLP endpoint",
		Long: `Says what works on this machine, and how to mend what does not. Exits with 1 if something
that you named or that the proxy needs is broken; a missing sensor is no failure.`,
		Example: `  asiai-proxy doctor
  asiai-proxy doctor --otlp http://localhost:4317
  asiai-proxy doctor --dump-sensors > sensors.txt`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			s, err := a.openStack(ctx)
			if err != nil {
				return err
			}
			defer s.Close(ctx)
			if dump {
				return s.Sampler.Dump(a.out)
			}
			checkup := inspect.Examine(ctx, s)
			if err := a.print(checkup, func() string { return checkup.Text(a.out) }); err != nil || checkup.Failures() == 0 {
				return err
			}
			return fmt.Errorf("%s failed", report.Count(checkup.Failures(), "check"))
		},
	}
	command.Flags().BoolVar(&dump, "dump-sensors", false, "print every sensor's raw values, for a bug report")
	a.engineFlags(command.Flags())
	a.otlpFlag(command.Flags())
	a.jsonFlag(command.Flags())
	return command
}
