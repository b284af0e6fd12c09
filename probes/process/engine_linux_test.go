package process_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sysfs"
)

func TestEngine(t *testing.T) {
	serve := proc{10, 1, "/usr/bin/ollama serve"}
	type found struct{ pid, kib, duplicates int }
	for name, c := range map[string]struct {
		kind      engine.Kind
		procs     []proc
		listeners []int
		want      found
	}{
		"ollama beside its client": {"ollama", []proc{serve, {20, 1, "ollama run qwen"}, {30, 1, "vim ollama serve"}}, []int{10}, found{10, 10, 0}},
		"ollama under its app":     {"ollama", []proc{{5, 1, "/A/Ollama hidden"}, {10, 5, "ollama serve"}}, []int{10, 5}, found{10, 10, 0}},
		"ollama with a model":      {"ollama", []proc{serve, {20, 10, "ollama runner"}}, []int{10, 20}, found{10, 30, 0}},
		"the first of two ollamas": {"ollama", []proc{serve, {20, 1, "ollama serve"}}, []int{10, 20}, found{10, 10, 1}},
		"the second":               {"ollama", []proc{serve, {20, 1, "ollama serve"}}, []int{20, 10}, found{20, 20, 1}},
		"beside ollama's child":    {"llama.cpp", []proc{serve, {20, 10, "llama-server --port 4"}, {30, 1, "llama-server"}}, []int{30, 10, 20}, found{30, 30, 0}},
		"llama serve":              {"llama.cpp", []proc{{10, 1, "llama serve"}, {20, 1, "llama-server"}, {30, 1, "llama cli"}}, []int{10, 20}, found{10, 10, 1}},
		"router":                   {"llama.cpp", []proc{{10, 1, "llama-server"}, {20, 10, "llama-server --port 4"}}, []int{10, 20}, found{10, 30, 0}},
		"a router's child":         {"llama.cpp", []proc{{10, 1, "llama-server"}, {20, 10, "llama-server --port 4"}}, []int{20, 10}, found{20, 20, 0}},
		"arguments name no owner":  {"llama.cpp", []proc{{10, 1, "llama-server --port 9000"}}, []int{0}, found{}},
		"under llama-swap":         {"llama.cpp", []proc{{10, 1, "llama-swap"}, {15, 10, "sh -c x"}, {20, 15, "llama-server"}}, []int{20, 10}, found{20, 20, 0}},
		"llama-swap":               {"llama-swap", []proc{{10, 1, "llama-swap"}, {20, 10, "llama-server"}}, []int{10, 20}, found{10, 30, 0}},
		"lm studio's helper":       {"lmstudio", []proc{{10, 1, "/A/LM\u00a0Studio"}, {20, 10, "/A/Helper"}, {30, 10, "node"}}, []int{20}, found{10, 60, 0}},
		"two of mlx-lm":            {"mlx-lm", []proc{{10, 1, "/F/Python -u -X dev -m mlx_lm.server"}, {20, 1, "python3.13 /v/mlx_lm server"}}, []int{10, 20}, found{10, 10, 1}},
		"vllm-mlx beside vllm":     {"vllm-mlx", []proc{{10, 1, "python /v/vllm-mlx serve m"}, {20, 1, "python /v/vllm serve m"}}, []int{10, 20}, found{10, 10, 0}},
		"a fork of vllm":           {"vllm", []proc{{10, 1, "python vllm serve"}, {20, 10, "python vllm serve"}}, []int{20}, found{10, 30, 0}},
		"omlx":                     {"omlx", []proc{{10, 1, "omlx-server"}, {20, 1, "python -m omlx.cli serve"}}, []int{10, 20}, found{10, 10, 1}},
		"under any name":           {"llama.cpp", []proc{{10, 1, "renamed"}}, []int{10}, found{10, 10, 0}},
		"of any kind":              {"openai", []proc{{10, 1, "python x.py"}, {20, 1, "python y.py"}}, []int{10, 20}, found{10, 10, 0}},
		"in a container":           {"ollama", []proc{serve, {20, 1, "docker-proxy"}}, []int{20}, found{}},
		"behind a tunnel":          {"ollama", []proc{serve, {20, 1, "ssh"}}, []int{20, 10}, found{}},
		"behind nginx":             {"ollama", []proc{serve, {20, 1, "nginx:\u00a0master"}}, []int{20, 10}, found{}},
		"behind litellm":           {"openai", []proc{{20, 1, "python /v/litellm"}}, []int{20}, found{}},
		"behind systemd's socket":  {"ollama", []proc{{1, 0, "systemd"}, serve}, []int{1}, found{}},
		"parents in a loop":        {"ollama", []proc{{10, 20, "ollama serve"}, {20, 30, "sh"}, {30, 20, "sh"}}, []int{10}, found{10, 10, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			writeProcs(t, root, c.procs...)
			listen(t, root, c.listeners...)
			want := process.Engine{PID: c.want.pid, Duplicates: c.want.duplicates}
			if c.want.kib > 0 {
				want.FootprintBytes, want.ResidentBytes = new(int64(c.want.kib)<<10), new(int64(c.want.kib)<<11)
			}
			if d := cmp.Diff(want, scan(t, root).Engine(c.kind, address)); d != "" {
				t.Error(d)
			}
		})
	}
}

