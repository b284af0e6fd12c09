package process_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sysfs"
)

// A proc has a footprint of pid KiB, and twice that resident. A no-break space in its command
// stands for a space within an argument.
type proc struct {
	pid, parent int
	command     string
}

type socket = probetest.Socket

const address = "127.0.0.1:9000"

// listen gives the first process the address, and each of the others a port of its own. 0 stands for one that cannot be seen.
func listen(t *testing.T, root string, pids ...int) {
	t.Helper()
	probetest.WriteSockets(t, root, lo.Map(pids, func(pid, i int) socket { return socket{PID: pid, Local: fmt.Sprint("127.0.0.1:", 9000+i)} })...)
}

func writeProcs(t *testing.T, root string, procs ...proc) {
	t.Helper()
	for _, p := range procs {
		line := strings.NewReplacer(" ", "\x00", "\u00a0", " ").Replace(p.command + " ")
		program, _, _ := strings.Cut(line, "\x00")
		probetest.WriteFiles(t, filepath.Join(root, "proc", fmt.Sprint(p.pid)), map[string]string{
			"stat":    fmt.Sprintf("%d (%.15s) S %d 1 1 0 0 0 0 0 0 0 0 0 0 0", p.pid, path.Base(program), p.parent),
			"cmdline": line,
			"status":  fmt.Sprintf("VmRSS:\t %d kB\nRssFile:\t %d kB\nVmSwap:\t 1 kB", 2*p.pid, p.pid+1),
		})
	}
}

func scan(t *testing.T, root string) *process.Table {
	t.Helper()
	table, err := (&process.Machine{Root: root}).Scan(sysfs.Processes(root), nil)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

const ballastBytes = 32 << 20

// TestMain makes a copy of this binary that is named new-engine listen, hold some memory and wait.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "new-engine" {
		os.Exit(m.Run())
	}
	ballast := strings.Repeat("x", ballastBytes)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	fmt.Println(listener.Addr())
	_, _ = os.Stdin.Read(make([]byte, 1)) // until the test closes it
	runtime.KeepAlive(ballast)
}

func TestRealProcess(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	self, err := os.Executable()
	must(err)
	binary, err := os.ReadFile(filepath.Clean(self))
	must(err)
	program := filepath.Join(t.TempDir(), "new-engine")
	must(os.WriteFile(program, binary, 0o700))
	cmd := exec.CommandContext(t.Context(), program)
	stdin, err := cmd.StdinPipe()
	must(err)
	stdout, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	defer func() { must(stdin.Close()); must(cmd.Wait()) }()
	var listening string
	_, err = fmt.Fscanln(stdout, &listening)
	must(err)

	table, err := probetest.Open(t, probetest.NoSensors()).Processes()
	must(err)
	engine := table.Engine("llama.cpp", listening)
	if engine.PID != cmd.Process.Pid || record.Or(engine.FootprintBytes, 0) < ballastBytes {
		t.Errorf("got %+v for process %d", engine, cmd.Process.Pid)
	}
}
