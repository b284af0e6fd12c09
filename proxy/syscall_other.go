//go:build !linux || race

package proxy

import "syscall"

// macOS takes system calls only through its C library, and the race detector must see them.

func readNow(fd uintptr, p []byte) (int, error)  { return syscall.Read(int(fd), p) }
func writeNow(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }
