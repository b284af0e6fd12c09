package process_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/probes/process"
)

func TestWhoseWorkIsTheEngines(t *testing.T) {
	procs := []proc{
		{1, 0, "init"}, {10, 1, "ollama serve"}, {11, 10, "llama-server"}, {20, 1, "ollama serve"}, {30, 1, "mlx_lm.server"},
		{40, 1, "gateway"}, {50, 1, "ssh"}, {60, 1, "docker-proxy"},
	}
	for listener, others := range map[int][]int{
		10: {1, 20, 30, 40, 50, 60},
		11: {1, 20, 30, 40, 50, 60},
		0:  nil,
		1:  nil,
		40: {1, 50},
		50: nil,
		60: nil,
	} {
		root := t.TempDir()
		writeProcs(t, root, procs...)
		if listener == 11 { // a helper, which is no engine of its own
			writeProcs(t, root, proc{11, 10, "helper"})
		}
		listen(t, root, listener, 10, 20, 30, 50)
		table := scan(t, root)
		var got []int
		if claim := table.Claim("ollama", address); claim != nil {
			stretch := process.Stretch{From: table.Tally(claim), To: table.Tally(claim)}
			for _, p := range procs {
				if stretch.GPU(map[int]float64{p.pid: 1}).Total > 0 {
					got = append(got, p.pid)
				}
			}
		}
		if !slices.Equal(got, others) {
			t.Errorf("with listener %d the others are %v, want %v", listener, got, others)
		}
	}
}

func TestSharesOfAStretch(t *testing.T) {
	type line struct {
		pid, parent    int
		name           string
		own, collected int
	}
	before := []line{{10, 1, "server", 100, 0}, {11, 10, "worker", 50, 0}, {20, 1, "game", 7, 0}}
	game := line{20, 1, "game", 11, 0}
	// Of 20 core-seconds, 16 are busy.
	for name, c := range map[string]struct {
		after []line
		want  *process.Share
	}{
		"all go on":                   {[]line{{10, 1, "server", 102, 0}, {11, 10, "worker", 58, 0}, game}, &process.Share{Total: 0.3, ByName: map[string]float64{"game": 0.2}}},
		"the worker ends":             {[]line{{10, 1, "server", 102, 58}, game}, &process.Share{Total: 0.3, ByName: map[string]float64{"game": 0.2}}},
		"another takes over":          {[]line{{10, 1, "server", 102, 53}, {12, 10, "worker", 5, 0}}, &process.Share{Total: 0.3}},
		"the worker goes uncollected": {[]line{{10, 1, "server", 102, 0}, game}, nil},
		"the engine ends":             {[]line{game}, nil},
		"it starts a container":       {append([]line{{13, 10, "docker", 0, 0}}, before...), nil},
	} {
		root := t.TempDir()
		machine := &process.Machine{Root: root}
		read := func(lines []line, busy, idle int) (process.Tally, process.Load) {
			want.NoError(t, os.RemoveAll(filepath.Join(root, "proc")))
			for _, l := range lines {
				probetest.WriteTimes(t, root, l.pid, l.parent, l.name, l.own, l.collected)
			}
			probetest.WriteLoad(t, root, busy, idle)
			return scan(t, root).Tally(func(_ *process.Table, pid int) bool { return pid == 10 }), machine.Load()
		}
		from, first := read(before, 500, 500)
		to, last := read(c.after, 508, 502)
		stretch := process.Stretch{From: from, To: to}
		if d := cmp.Diff(c.want, stretch.CPU(first, last), cmpopts.EquateApprox(1e-9, 0), cmpopts.EquateEmpty()); d != "" {
			t.Errorf("%s: %s", name, d)
		}
		want.Equal(t, "the CPU over no time", stretch.CPU(first, first), nil)
		want.Equal(t, "the GPU without readings", stretch.GPU(nil), nil)
		want.Equal(t, "the GPU with an unlisted user", stretch.GPU(map[int]float64{99: 0.5}), nil)
	}
}

const (
	roleVariable = "TEST_ROLE"
	// A known engine, since any other listener would claim the servers of other tests too.
	engineRole = "llama-swap"
	// The work is counted in CPU time, which a busy machine cannot stretch.
	work = 200 * time.Millisecond
)

// TestRole is the program of the children of TestRealBusyProcesses. Each says that it is
// ready, works when it gets a line, says so, and stays until its input is closed.
func TestRole(t *testing.T) {
	role := os.Getenv(roleVariable)
	if role == "" {
		t.Skip("it runs only as a child")
	}
	ready, helpers := 0, []func(){}
	if role == engineRole {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		want.NoError(t, err)
		defer listener.Close()
		_, helper := startRole(t, "helper")
		ready, helpers = listener.Addr().(*net.TCPAddr).Port, append(helpers, helper)
	}
	fmt.Println(ready)
	_, _ = fmt.Scanln()
	for _, helper := range helpers {
		helper()
	}
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for start := used(); used()-start < work; {
		continue
	}
	fmt.Println(0)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// startRole runs this binary under the role's name.
func startRole(t *testing.T, role string) (port int, doWork func()) {
	t.Helper()
	self, err := os.Executable()
	want.NoError(t, err)
	program := filepath.Join(t.TempDir(), role)
	want.NoError(t, os.Symlink(self, program))
	cmd := exec.Command(program, "-test.run=^TestRole$") //nolint:gosec // this test binary
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	stdin, err := cmd.StdinPipe()
	want.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	want.NoError(t, err)
	want.NoError(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		want.NoError(t, cmd.Wait())
	})
	lines := bufio.NewReader(stdout)
	read := func() (n int) {
		_, err := fmt.Fscanln(lines, &n)
		want.NoError(t, err)
		return n
	}
	return read(), func() {
		fmt.Fprintln(stdin)
		read()
	}
}

func TestRealBusyProcesses(t *testing.T) {
	port, engineWorks := startRole(t, engineRole)
	_, strangerWorks := startRole(t, "stranger")
	// Only the cores' totals are a fixture, in which they are always busy: other tests share the real ones.
	const coreSeconds = 20
	cores := &process.Machine{Root: t.TempDir()}
	probetest.WriteLoad(t, cores.Root, 0, 0)
	table := scan(t, "/")
	claim := table.Claim("llama-swap", fmt.Sprint("127.0.0.1:", port))
	if claim == nil {
		t.Fatal("the listener was not found")
	}
	from, first := table.Tally(claim), cores.Load()
	engineWorks()
	strangerWorks()
	probetest.WriteLoad(t, cores.Root, coreSeconds/2, 0)
	share := process.Stretch{From: from, To: scan(t, "/").Tally(claim)}.CPU(first, cores.Load())
	if share == nil {
		t.Fatal("no share")
	}
	least := (work - 30*time.Millisecond).Seconds() / coreSeconds // times are cut to ticks
	if share.ByName["stranger"] < least || share.ByName[engineRole]+share.ByName["helper"] > 0 || 1-share.Total < 2*least {
		t.Errorf("got %+v", share)
	}
}
