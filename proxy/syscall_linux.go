//go:build !race

package proxy

import (
	"syscall"
	"unsafe"
)

// The sockets never block, so the scheduler need not be told of these calls. Telling it wakes its
// monitor thread, which doubles the cost of a token.

func readNow(fd uintptr, p []byte) (int, error)  { return rawCall(syscall.SYS_READ, fd, p) }
func writeNow(fd uintptr, p []byte) (int, error) { return rawCall(syscall.SYS_WRITE, fd, p) }

func rawCall(trap, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))) //nolint:gosec // the call's own convention
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}
