package process_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sysfs"
)

const port = 9000

// listenAs takes 0 for a listener that cannot be seen.
func listenAs(t *testing.T, root string, pid int) {
	t.Helper()
	if pid != 0 {
		probetest.WriteListener(t, root, pid, port)
	}
}

func TestAListenerIsRememberedUntilTheEnginesChange(t *testing.T) {
	root := t.TempDir()
	machine := &process.Machine{Root: root}
	owner := func() string {
		table, err := machine.Scan(sysfs.Processes(root), nil)
		want.NoError(t, err)
		return strings.Join(table.Flags("", port, ""), "|")
	}
	writeProcs(t, root, proc{10, 1, "gateway --first"}, proc{20, 1, "gateway --second"}, proc{30, 1, "gateway --third"})
	listenAs(t, root, 10)
	want.Equal(t, "at first", owner(), "--first")
	listenAs(t, root, 20)
	want.Equal(t, "while the listener runs", owner(), "--first")
	want.NoError(t, os.RemoveAll(filepath.Join(root, "proc/10")))
	want.Equal(t, "once it has ended", owner(), "--second")
	listenAs(t, root, 30)
	writeProcs(t, root, proc{40, 1, "ollama serve"})
	want.Equal(t, "once an engine has come", owner(), "--third")
}

func TestFlagsOfThePortsEngine(t *testing.T) {
	serve, runner := proc{10, 1, "ollama serve"}, proc{11, 10, "llama-server --port 40001 -c 4096"}
	for name, c := range map[string]struct {
		procs    []proc
		listener int
		want     []string
	}{
		"no settings are not unknown":   {[]proc{serve}, 10, []string{}},
		"its one runner's count":        {[]proc{serve, runner}, 10, []string{"-c 4096"}},
		"of two runners neither counts": {[]proc{serve, runner, {12, 10, "llama-server --port 40002 -c 512"}}, 10, []string{}},
		"the listener among twins":      {[]proc{serve, runner, {20, 1, "ollama serve"}, {21, 20, "llama-server -c 512"}}, 20, []string{"-c 512"}},
		"twins and no listener in view": {[]proc{serve, {20, 1, "ollama serve"}}, 0, nil},
		"alone, its listener unseen":    {[]proc{serve, runner}, 0, []string{"-c 4096"}},
		"a tunnel":                      {[]proc{serve, {30, 1, "ssh -L 9000"}}, 30, nil},
	} {
		root := t.TempDir()
		writeProcs(t, root, c.procs...)
		listenAs(t, root, c.listener)
		if d := cmp.Diff(c.want, scan(t, root).Flags("ollama", port, "")); d != "" {
			t.Errorf("%s: %s", name, d)
		}
	}
}
