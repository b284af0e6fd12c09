package service

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const awkward = `/a b/"100%" $HOME <&>` + "\n[Service]"

// standIn plays both managers' commands: it logs its calls and keeps the service's state in a file.
const standIn = `#!/bin/sh
here=$(dirname "$0")
echo "$*" >>"$here/calls"
case "$*" in
*restart*|bootstrap*) touch "$here/up" ;;
*disable*|unload*) rm "$here/up" ;;
*is-active*) test -e "$here/up" && echo active ;;
print*) test -e "$here/up" && echo "state = running" ;;
esac
`

func TestInstallStatusUninstall(t *testing.T) {
	for system, program := range map[string]string{"linux": "systemctl", "darwin": "launchctl"} {
		t.Run(system, func(t *testing.T) {
			home := t.TempDir()
			t.Setenv("PATH", home+":"+os.Getenv("PATH"))
			if err := os.WriteFile(filepath.Join(home, program), []byte(standIn), 0o700); err != nil {
				t.Fatal(err)
			}
			m, _ := For(system, home, home)
			expect := func(err error, up bool) {
				t.Helper()
				if got := m.Status(t.Context()); err != nil || got != (Status{up, up, m.File}) {
					t.Fatalf("%+v, %v", got, err)
				}
			}
			d := Definition{Command: []string{"/bin/x"}, LogFile: filepath.Join(home, "log")}
			expect(nil, false)
			expect(m.Install(t.Context(), d), true)
			expect(os.Chmod(m.File, 0o644), true)
			expect(m.Install(t.Context(), d), true)
			if info, _ := os.Stat(m.File); info.Mode().Perm() != 0o600 {
				t.Errorf("the mode is %v", info.Mode())
			}
			expect(m.Uninstall(t.Context()), false)
		})
	}
}

func TestValuesStayValues(t *testing.T) {
	d := Definition{Command: []string{"/bin/x", awkward}, Environment: []string{"KEY=" + awkward}, LogFile: awkward, StopTime: 15 * time.Second}
	for _, line := range []string{
		`ExecStart="/bin/x" "/a b/\"100%%\" $$HOME <&>\n[Service]"`, `Environment="KEY=/a b/\"100%%\" $HOME <&>\n[Service]"`, "TimeoutStopSec=15",
	} {
		if !slices.Contains(strings.Split(renderUnit(d), "\n"), line) {
			t.Errorf("no line %s in:\n%s", line, renderUnit(d))
		}
	}
	var plist struct {
		Command []string `xml:"dict>array>string"`
		Values  []string `xml:"dict>dict>string"`
	}
	if err := xml.Unmarshal([]byte(renderPlist(d)), &plist); err != nil || !slices.Equal(plist.Command, append(d.Command, "--log="+awkward)) || !slices.Equal(plist.Values, []string{awkward}) {
		t.Errorf("%q, %v", plist, err)
	}
}
