package apple

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"time"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/process"
)

// rusage is xnu's rusage_info_v1. Its times are in Mach ticks.
type rusage struct {
	_                            [16]byte
	user, system                 int64
	_                            [32]byte
	resident, footprint          int64
	_                            [16]byte
	childrenUser, childrenSystem int64
	_                            [32]byte
}

const rusageFlavor = 1

type processes struct {
	rusage   func(pid, flavor int32, info *rusage) int32
	timebase [2]uint32 // nanoseconds a tick, as a fraction
}

// Processes returns the Mac's process table.
func Processes(paths Paths) (process.System, error) {
	p := &processes{}
	var timebase func(*[2]uint32) int32
	err := dylib.Bind(paths.withDefaults().System, dylib.Symbols{"proc_pid_rusage": &p.rusage, "mach_timebase_info": &timebase})
	if err == nil {
		timebase(&p.timebase) // on failure there are no times
	}
	return p, err
}

// PlainProcesses returns the table without memory and times, for which it needs no library.
func PlainProcesses() process.System { return &processes{} }

func (*processes) List() ([]process.Process, error) { return listProcesses() }

// Services has none to give: macOS does not even list another user's sockets.
func (*processes) Services() map[netip.AddrPort]int { return nil }

// UnifiedMemory does not hold for an Intel Mac, on which engines run on the CPU.
func (*processes) UnifiedMemory() bool { return runtime.GOARCH == "arm64" }

func (*processes) Args(pid int) []string {
	args, _ := parseProcArgs(rawProcArgs(pid))
	return args
}

func (*processes) Environ(pid int) []string {
	_, environ := parseProcArgs(rawProcArgs(pid))
	return environ
}

func (p *processes) usage(pid int) (info rusage, ok bool) {
	ok = p.rusage != nil && p.rusage(int32(pid), rusageFlavor, &info) == 0 //nolint:gosec // pid_t has 32 bits
	return info, ok
}

func (p *processes) Memory(pid int) (process.Memory, error) {
	info, ok := p.usage(pid)
	if !ok {
		return process.Memory{}, fmt.Errorf("process %d has ended or is another user's", pid)
	}
	return process.Memory{Footprint: info.footprint, Resident: info.resident}, nil
}

func (p *processes) CPUTime(pid int) (process.CPUTime, bool) {
	info, ok := p.usage(pid)
	if !ok || p.timebase[1] == 0 {
		return process.CPUTime{}, false
	}
	duration := func(ticks int64) time.Duration {
		return time.Duration(ticks * int64(p.timebase[0]) / int64(p.timebase[1]))
	}
	return process.CPUTime{Own: duration(info.user + info.system), Collected: duration(info.childrenUser + info.childrenSystem)}, true
}

// parseProcArgs reads kern.procargs2: a count, the executable's path, padding, the arguments,
// and then the environment, up to an empty string.
func parseProcArgs(raw []byte) (args, environ []string) {
	if len(raw) < 4 {
		return nil, nil
	}
	count := int(binary.LittleEndian.Uint32(raw))
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	rest = strings.TrimLeft(rest, "\x00")
	for len(args) < count && rest != "" {
		var arg string
		arg, rest, _ = strings.Cut(rest, "\x00")
		args = append(args, arg)
	}
	for variable := range strings.SplitSeq(rest, "\x00") {
		if variable == "" {
			break
		}
		environ = append(environ, variable)
	}
	return args, environ
}
