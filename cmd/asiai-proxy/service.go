package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/adrg/xdg"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"asiai-proxy/internal/service"
	"asiai-proxy/internal/settings"
)

func (a *app) serviceCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:   "service",
		Short: "Run the proxy all day, under launchd or systemd",
		Example: `  asiai-proxy service install --otlp http://localhost:4317
  asiai-proxy service status
  asiai-proxy service uninstall`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	add := func(command *cobra.Command, run func(*cobra.Command, service.Manager) error) *pflag.FlagSet {
		command.Args = cobra.NoArgs
		command.RunE = func(command *cobra.Command, _ []string) error {
			manager, err := service.For(runtime.GOOS, xdg.Home, xdg.ConfigHome)
			if err != nil {
				return err
			}
			return run(command, manager)
		}
		parent.AddCommand(command)
		return command.Flags()
	}
	var f serveFlags
	a.addServeFlags(&f, add(&cobra.Command{
		Use:   "install",
		Short: "Start the proxy now and at each login, with these flags of serve",
		Long: `Installs this program as a launchd agent or a systemd user unit, and starts it. The flags and the
ASIAI_* and OTEL_* variables given now are kept, in a file that only you can read; the config file
is read afresh at each start. Install again to change them.`,
		Example:     "  ASIAI_API_KEY=secret asiai-proxy service install --listen 0.0.0.0:11480",
		Annotations: map[string]string{settingsOf: "serve"},
	}, func(command *cobra.Command, manager service.Manager) error {
		return a.installService(command, manager, &f)
	}))

	a.jsonFlag(add(&cobra.Command{
		Use: "status", Short: "Say whether the service runs; exits with 1 if not", Example: "  asiai-proxy service status --json",
	}, func(command *cobra.Command, manager service.Manager) error {
		status := manager.Status(command.Context())
		err := a.print(status, func() string {
			return fmt.Sprintf("installed: %t\nrunning:   %t\nfile:      %s\n", status.Installed, status.Running, status.File)
		})
		if err == nil && !status.Running {
			return errors.New("the service is not running; `asiai-proxy service install` starts it")
		}
		return err
	}))

	add(&cobra.Command{
		Use: "uninstall", Short: "Stop and remove the service; the database stays", Example: "  asiai-proxy service uninstall",
	}, func(command *cobra.Command, manager service.Manager) error {
		if !manager.Status(command.Context()).Installed {
			a.log.Info("The service is not installed.")
			return nil
		}
		err := manager.Uninstall(command.Context())
		if err == nil {
			a.log.Info("Stopped the service and removed " + manager.File + ".")
		}
		return err
	})
	return parent
}

func (a *app) installService(command *cobra.Command, manager service.Manager, f *serveFlags) error {
	options, err := a.checkServe(f)
	if err != nil {
		return err
	}
	if db := options.NewStore(); db.Exists() { // the service says it too, but in a log that nobody is reading
		db.WarnOfExcess()
		_ = db.Close() // it was only read
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	logFile, err := filepath.Abs(cmp.Or(f.logFile, filepath.Join(a.dataDir, "serve.log")))
	if err != nil {
		return err
	}
	d := service.Definition{Command: []string{self, "serve"}, LogFile: logFile, StopTime: f.grace + 15*time.Second}
	d.Environment = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "OTEL_") && !strings.HasPrefix(variable, "XDG_CONFIG_HOME=") && !strings.HasPrefix(variable, "XDG_DATA_HOME=")
	})
	for _, flag := range a.given {
		values := settings.Values(flag)
		if flag.Name == "api-key" || flag.Name == "upstream-key" {
			d.Environment = append(d.Environment, settings.Variable(flag.Name)+"="+strings.Join(values, ","))
			continue
		}
		for _, value := range values {
			// The service starts in another folder.
			if settings.IsPath(flag) {
				if value, err = filepath.Abs(value); err != nil {
					return err
				}
			}
			d.Command = append(d.Command, "--"+flag.Name+"="+value)
		}
	}
	caveat, err := manager.Install(command.Context(), d)
	if err != nil {
		return err
	}
	a.log.Info("Installed " + manager.File + " and started it on " + f.listen + ". Its log: " + cmp.Or(f.logFile, manager.Logs(d)))
	if caveat != "" {
		a.log.Warn(caveat)
	}
	return nil
}
