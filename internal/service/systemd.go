package service

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

const unit = "asiai-proxy.service"

type systemd struct{}

func systemctl(ctx context.Context, args ...string) (output string, err error) {
	return run(ctx, append([]string{"systemctl", "--user"}, args...)...)
}

func (systemd) Logs(Definition) string { return "journalctl --user -u " + unit }

func (systemd) restart(ctx context.Context) (caveat string, err error) {
	for _, args := range [][]string{{"daemon-reload"}, {"enable", unit}, {"restart", unit}} {
		if _, err := systemctl(ctx, args...); err != nil {
			return "", err
		}
	}
	return "", nil
}

func (systemd) isRunning(ctx context.Context) bool {
	output, _ := systemctl(ctx, "is-active", unit) // it fails for a unit that is not
	return output == "active"
}

func (systemd) stop(ctx context.Context) error {
	_, err := systemctl(ctx, "disable", "--now", unit)
	return err
}

func (systemd) forget(ctx context.Context) {
	_, _ = systemctl(ctx, "daemon-reload") // else it forgets at the next login
}

// systemd reads C escapes in quotes, and expands % everywhere and $ in a command.
func (systemd) render(d Definition) string {
	quote := func(s string) string { return strings.ReplaceAll(strconv.Quote(s), "%", "%%") }
	var command, environment strings.Builder
	for _, arg := range d.Command {
		command.WriteString(" " + strings.ReplaceAll(quote(arg), "$", "$$"))
	}
	for _, variable := range d.Environment {
		environment.WriteString("Environment=" + quote(variable) + "\n")
	}
	return fmt.Sprintf(`[Unit]
Description=Measuring proxy for local LLM engines

[Service]
ExecStart=%s
%sRestart=on-failure
RestartSec=5
RestartPreventExitStatus=2
TimeoutStopSec=%.0f
StandardOutput=null
StandardError=journal

[Install]
WantedBy=default.target
`, command.String()[1:], &environment, d.StopTime.Seconds())
}
