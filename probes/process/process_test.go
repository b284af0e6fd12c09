package process_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/engine"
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

func TestEngine(t *testing.T) {
	serve := proc{10, 1, "/usr/bin/ollama serve"}
	type want struct {
		pid, kib, duplicates int
		runner               string
	}
	for name, c := range map[string]struct {
		kind  engine.Kind
		procs []proc
		want  want
	}{
		"ollama with no model":   {"ollama", []proc{serve, {20, 1, "ollama run qwen"}, {30, 1, "vim ollama serve"}}, want{10, 10, 0, ""}},
		"ollama under its app":   {"ollama", []proc{{5, 1, "/A/Ollama hidden"}, {10, 5, "ollama serve"}}, want{10, 10, 0, ""}},
		"ollama on mlx":          {"ollama", []proc{serve, {20, 10, "ollama runner --mlx-engine --port 8080"}}, want{10, 30, 0, "mlx"}},
		"ollama's own engine":    {"ollama", []proc{serve, {20, 10, "ollama runner --ollama-engine"}}, want{10, 30, 0, "ollama-engine"}},
		"ollama's plain runner":  {"ollama", []proc{serve, {20, 10, "ollama runner --model x"}}, want{10, 30, 0, "llama.cpp"}},
		"ollama on llama-server": {"ollama", []proc{serve, {20, 10, "llama-server --port 4"}}, want{10, 30, 0, "llama-server"}},
		"ollama on two runners":  {"ollama", []proc{serve, {20, 10, "llama-server"}, {30, 10, "ollama runner --mlx-engine"}}, want{10, 60, 0, ""}},
		"two ollamas":            {"ollama", []proc{serve, {20, 1, "ollama serve"}}, want{0, 0, 1, ""}},
		"beside ollama's child":  {"llama.cpp", []proc{serve, {20, 10, "llama-server --port 4"}, {30, 1, "llama-server"}}, want{30, 30, 0, ""}},
		"router":                 {"llama.cpp", []proc{{10, 1, "llama-server"}, {20, 10, "llama-server --port 4"}}, want{10, 30, 0, ""}},
		"told apart by port":     {"llama.cpp", []proc{{10, 1, "llama-server --port 4"}, {20, 1, "llama-server --port=8080"}}, want{20, 20, 1, ""}},
		"both claim the port":    {"llama.cpp", []proc{{10, 1, "llama-server --port 8080"}, {20, 1, "llama-server --port 8080"}}, want{0, 0, 1, ""}},
		"on another port":        {"llama.cpp", []proc{{10, 1, "llama-server --port 4"}}, want{}},
		"under llama-swap":       {"llama.cpp", []proc{{10, 1, "llama-swap -listen :4"}, {15, 10, "sh -c x"}, {20, 15, "llama-server --port 8080"}}, want{20, 20, 0, ""}},
		"llama-swap":             {"llama-swap", []proc{{10, 1, "llama-swap --listen [::1]:8080"}, {20, 10, "llama-server"}}, want{10, 30, 0, ""}},
		"lm studio":              {"lmstudio", []proc{{10, 1, "/A/LM\u00a0Studio"}, {20, 10, "/A/LM\u00a0Studio --type=gpu"}, {30, 20, "node"}}, want{10, 60, 0, ""}},
		"mlx-lm module":          {"mlx-lm", []proc{{10, 1, "/F/Python -u -X dev -m mlx_lm.server"}, {20, 1, "python -m mlx_lm chat"}}, want{10, 10, 0, ""}},
		"mlx-lm script":          {"mlx-lm", []proc{{10, 1, "python3.13 /v/bin/mlx_lm server"}, {20, 1, "python -c mlx_lm.server"}}, want{10, 10, 0, ""}},
		"vllm-mlx":               {"vllm-mlx", []proc{{10, 1, "python /v/vllm-mlx serve m"}, {20, 1, "python /v/vllm serve m"}}, want{10, 10, 0, ""}},
		"vllm with forks":        {"vllm", []proc{{10, 1, "python vllm serve --port 8080"}, {20, 10, "python vllm serve --port 8080"}}, want{10, 30, 0, ""}},
		"omlx":                   {"omlx", []proc{{10, 1, "python -m omlx.cli serve"}}, want{10, 10, 0, ""}},
		"exo":                    {"exo", []proc{{5, 1, "uv run exo"}, {10, 5, "python /v/exo --api-port 8080"}}, want{10, 10, 0, ""}},
		"unknown kind":           {"", []proc{{10, 1, "python x.py"}}, want{}},
		"parents in a loop":      {"ollama", []proc{{10, 20, "ollama serve"}, {20, 30, "sh"}, {30, 20, "sh"}}, want{10, 10, 0, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			writeProcs(t, root, c.procs...)
			want := process.Engine{PID: c.want.pid, Duplicates: c.want.duplicates, Runner: c.want.runner}
			if c.want.kib > 0 {
				want.FootprintBytes, want.ResidentBytes = new(int64(c.want.kib)<<10), new(int64(c.want.kib)<<11)
			}
			if d := cmp.Diff(want, scan(t, root).Engine(c.kind, 8080)); d != "" {
				t.Error(d)
			}
		})
	}
}

