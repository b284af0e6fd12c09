package process

import (
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// An Engine is what the process table tells of one engine. Memory covers its whole process tree.
type Engine struct {
	PID            int    `json:"pid,omitempty"` // 0 unless the engine itself is seen to listen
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

// Engine describes the engine of a kind that answers at host:port on this machine.
func (t *Table) Engine(kind engine.Kind, address string) Engine {
	found := Engine{Duplicates: max(t.instances(kind, t.socketsFor(kind, address))-1, 0)}
	if server := t.server(kind, address); server.isEngine() {
		found.PID = server.pid
		tree := t.tree(found.PID)
		t.addMemory(&found, tree)
		if kind.Traits().HasRunners {
			found.Runner = t.runner(tree[1:])
		}
	}
	return found
}

// instances counts the listeners that are named after a kind, and that no engine has started.
func (t *Table) instances(kind engine.Kind, s sockets) int {
	return lo.CountBy(s.servers(), func(pid int) bool {
		return kind.IsKnown() && t.runs(pid) && t.command(pid).kind() == kind && !slices.ContainsFunc(t.lineage(pid)[1:], func(above int) bool {
			return slices.Contains(s.servers(), above) && t.command(above).kind() != ""
		})
	})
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
		if runner := t.command(pid).runner(); runner != "" && !slices.Contains(runners, runner) {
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
