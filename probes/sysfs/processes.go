package sysfs

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"asiai-proxy/probes/process"
)

type processes struct{ proc dir }

// Processes returns the process table under a root.
func Processes(root string) process.System { return processes{dir(root).sub("proc")} }

func (p processes) of(pid int) dir { return p.proc.sub(strconv.Itoa(pid)) }

func (p processes) List() ([]process.Process, error) {
	entries, err := os.ReadDir(string(p.proc))
	var list []process.Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if name, parent, ok := parseStat(p.of(pid).text("stat")); ok {
				list = append(list, process.Process{PID: pid, Parent: parent, Name: name})
			}
		}
	}
	return list, err
}

// parseStat reads "pid (name) state parent ...", in which the name may hold any character.
// It passes over a process that has ended.
func parseStat(stat string) (name string, parent int, ok bool) {
	start, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if start < 0 || end < start {
		return "", 0, false
	}
	fields := strings.SplitN(stat[end:], " ", 4)
	if len(fields) < 3 || fields[1] == "Z" {
		return "", 0, false
	}
	parent, err := strconv.Atoi(fields[2])
	return stat[start+1 : end], parent, err == nil
}

func (p processes) Args(pid int) []string {
	line := strings.TrimRight(p.of(pid).text("cmdline"), "\x00")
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
