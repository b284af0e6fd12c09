package apple

import (
	"encoding/binary"
	"fmt"
	"strings"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/process"
)

// rusage is xnu's rusage_info_v0.
type rusage struct {
	_                   [64]byte
	resident, footprint int64
	_                   [16]byte
}

type processes struct {
	rusage func(pid, flavor int32, info *rusage) int32
}

// Processes returns the Mac's process table.
func Processes(paths Paths) (process.System, error) {
	p := &processes{}
	return p, dylib.Bind(paths.withDefaults().System, dylib.Symbols{"proc_pid_rusage": &p.rusage})
}

func (*processes) List() ([]process.Process, error) { return listProcesses() }

func (*processes) Args(pid int) []string { return parseProcArgs(rawProcArgs(pid)) }

func (p *processes) Memory(pid int) (process.Memory, error) {
	var info rusage
	if p.rusage(int32(pid), 0, &info) != 0 { //nolint:gosec // pid_t has 32 bits
		return process.Memory{}, fmt.Errorf("process %d has ended or is another user's", pid)
	}
	return process.Memory{Footprint: info.footprint, Resident: info.resident}, nil
}

// parseProcArgs reads kern.procargs2: a count, the executable's path, padding, the arguments,
// and then the environment, which is left alone.
func parseProcArgs(raw []byte) []string {
	if len(raw) < 4 {
		return nil
	}
	count := int(binary.LittleEndian.Uint32(raw))
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	rest = strings.TrimLeft(rest, "\x00")
	var args []string
	for len(args) < count && rest != "" {
		var arg string
		arg, rest, _ = strings.Cut(rest, "\x00")
		args = append(args, arg)
	}
	return args
}
