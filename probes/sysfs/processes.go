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
	stats map[int]stat // as of List
}

type stat struct {
	process.Process
	session int
	times   process.CPUTime
}

// Processes returns the process table under a root.
func Processes(root string) process.System {
	return processes{dir(root).sub("proc"), map[int]stat{}}
}

func (p processes) of(pid int) dir { return p.proc.sub(strconv.Itoa(pid)) }

func (p processes) List() ([]process.Process, error) {
	entries, err := os.ReadDir(string(p.proc))
	var list []process.Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if s, ok := parseStat(p.of(pid).text("stat")); ok {
				s.PID = pid
				p.stats[pid], list = s, append(list, s.Process)
			}
		}
	}
	return list, err
}

// parseStat reads "pid (name) state parent ...", in which the name may hold any character.
func parseStat(line string) (s stat, ok bool) {
	const state, parent, session, user, system, childrenUser, childrenSystem = 1, 2, 4, 12, 13, 14, 15
	start, end := strings.IndexByte(line, '('), strings.LastIndexByte(line, ')')
	if start < 0 || end < start {
		return s, false
	}
	fields := strings.SplitN(line[end:], " ", childrenSystem+2)
	if len(fields) <= childrenSystem {
		return s, false
	}
	ok = true
	number := func(field int) int {
		n, err := strconv.Atoi(fields[field])
		ok = ok && err == nil
		return n
	}
	s.session = number(session)
	s.Process = process.Process{Parent: number(parent), Name: line[start+1 : end], Ended: fields[state] == "Z"}
	s.times.Own = time.Duration(number(user)+number(system)) * tick
	s.times.Collected = time.Duration(number(childrenUser)+number(childrenSystem)) * tick
	return s, ok
}

func (p processes) CPUTime(pid int) (process.CPUTime, bool) {
	s, ok := p.stats[pid]
	return s.times, ok
}

func (processes) UnifiedMemory() bool { return false }

func (p processes) Args(pid int) []string { return p.words(pid, "cmdline") }

func (p processes) Environ(pid int) []string { return p.words(pid, "environ") }

func (p processes) words(pid int, file string) []string {
	line := strings.TrimSuffix(p.of(pid).text(file), "\x00")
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
