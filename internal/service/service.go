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
	system
}

type system interface {
	// Logs says where the service's messages go.
	Logs(Definition) string
	render(Definition) string
	// restart returns what the user should know of the way in which the service now runs, if anything.
	restart(context.Context) (caveat string, err error)
	isRunning(context.Context) bool
	stop(context.Context) error
	// forget follows the removal of the definition.
	forget(context.Context)
}

// For returns the manager of a system, named as in GOOS.
func For(name, home, configHome string) (Manager, error) {
	switch name {
	case "darwin":
		file := filepath.Join(home, "Library", "LaunchAgents", label+".plist")
		return Manager{file, launchd{file}}, nil
	case "linux":
		return Manager{filepath.Join(configHome, "systemd", "user", unit), systemd{}}, nil
	}
	return Manager{}, fmt.Errorf("there is no service support for %s", name)
}

// Install writes the definition, readable by the user alone, and starts or restarts the service.
// The caveat, if there is one, is for the user.
func (m Manager) Install(ctx context.Context, d Definition) (caveat string, err error) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(m.File), 0o700), os.MkdirAll(filepath.Dir(d.LogFile), 0o700)); err != nil {
		return "", err
	}
	if err := private.Replace(m.File, []byte(m.render(d))); err != nil {
		return "", err
	}
	if caveat, err = m.restart(ctx); err != nil {
		return "", fmt.Errorf("%s is written, but the service did not start: %w", m.File, err)
	}
	return caveat, nil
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
	return Status{Installed: err == nil, Running: m.isRunning(ctx), File: m.File}
}

// Uninstall stops the service and removes its definition. The database stays.
func (m Manager) Uninstall(ctx context.Context) error {
	if err := m.stop(ctx); err != nil && m.isRunning(ctx) {
		return err
	}
	if err := os.Remove(m.File); err != nil {
		return err
	}
	m.forget(ctx)
	return nil
}

func run(ctx context.Context, args ...string) (output string, err error) {
	said, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput()
	output = strings.TrimSpace(string(said))
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, output)
	}
	return output, err
}
