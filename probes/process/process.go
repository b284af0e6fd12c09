// Package process finds the processes of local engines, what memory they hold, how they were
// started, and what the other processes use meanwhile.
package process

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// A System lists an operating system's processes.
type System interface {
	List() ([]Process, error)
	// Args returns nil for a process that has ended or may not be inspected.
	Args(pid int) []string
	// Environ does likewise.
	Environ(pid int) []string
	Memory(pid int) (Memory, error)
	// CPUTime is asked only of processes that List has given.
	CPUTime(pid int) (CPUTime, bool)
	// UnifiedMemory reports whether what a process has on the GPU is part of its footprint.
	UnifiedMemory() bool
}

// A Process is one line of the system's table.
type Process struct {
	PID, Parent int
	Name        string // the kernel's short name for it
	Ended       bool   // and its parent has yet to collect it
}

// Memory is what one process holds, in bytes.
type Memory struct {
	// Footprint leaves out mapped files, such as GGUF weights.
	Footprint int64
	// Resident includes them, and leaves out what is compressed or swapped.
	Resident int64
}

// A Table is the result of one scan. It may be read concurrently.
type Table struct {
	system    System
	machine   *Machine
	gpuBytes  map[int]int64
	processes map[int]Process
	children  map[int][]int   // that have not ended
	commands  map[int]command // only of processes that could be an engine

	forwarders []int
}

// Scan lists the processes. gpuBytes is the dedicated GPU memory by process id, if known.
func (m *Machine) Scan(system System, gpuBytes map[int]int64) (*Table, error) {
	processes, err := system.List()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	t := &Table{system: system, machine: m, gpuBytes: gpuBytes, processes: map[int]Process{}, children: map[int][]int{}, commands: map[int]command{}}
	for _, p := range processes {
		t.processes[p.PID] = p
		if p.Ended {
			continue
		}
		t.children[p.Parent] = append(t.children[p.Parent], p.PID)
		if couldBeEngine(p.Name) {
			t.commands[p.PID] = parseCommand(system.Args(p.PID))
		} else if isForwarder(p.Name) {
			t.forwarders = append(t.forwarders, p.PID)
		}
	}
	return t, nil
}

// An Engine is what the process table tells of one engine. Memory covers its whole process tree.
type Engine struct {
	PID            int    `json:"pid,omitempty"` // 0 if none, or more than one, could own the port
	FootprintBytes *int64 `json:"footprint_bytes,omitempty"`
	ResidentBytes  *int64 `json:"resident_bytes,omitempty"`
	GPUBytes       *int64 `json:"gpu_bytes,omitempty"` // from NVML
	// Duplicates counts the instances of this kind beyond the first, on any port. One that
	// another engine started is not an instance of its own.
	Duplicates int `json:"duplicates,omitempty"`
	// Runner is Ollama's: mlx, ollama-engine, llama.cpp or llama-server. It is empty while no
	// model is loaded, and while models run on different ones.
	Runner string `json:"runner,omitempty"`
	// Unified is set where the footprint includes what is on the GPU.
	Unified bool `json:"-"`
}

// Engine describes the engine of a kind that listens on a port.
func (t *Table) Engine(kind engine.Kind, port int) Engine {
	var named, unnamed []int // by whether their arguments give the port
	instances := 0
	for pid, c := range t.commands {
		if c.kind() != kind || kind == "" {
			continue
		}
		above, supervised := t.supervisor(pid)
		supervisor := t.commands[above]
		if !supervised {
			instances++
		}
		switch declared := c.port(); {
		case supervised && supervisor.kind() == kind && supervisor.port() == declared:
			// A forked worker repeats its parent's arguments.
		case declared == 0 && !supervised:
			unnamed = append(unnamed, pid)
		case declared != 0 && declared == port:
			named = append(named, pid)
		}
	}
	found := Engine{Duplicates: max(instances-1, 0)}
	if len(named) == 0 {
		named = unnamed
	}
	if len(named) > 1 {
		named = lo.Intersect(named, t.servers(kind, port))
	}
	if len(named) == 1 {
		found.PID = named[0]
		tree := t.tree(found.PID)
		t.addMemory(&found, tree)
		if kind.Traits().HasRunners {
			found.Runner = t.runner(tree[1:])
		}
	}
	return found
}

// lineage returns a process and its ancestors, nearest first. The table is not read at one
// instant, so a reused id can make a loop.
func (t *Table) lineage(pid int) []int {
	pids := []int{pid}
	for pid = t.processes[pid].Parent; pid != 0 && !slices.Contains(pids, pid); pid = t.processes[pid].Parent {
		pids = append(pids, pid)
	}
	return pids
}

func (t *Table) isEngine(pid int) bool { return t.commands[pid].kind() != "" }

func (t *Table) isA(kind engine.Kind) func(pid int) bool {
	return func(pid int) bool { return kind != "" && t.commands[pid].kind() == kind }
}

// supervisor returns the nearest ancestor that is an engine.
func (t *Table) supervisor(pid int) (int, bool) { return lo.Find(t.lineage(pid)[1:], t.isEngine) }

func (t *Table) tree(root int) []int {
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		for _, child := range t.children[pids[i]] {
			if child != root {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// addMemory gives no sum that lacks a process, since that one may hold the weights.
func (t *Table) addMemory(engine *Engine, tree []int) {
	var sum Memory
	var gpu int64
	whole := true
	for _, pid := range tree {
		memory, err := t.system.Memory(pid)
		whole = whole && err == nil
		sum.Footprint += memory.Footprint
		sum.Resident += memory.Resident
		gpu += t.gpuBytes[pid]
	}
	if whole {
		engine.FootprintBytes, engine.ResidentBytes = &sum.Footprint, &sum.Resident
		engine.Unified = t.system.UnifiedMemory()
	}
	if gpu > 0 {
		engine.GPUBytes = &gpu
	}
}

func (t *Table) runner(pids []int) string {
	var runners []string
	for _, pid := range pids {
		if runner := t.commands[pid].runner(); runner != "" && !slices.Contains(runners, runner) {
			runners = append(runners, runner)
		}
	}
	if len(runners) != 1 {
		return ""
	}
	return runners[0]
}

// Fill sets the record's resident size and, where the engine itself gave none, its runner and
// an estimate of VRAM: what NVML counts, or with unified memory the footprint.
func (e Engine) Fill(rec *record.Record) {
	rec.ResidentBytes = e.ResidentBytes
	if rec.Runner == "" {
		rec.Runner = e.Runner
	}
	estimate := e.GPUBytes
	if e.Unified {
		estimate = e.FootprintBytes
	}
	if rec.VRAMBytes == nil && estimate != nil {
		rec.VRAMBytes, rec.VRAMSource = estimate, record.FromEstimate
	}
}
