package process_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/record"
)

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
