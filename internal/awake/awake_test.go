package awake

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"asiai-proxy/internal/dev/want"
)

// standIn notes its id and arguments, and like caffeinate stays while the process after -w does.
const standIn = `#!/bin/sh
echo "$$ $*" >"$0.new" && mv "$0.new" "$0.call"
while kill -0 "$3"; do sleep 0.1; done
`

func TestAMacIsHeldAwakeUntilReleased(t *testing.T) {
	program := filepath.Join(t.TempDir(), "caffeinate")
	want.NoError(t, os.WriteFile(program, []byte(standIn), 0o700))
	t.Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
	release, err := Hold("darwin")
	want.NoError(t, err)
	var call []byte
	want.Eventually(t, "caffeinate runs", func() bool {
		call, err = os.ReadFile(program + ".call")
		return err == nil
	})
	var holder int
	_, err = fmt.Sscan(string(call), &holder)
	want.NoError(t, err)
	want.Equal(t, "the call", strings.TrimSpace(string(call)), fmt.Sprint(holder, " -i -w ", os.Getpid()))
	group, err := syscall.Getpgid(holder)
	want.NoError(t, err)
	want.Equal(t, "its process group", group, holder)
	release()
	want.Equal[error](t, "a signal to it afterwards", syscall.Kill(holder, 0), syscall.ESRCH)
}

func TestOnlyAMacNeedsCaffeinate(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for system, fails := range map[string]bool{"darwin": true, "linux": false} {
		release, err := Hold(system)
		release()
		want.Equal(t, "failing on "+system, err != nil, fails)
	}
}
