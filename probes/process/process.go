// Package process finds the processes of local engines, what memory they hold, how they were
// started, and what the other processes use meanwhile.
package process

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/samber/lo"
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
	// Services returns the processes behind listening sockets of other users, as far as that can be
	// told without a look at their open files. It is asked after List.
	Services() map[netip.AddrPort]int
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
	children  map[int][]int // that have not ended

	freshSockets func() (sockets, error) // lists them at most once
}

// Scan lists the processes. gpuBytes is the dedicated GPU memory by process id, if known.
func (m *Machine) Scan(system System, gpuBytes map[int]int64) (*Table, error) {
	processes, err := system.List()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	t := &Table{system: system, machine: m, gpuBytes: gpuBytes, processes: map[int]Process{}, children: map[int][]int{}}
	t.freshSockets = sync.OnceValues(t.listSockets)
	for _, p := range processes {
		t.processes[p.PID] = p
		if !p.Ended {
			t.children[p.Parent] = append(t.children[p.Parent], p.PID)
		}
	}
	return t, nil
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

func (t *Table) runs(pid int) bool { return lo.HasKey(t.processes, pid) && !t.processes[pid].Ended }

func (t *Table) command(pid int) command { return parseCommand(t.system.Args(pid)) }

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
