package launch

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// MemoryKiB returns one of a process's memory figures, by its name in /proc/PID/status.
func MemoryKiB(pid int, figure string) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), figure+":")
	kib, _, _ := strings.Cut(rest, "kB")
	return strconv.Atoi(strings.TrimSpace(kib))
}

// CPU reads a process's CPU clock, which also counts threads that have ended.
func CPU(pid int) (time.Duration, error) {
	const schedulerClock = 2 // as clock_getcpuclockid(3) encodes it
	var now unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &now)
	return time.Duration(now.Nano()), err
}