func TestNoSumWithoutEveryProcess(t *testing.T) {
	root := t.TempDir()
	writeProcs(t, root, proc{10, 1, "ollama serve"}, proc{20, 10, "llama-server"})
	probetest.WriteFiles(t, root, map[string]string{"proc/20/status": ""})
	if engine := scan(t, root).Engine("ollama", 11434); engine.FootprintBytes != nil || engine.ResidentBytes != nil {
		t.Errorf("got %+v", engine)
	}
}

func TestFillPrefersTheEngineThenNVML(t *testing.T) {
	gpu := probetest.NewNVIDIA(t)
	gpu.Set("processes", 2)
	writeProcs(t, gpu.Config().Root, proc{10, 1, "ollama serve"}, proc{1000, 10, "llama-server"})
	table, err := probetest.Open(t, gpu.Config()).Processes()
	if err != nil {
		t.Fatal(err)
	}
	engine := table.Engine("ollama", 11434)
	var told, untold, withoutGPU record.Record
	told.VRAMBytes, told.VRAMSource = new(int64(7)), record.FromEngine
	engine.Fill(&told)
	engine.Fill(&untold)
	engine.GPUBytes = nil
	engine.Fill(&withoutGPU)
	got := fmt.Sprintln(*told.VRAMBytes, told.VRAMSource, *untold.VRAMBytes>>30, untold.VRAMSource, withoutGPU.VRAMBytes, *withoutGPU.ResidentBytes>>10, told.Runner)
	if want := "7 engine 5 estimate <nil> 2020 llama-server\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

type unified struct{ process.System }

func (unified) UnifiedMemory() bool { return true }

func TestWithUnifiedMemoryTheFootprintIsVRAM(t *testing.T) {
	root := t.TempDir()
	writeProcs(t, root, proc{10, 1, "ollama serve"})
	table, err := (&process.Machine{Root: root}).Scan(unified{sysfs.Processes(root)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var rec record.Record
	table.Engine("ollama", 11434).Fill(&rec)
	if record.Or(rec.VRAMBytes, 0) != 10<<10 || rec.VRAMSource != record.FromEstimate {
		t.Errorf("got %+v", rec)
	}
}

const ballastBytes = 32 << 20

// TestMain makes a copy of this binary that is named llama-server hold some memory and wait.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "llama-server" {
		os.Exit(m.Run())
	}
	ballast := strings.Repeat("x", ballastBytes)
	fmt.Println("ready")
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
	program := filepath.Join(t.TempDir(), "llama-server")
	must(os.WriteFile(program, binary, 0o700))                                   //nolint:gosec // it must run
	port := 1 + os.Getpid()%1000                                                 // it is never opened, and no real engine takes one so low
	cmd := exec.CommandContext(t.Context(), program, "--port", fmt.Sprint(port)) //nolint:gosec // this test binary
	stdin, err := cmd.StdinPipe()
	must(err)
	stdout, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	defer func() { must(stdin.Close()); must(cmd.Wait()) }()
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(err)

	table, err := probetest.Open(t, probetest.NoSensors()).Processes()
	must(err)
	engine := table.Engine("llama.cpp", port)
	if engine.PID != cmd.Process.Pid || record.Or(engine.FootprintBytes, 0) < ballastBytes {
		t.Errorf("got %+v for process %d", engine, cmd.Process.Pid)
	}
}
