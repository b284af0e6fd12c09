// Package service runs the proxy all day, as a launchd agent or a systemd user unit.
package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"asiai-proxy/internal/private"
)

// A Definition is what the service runs.
type Definition struct {
	Command []string
	// Environment holds NAME=value pairs. Keys go here: a command line is visible to every user.
	Environment []string
	LogFile     string        // for a manager that keeps no log itself
	StopTime    time.Duration // how long the proxy may need to exit
}

// A Manager is a system's way of running a user's services.
type Manager struct {
	File string // the service's definition
	Logs func(Definition) string

	render         func(Definition) string
	start, running []step
	stop, forget   []step
	isRunning      func(output string) bool
}

// A step is a command for the manager.
type step struct {
	args    []string
	mayFail bool
}

// For returns the manager of a system, named as in GOOS.
func For(system, home, configHome string) (Manager, error) {
	switch system {
	case "darwin":
		return launchd(home, os.Getuid()), nil
	case "linux":
		return systemd(configHome), nil
	}
	return Manager{}, fmt.Errorf("there is no service support for %s", system)
}

// Install writes the definition, readable by the user alone, and starts or restarts the service.
func (m Manager) Install(ctx context.Context, d Definition) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(m.File), 0o700), os.MkdirAll(filepath.Dir(d.LogFile), 0o700)); err != nil {
		return err
	}
	if err := private.Replace(m.File, []byte(m.render(d))); err != nil {
		return err
	}
	if _, err := run(ctx, m.start); err != nil {
		return fmt.Errorf("%s is written, but the service did not start: %w", m.File, err)
	}
	return nil
}

// A Status says how the service is.
type Status struct {
	Installed bool   `json:"installed"`
	Running   bool   `json:"running"`
	File      string `json:"file"`
}

// Status asks the manager.
func (m Manager) Status(ctx context.Context) Status {
	_, err := os.Stat(m.File)
	output, _ := run(ctx, m.running) // both managers fail for a service that is not running
	return Status{Installed: err == nil, Running: m.isRunning(output), File: m.File}
}

// Uninstall stops the service and removes its definition. The database stays.
func (m Manager) Uninstall(ctx context.Context) error {
	if _, err := run(ctx, m.stop); err != nil && m.Status(ctx).Running {
		return err
	}
	if err := os.Remove(m.File); err != nil {
		return err
	}
	_, err := run(ctx, m.forget)
	return err
}

func run(ctx context.Context, steps []step) (output string, err error) {
	for _, s := range steps {
		said, err := exec.CommandContext(ctx, s.args[0], s.args[1:]...).CombinedOutput()
		output = strings.TrimSpace(string(said))
		if err != nil && !s.mayFail {
			return output, fmt.Errorf("%s: %w: %s", strings.Join(s.args, " "), err, output)
		}
	}
	return output, nil
}
