package service

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

const label = "asiai-proxy"

type launchd struct{ file string }

// A domain is a part of launchd in which a user's agent can run.
type domain string

// The desktop's domain exists only after a login there. The other one exists over SSH too.
func domains() (desktop, background domain) {
	return domain(fmt.Sprint("gui/", os.Getuid())), domain(fmt.Sprint("user/", os.Getuid()))
}

func (d domain) service() string { return string(d) + "/" + label }

func (d domain) state(ctx context.Context) (loaded, running bool) {
	output, err := run(ctx, "launchctl", "print", d.service())
	return err == nil, strings.Contains(output, "state = running")
}

func (d domain) load(ctx context.Context, file string) error {
	_, err := run(ctx, "launchctl", "bootstrap", string(d), file)
	return err
}

// unload waits, since bootout returns while the proxy is still finishing its streams, and until then no other can be loaded.
func (d domain) unload(ctx context.Context) error {
	const inProgress, patience = 36, time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := run(ctx, "launchctl", "bootout", d.service())
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.ExitCode() == inProgress {
		err = nil
	}
	for {
		switch loaded, _ := d.state(ctx); {
		case ctx.Err() != nil:
			return fmt.Errorf("%s is still stopping; try again when its streams have ended", d.service())
		case !loaded:
			return nil
		case err != nil:
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (launchd) Logs(d Definition) string { return d.LogFile }

func (l launchd) restart(ctx context.Context) (caveat string, err error) {
	if err := l.stop(ctx); err != nil {
		return "", err
	}
	desktop, background := domains()
	refusal := desktop.load(ctx, l.file)
	if refusal == nil {
		return "", nil
	}
	if err := background.load(ctx, l.file); err != nil {
		return "", errors.Join(refusal, err)
	}
	return "It runs without a desktop login, but after a reboot only such a login or another `service install` starts it. " +
		"To start it at boot, see \"A Mac that nobody logs in to\" in install.md.", nil
}

func (launchd) copies(ctx context.Context) int {
	desktop, background := domains()
	return lo.CountBy([]domain{desktop, background}, func(d domain) bool {
		_, running := d.state(ctx)
		return running
	})
}

func (l launchd) isRunning(ctx context.Context) bool { return l.copies(ctx) > 0 }

func (launchd) stop(ctx context.Context) error {
	desktop, background := domains()
	return errors.Join(desktop.unload(ctx), background.unload(ctx))
}

func (launchd) forget(context.Context) {}

// IsSecondCopy reports whether launchd has started this process beside another of the same
// service, as it does at a desktop login that follows an install over SSH.
func IsSecondCopy(ctx context.Context) bool {
	return os.Getenv("XPC_SERVICE_NAME") == label && launchd{}.copies(ctx) > 1
}

// An agent is throttled unless it is Interactive, and a throttled proxy would distort its own timings.
// The umask is 077, in decimal.
func (launchd) render(d Definition) string {
	element := func(name, text string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // into memory
		return "<" + name + ">" + escaped.String() + "</" + name + ">"
	}
	var command, environment strings.Builder
	// launchd opens the log once, for the report of a crash. The proxy's own messages follow its name.
	for _, arg := range append(slices.Clip(d.Command), "--log="+d.LogFile) {
		command.WriteString(element("string", arg))
	}
	for _, variable := range d.Environment {
		name, value, _ := strings.Cut(variable, "=")
		environment.WriteString(element("key", name) + element("string", value))
	}
	return fmt.Sprintf(xml.Header+`<plist version="1.0"><dict>
<key>Label</key>%s
<key>ProgramArguments</key><array>%s</array>
<key>EnvironmentVariables</key><dict>%s</dict>
<key>LimitLoadToSessionType</key><array><string>Aqua</string><string>Background</string></array>
<key>RunAtLoad</key><true/>
<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
<key>ProcessType</key><string>Interactive</string>
<key>ExitTimeOut</key><integer>%.0f</integer>
<key>Umask</key><integer>63</integer>
<key>StandardErrorPath</key>%s
</dict></plist>
`, element("string", label), &command, &environment, d.StopTime.Seconds(), element("string", d.LogFile))
}
