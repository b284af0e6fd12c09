package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"asiai-proxy/internal/record"
)

// release is set by the linker in a release build.
var release string

// version returns the release, or else what the Go toolchain made of the checkout.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  asiai-proxy version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			data := map[string]any{"version": version(), "metrics_version": record.MetricsVersion, "go": runtime.Version(), "platform": platform}
			return a.print(data, func() string { return program + " " + version() + " (" + platform + ", " + runtime.Version() + ")\n" })
		},
	}
	a.jsonFlag(command.Flags())
	return command
}