func TestOllamasRunner(t *testing.T) {
	for _, c := range []struct {
		children []string
		want     string
	}{
		{[]string{"ollama runner --mlx-engine --model qwen --port 4"}, "mlx"},
		{[]string{"ollama runner --model qwen3.5:4b-mlx --port 4"}, "mlx"},
		{[]string{"ollama runner --model hf.co/org/model --port 4"}, "mlx"},
		{[]string{"ollama runner --model /m/blobs/sha256-1f --port 4"}, "llama.cpp"},
		{[]string{"ollama runner --model models/blobs/sha256-1f --port 4"}, "llama.cpp"},
		{[]string{"ollama runner --ollama-engine --model /m/blobs/sha256-1f"}, "ollama-engine"},
		{[]string{"llama-server --model /m/blobs/sha256-1f"}, "llama-server"},
		{[]string{"ollama runner --port 4"}, ""},
		{[]string{"llama-server", "ollama runner --model qwen"}, ""},
		{nil, ""},
	} {
		root := t.TempDir()
		writeProcs(t, root, proc{10, 1, "ollama serve"})
		for i, child := range c.children {
			writeProcs(t, root, proc{20 + i, 10, child})
		}
		listen(t, root, 10)
		want.Equal(t, fmt.Sprint(c.children), scan(t, root).Engine("ollama", address).Runner, c.want)
	}
}

func TestNoSumWithoutEveryProcess(t *testing.T) {
	root := t.TempDir()
	writeProcs(t, root, proc{10, 1, "ollama serve"}, proc{20, 10, "llama-server"})
	listen(t, root, 10)
	probetest.WriteFiles(t, root, map[string]string{"proc/20/status": ""})
	if engine := scan(t, root).Engine("ollama", address); engine.PID != 10 || engine.FootprintBytes != nil || engine.ResidentBytes != nil {
		t.Errorf("got %+v", engine)
	}
}

func TestFillPrefersTheEngineThenNVML(t *testing.T) {
	gpu := probetest.NewNVIDIA(t)
	gpu.Set("processes", 2)
	writeProcs(t, gpu.Config().Root, proc{10, 1, "ollama serve"}, proc{1000, 10, "llama-server"})
	listen(t, gpu.Config().Root, 10)
	table, err := probetest.Open(t, gpu.Config()).Processes()
	if err != nil {
		t.Fatal(err)
	}
	engine := table.Engine("ollama", address)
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
	listen(t, root, 10)
	table, err := (&process.Machine{Root: root}).Scan(unified{sysfs.Processes(root)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var rec record.Record
	table.Engine("ollama", address).Fill(&rec)
	if record.Or(rec.VRAMBytes, 0) != 10<<10 || rec.VRAMSource != record.FromEstimate {
		t.Errorf("got %+v", rec)
	}
}
