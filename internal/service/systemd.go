package service

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

const unit = "asiai-proxy.service"

func systemd(configHome string) Manager {
	control := func(args ...string) step { return step{args: append([]string{"systemctl", "--user"}, args...)} }
	reload := control("daemon-reload")
	return Manager{
		File:      filepath.Join(configHome, "systemd", "user", unit),
		Logs:      func(Definition) string { return "journalctl --user -u " + unit },
		render:    renderUnit,
		start:     []step{reload, control("enable", unit), control("restart", unit)},
		running:   []step{control("is-active", unit)},
		stop:      []step{control("disable", "--now", unit)},
		forget:    []step{{args: reload.args, mayFail: true}},
		isRunning: func(output string) bool { return output == "active" },
	}
}

// systemd reads C escapes in quotes, and expands % everywhere and $ in a command.
func renderUnit(d Definition) string {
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
