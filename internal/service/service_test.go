package service

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/want"
)

const awkward = `/a b/"100%" $HOME <&>` + "\n[Service]"

// standIns keep their state in files beside them.
var standIns = map[string]string{
	"systemctl": `case "$*" in
*restart*) touch up ;;
*disable*) rm up ;;
*is-active*) test -e up && echo active ;;
esac`,
	// A job is a file named after its domain. One that was booted out lingers for two more calls.
	"launchctl": `job=${2%%/*}
for left in *.leaving; do
	test -e "$left" || continue
	echo >>"$left"
	test "$(wc -l <"$left")" -gt 2 && rm "$left" "${left%.leaving}"
done
fail() { echo "$2" >&2; exit "$1"; }
test "$job" = gui && ! test -e desktop && fail 125 "Domain does not support specified action"
case $1 in
bootstrap)
	test -e "$job" -o -e refusing && fail 5 "Input/output error"
	test "$job" = user && ! grep -q 'LimitLoadToSessionType.*>Background<' "$3" && fail 134 "Service cannot load in requested session"
	test "$job" = gui && grep LimitLoadToSessionType "$3" | grep -qv '>Aqua<' && fail 134 "Service cannot load in requested session"
	touch "$job" ;;
bootout)
	test -e "$job" || fail 3 "No such process"
	test -e refusing && fail 1 "Operation not permitted"
	touch "$job.leaving"
	test "$job" = gui || fail 36 "Operation now in progress" ;;
print)
	test -e "$job" || fail 113 "Could not find service"
	echo "state = running" ;;
*) fail 64 "Unrecognized subcommand" ;;
esac`,
}

// A machine is a home folder, with the stand-ins in it.
type machine struct {
	*testing.T
	Manager
	home string
}

func newMachine(t *testing.T, system string, files ...string) machine {
	m := machine{T: t, home: t.TempDir()}
	t.Setenv("PATH", m.home+":"+os.Getenv("PATH"))
	for program, script := range standIns {
		want.NoError(t, os.WriteFile(filepath.Join(m.home, program), []byte("#!/bin/sh\ncd \"$(dirname \"$0\")\"\n"+script), 0o700))
	}
	m.Manager, _ = For(system, m.home, m.home)
	m.touch(files...)
	return m
}

func (m machine) touch(files ...string) {
	for _, file := range files {
		want.NoError(m, os.WriteFile(filepath.Join(m.home, file), nil, 0o600))
	}
}

func (m machine) install() (caveat string, err error) {
	return m.Install(m.Context(), Definition{Command: []string{"/bin/x"}, LogFile: filepath.Join(m.home, "log")})
}

// expect takes the jobs that should run, by the names of their files.
func (m machine) expect(err error, jobs string) {
	m.Helper()
	want.NoError(m, err)
	running := slices.DeleteFunc([]string{"gui", "user", "up"}, func(job string) bool {
		_, err := os.Stat(filepath.Join(m.home, job))
		return err != nil
	})
	want.Equal(m, "the jobs", strings.Join(running, " "), jobs)
	want.Equal(m, "the status", m.Status(m.Context()), Status{jobs != "", jobs != "", m.File})
}

func TestInstallStatusUninstall(t *testing.T) {
	for name, c := range map[string]struct{ system, login, job string }{
		"Linux":              {"linux", "ssh", "up"},
		"a Mac's desktop":    {"darwin", "desktop", "gui"},
		"a Mac without that": {"darwin", "ssh", "user"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.system, c.login)
			m.expect(nil, "")
			for range 2 {
				caveat, err := m.install()
				m.expect(err, c.job)
				want.Equal(t, "a word on rebooting", strings.Contains(caveat, "reboot"), c.job == "user")
				info, err := os.Stat(m.File)
				want.NoError(t, err)
				want.Equal(t, "the mode", info.Mode().Perm(), 0o600)
				want.NoError(t, os.Chmod(m.File, 0o644))
			}
			m.expect(m.Uninstall(t.Context()), "")
		})
	}
}

func TestADesktopLoginAfterAnInstallWithoutOne(t *testing.T) {
	m := newMachine(t, "darwin")
	_, err := m.install()
	m.expect(err, "user")
	t.Setenv("XPC_SERVICE_NAME", label)
	want.Equal(t, "a second copy, alone", IsSecondCopy(t.Context()), false)
	m.touch("desktop", "gui")
	want.Equal(t, "a second copy, after the login", IsSecondCopy(t.Context()), true)
	t.Setenv("XPC_SERVICE_NAME", "0")
	want.Equal(t, "a second copy, in a terminal", IsSecondCopy(t.Context()), false)
	_, err = m.install()
	m.expect(err, "gui")
	m.touch("user")
	m.expect(m.Uninstall(t.Context()), "")
}

func TestLaunchdsRefusalsAreReported(t *testing.T) {
	m := newMachine(t, "darwin", "refusing")
	_, err := m.install()
	want.Says(t, fmt.Sprint(err), "did not start", "Domain does not support", "Input/output error")
	m.touch("user")
	want.Says(t, fmt.Sprint(m.Uninstall(t.Context())), "Operation not permitted")
	m.expect(nil, "user")
}

func TestValuesStayValues(t *testing.T) {
	d := Definition{Command: []string{"/bin/x", awkward}, Environment: []string{"KEY=" + awkward}, LogFile: awkward, StopTime: 15 * time.Second}
	for _, line := range []string{
		`ExecStart="/bin/x" "/a b/\"100%%\" $$HOME <&>\n[Service]"`, `Environment="KEY=/a b/\"100%%\" $HOME <&>\n[Service]"`, "TimeoutStopSec=15",
	} {
		if !slices.Contains(strings.Split(systemd{}.render(d), "\n"), line) {
			t.Errorf("no line %s in:\n%s", line, systemd{}.render(d))
		}
	}
	var plist struct {
		Lists  []string `xml:"dict>array>string"`
		Values []string `xml:"dict>dict>string"`
	}
	if err := xml.Unmarshal([]byte(launchd{}.render(d)), &plist); err != nil || !slices.Equal(plist.Lists, append(d.Command, "--log="+awkward, "Aqua", "Background")) || !slices.Equal(plist.Values, []string{awkward}) {
		t.Errorf("%q, %v", plist, err)
	}
}
