package sysfs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"asiai-proxy/probes/process"
)

// tick is the unit of times under /proc, on every architecture that Go supports.
const tick = 10 * time.Millisecond

type processes struct {
	proc  dir
	times map[int]process.CPUTime // as of List
}

// Processes returns the process table under a root.
func Processes(root string) process.System {
	return processes{dir(root).sub("proc"), map[int]process.CPUTime{}}
}

func (p processes) of(pid int) dir { return p.proc.sub(strconv.Itoa(pid)) }

func (p processes) List() ([]process.Process, error) {
	entries, err := os.ReadDir(string(p.proc))
	var list []process.Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if line, times, ok := parseStat(p.of(pid).text("stat")); ok {
				line.PID, p.times[pid] = pid, times
				list = append(list, line)
			}
		}
	}
	return list, err
}

// parseStat reads "pid (name) state parent ...", in which the name may hold any character.
func parseStat(stat string) (p process.Process, times process.CPUTime, ok bool) {
	const state, parent, user, system, childrenUser, childrenSystem = 1, 2, 12, 13, 14, 15
	start, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if start < 0 || end < start {
		return p, times, false
	}
	fields := strings.SplitN(stat[end:], " ", childrenSystem+2)
	if len(fields) <= childrenSystem {
		return p, times, false
	}
	ok = true
	number := func(field int) int {
		n, err := strconv.Atoi(fields[field])
		ok = ok && err == nil
		return n
	}
	p = process.Process{Parent: number(parent), Name: stat[start+1 : end], Ended: fields[state] == "Z"}
	times.Own = time.Duration(number(user)+number(system)) * tick
	times.Collected = time.Duration(number(childrenUser)+number(childrenSystem)) * tick
	return p, times, ok
}

func (p processes) CPUTime(pid int) (process.CPUTime, bool) {
	times, ok := p.times[pid]
	return times, ok
}

func (processes) UnifiedMemory() bool { return false }

func (p processes) Args(pid int) []string { return p.words(pid, "cmdline") }

func (p processes) Environ(pid int) []string { return p.words(pid, "environ") }

func (p processes) words(pid int, file string) []string {
	line := strings.TrimRight(p.of(pid).text(file), "\x00")
	if line == "" {
		return nil
	}
	return strings.Split(line, "\x00")
}

// Memory takes as the footprint what no file backs, which is close to what macOS means by it.
func (p processes) Memory(pid int) (process.Memory, error) {
	status := p.of(pid).text("status")
	resident, hasResident := kibibytes(status, "VmRSS")
	mapped, hasMapped := kibibytes(status, "RssFile")
	if !hasResident || !hasMapped {
		return process.Memory{}, fmt.Errorf("process %d has ended or does not tell its memory", pid)
	}
	swapped, _ := kibibytes(status, "VmSwap")
	return process.Memory{Footprint: resident - mapped + swapped, Resident: resident}, nil
}
