package process_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/engine"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sysfs"
)

func TestSocketsAreListedAgainOnlyWhenTheyMayHaveChanged(t *testing.T) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		machine := &process.Machine{Root: root}
		owner := func(kind engine.Kind) int {
			table, err := machine.Scan(sysfs.Processes(root), nil)
			want.NoError(t, err)
			return table.Engine(kind, address).PID
		}
		writeProcs(t, root, proc{10, 1, "first"}, proc{20, 1, "second"}, proc{30, 1, "third"})
		want.Equal(t, "before it listens", owner("ollama"), 0)
		listen(t, root, 10)
		want.Equal(t, "just after", owner("ollama"), 0)
		time.Sleep(15 * time.Second)
		want.Equal(t, "soon after", owner("ollama"), 10)
		listen(t, root, 20)
		want.Equal(t, "while the listener runs", owner("ollama"), 10)
		want.NoError(t, os.RemoveAll(filepath.Join(root, "proc/10")))
		want.Equal(t, "once it has ended", owner("ollama"), 20)
		listen(t, root, 30)
		want.Equal(t, "once another kind answers", owner("lmstudio"), 30)
		listen(t, root, 20)
		time.Sleep(time.Minute)
		want.Equal(t, "after a minute", owner("lmstudio"), 20)
	})
}

func TestTheListenerIsTheOneThatGetsTheConnection(t *testing.T) {
	for _, c := range []struct {
		first, second string // the hosts of processes 10 and 20
		want          map[string]int
	}{
		{"127.0.0.1", "[::1]", map[string]int{"127.0.0.1": 10, "0.0.0.0": 10, "[::1]": 20, "localhost": 0, "192.0.2.1": 0}},
		{"127.0.0.1", "0.0.0.0", map[string]int{"127.0.0.1": 10, "localhost": 10, "192.0.2.1": 20, "[::1]": 0}},
		{"0.0.0.0", "[::]", map[string]int{"127.0.0.1": 10, "[::1]": 20}},
		{"[::]", "192.0.2.1", map[string]int{"127.0.0.1": 10, "[::1]": 10, "localhost": 10, "192.0.2.1": 20}},
		{"127.0.0.2", "[::1]", map[string]int{"127.0.0.1": 0, "localhost": 20, "example.test": 0}},
	} {
		root := t.TempDir()
		writeProcs(t, root, proc{10, 1, "ollama serve"}, proc{20, 1, "ollama serve"})
		probetest.WriteSockets(t, root, socket{PID: 10, Local: c.first + ":9000"}, socket{PID: 20, Local: c.second + ":9000"})
		for host, pid := range c.want {
			want.Equal(t, host+" beside "+c.first+" and "+c.second, scan(t, root).Engine("ollama", host+":9000").PID, pid)
		}
	}
}

func TestAStrangerThatCallsOutIsNotTheEngine(t *testing.T) {
	for _, c := range []struct {
		command, local, peer string
		want                 int
	}{
		{"relay", "127.0.0.1:50000", "127.0.0.1:11434", 0},
		{"relay", "192.0.2.1:50000", "192.0.2.2:9000", 0},
		{"relay", address, "127.0.0.1:50000", 10},                // its client
		{"relay", "127.0.0.1:50000", "127.0.0.1:9001", 10},       // its child
		{"ollama serve", "192.0.2.1:50000", "192.0.2.2:443", 10}, // a download
	} {
		root := t.TempDir()
		writeProcs(t, root, proc{10, 1, c.command}, proc{11, 10, "worker"})
		probetest.WriteSockets(t, root, socket{PID: 10, Local: address}, socket{PID: 11, Local: "127.0.0.1:9001"}, socket{PID: 10, Local: c.local, Peer: c.peer})
		want.Equal(t, c.command+" to "+c.peer, scan(t, root).Engine("ollama", address).PID, c.want)
	}
}

func TestAnotherUsersServiceIsToldByItsAccount(t *testing.T) {
	type line struct{ pid, parent, session int }
	for name, c := range map[string]struct {
		user  int
		lines []line
		want  int
	}{
		"a service and its runner": {998, []line{{10, 1, 10}, {11, 10, 10}}, 10},
		"two services":             {998, []line{{10, 1, 10}, {11, 1, 10}}, 0},
		"under a login":            {998, []line{{10, 5, 5}, {11, 10, 5}}, 0},
		"under tmux":               {998, []line{{10, 1, 10}, {11, 10, 11}}, 0},
		"root's":                   {0, []line{{10, 1, 10}}, 0},
	} {
		root := t.TempDir()
		writeProcs(t, root, proc{20, 1, "ollama serve"})
		for _, l := range c.lines {
			probetest.WriteFiles(t, filepath.Join(root, "proc", fmt.Sprint(l.pid)), map[string]string{
				"stat":   fmt.Sprintf("%d (engine) S %d 1 %d 0 0 0 0 0 0 0 0 0 0 0", l.pid, l.parent, l.session),
				"status": fmt.Sprintf("Name:\tengine\nUid:\t%d\t%[1]d", c.user),
			})
		}
		probetest.WriteSockets(t, root, socket{Local: "[::]:9000", User: c.user})
		want.Equal(t, name, scan(t, root).Engine("ollama", address).PID, c.want)
	}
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
		"no listener in view":           {[]proc{serve, runner}, 0, nil},
		"a title over its arguments":    {[]proc{{10, 1, "omlx-server   "}}, 10, nil},
		"a stranger's operands":         {[]proc{{10, 1, "renamed SECRET -t 4"}}, 10, []string{"-t 4"}},
		"a tunnel":                      {[]proc{serve, {30, 1, "ssh -L 9000"}}, 30, nil},
	} {
		root := t.TempDir()
		writeProcs(t, root, c.procs...)
		listen(t, root, c.listener)
		if d := cmp.Diff(c.want, scan(t, root).Flags("ollama", address, "")); d != "" {
			t.Errorf("%s: %s", name, d)
		}
	}
}
