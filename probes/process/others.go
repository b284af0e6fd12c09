package process

import (
	"os"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/shirou/gopsutil/v4/cpu"

	"asiai-proxy/internal/engine"
)

// CPUTime is what a process has used since it started.
type CPUTime struct {
	Own time.Duration
	// Collected is the time of its descendants that have ended.
	Collected time.Duration
}

// ShortestStretch keeps two clock ticks of 10 ms on each core to 0.05 of the whole.
const ShortestStretch = 400 * time.Millisecond

// A Load is the cores' time since the machine started, in seconds.
type Load struct {
	busy, all float64
	cores     int
}

// Load reads the cores one by one, since macOS gives their sum from a cache. On failure it has none.
func (m *Machine) Load() (load Load) {
	cores, _ := cpu.TimesWithContext(m.context(), true)
	for _, c := range cores {
		busy := c.User + c.Nice + c.System + c.Irq + c.Softirq + c.Steal // a guest's is within User and Nice
		load = Load{load.busy + busy, load.all + busy + c.Idle + c.Iowait, load.cores + 1}
	}
	return load
}

// A Claim says which processes may do an engine's work: some that it picks, with their descendants.
type Claim func(t *Table, pid int) bool

// Claim errs towards the engine. It is nil if the work may be in processes that cannot be told.
func (t *Table) Claim(kind engine.Kind, address string) Claim {
	switch server := t.server(kind, address); server.role {
	case elsewhere:
		return nil
	case namedEngine:
		return func(_ *Table, pid int) bool { return pid == server.pid }
	default:
		// It may be a gateway to any server, even to one in a virtual machine.
		servers := lo.Reject(t.socketsFor(kind, address).servers(), func(pid, _ int) bool { return t.leadsElsewhere(pid) })
		return func(t *Table, pid int) bool {
			return pid == server.pid || slices.Contains(servers, pid) || hidesWork(t.processes[pid].Name)
		}
	}
}

// A Tally is the time that the processes of a Table had used.
type Tally struct {
	*Table
	times   map[int]CPUTime // of those that tell
	engine  map[int]bool
	unclear bool // the engine has started a container, or the like
}

// Tally reads every process's time.
func (t *Table) Tally(claim Claim) Tally {
	tally := Tally{Table: t, times: map[int]CPUTime{}, engine: map[int]bool{}}
	picked := lo.PickBy(t.processes, func(pid int, _ Process) bool { return claim(t, pid) })
	for pid := range t.processes {
		if times, ok := t.system.CPUTime(pid); ok {
			tally.times[pid] = times
		}
		if slices.ContainsFunc(t.lineage(pid), func(pid int) bool { return lo.HasKey(picked, pid) }) {
			tally.engine[pid] = true
			tally.unclear = tally.unclear || hidesWork(t.processes[pid].Name) && !lo.HasKey(picked, pid)
		}
	}
	return tally
}

// A Share is the part of a device's time that went to other programs.
type Share struct {
	Total  float64
	ByName map[string]float64 // as far as it is known
}

// A Stretch is the time between two tallies.
type Stretch struct{ From, To Tally }

func (s Stretch) isOurs(pid int) bool {
	return pid == os.Getpid() || s.From.engine[pid] || s.To.engine[pid]
}

func (s Stretch) isClear() bool { return !s.From.unclear && !s.To.unclear }

// CPU returns the busy time between two loads that was neither this process's nor the engine's, or nil.
func (s Stretch) CPU(from, to Load) *Share {
	all := to.all - from.all
	ours, ok := s.ourTime()
	if !ok || !s.isClear() || to.cores == 0 || to.cores != from.cores || all < float64(to.cores)*ShortestStretch.Seconds() {
		return nil
	}
	share := &Share{lo.Clamp((to.busy-from.busy-ours.Seconds())/all, 0, 1), map[string]float64{}}
	for pid, times := range s.To.times {
		if !s.isOurs(pid) {
			share.ByName[s.To.processes[pid].Name] += max(times.Own-s.From.times[pid].Own, 0).Seconds() / all
		}
	}
	return share
}

// ourTime fails if some of that time cannot be read. The time of a process that ends goes to its
// parent, all of it, so what it had used before the stretch is taken off again.
func (s Stretch) ourTime() (time.Duration, bool) {
	var own, collected time.Duration
	for pid := range lo.Assign(s.From.engine, s.To.engine, map[int]bool{os.Getpid(): true}) {
		before, wasRead := s.From.times[pid]
		after, isRead := s.To.times[pid]
		was, existed := s.From.processes[pid]
		switch exists := lo.HasKey(s.To.processes, pid); {
		case existed != wasRead || exists != isRead, existed && !exists && !s.From.engine[was.Parent]:
			return 0, false
		case !exists:
			collected -= before.Own + before.Collected
		case s.From.engine[pid] || s.To.engine[pid]:
			collected += after.Collected - before.Collected
			fallthrough
		default:
			own += after.Own - before.Own
		}
	}
	const rounding = 50 * time.Millisecond
	return own + collected, collected > -rounding // else a process left without being collected
}

// GPU takes each process's share of the GPUs' time, and returns the other programs', or nil.
func (s Stretch) GPU(byProcess map[int]float64) *Share {
	if byProcess == nil || !s.isClear() {
		return nil
	}
	share, processes := &Share{ByName: map[string]float64{}}, lo.Assign(s.From.processes, s.To.processes)
	for pid, used := range byProcess {
		const negligible = 0.01
		if p, listed := processes[pid]; !listed && used > negligible {
			return nil // a runner that came and went, or the engine under its id outside a container
		} else if listed && !s.isOurs(pid) {
			share.Total = min(share.Total+used, 1)
			share.ByName[p.Name] += used
		}
	}
	return share
}
