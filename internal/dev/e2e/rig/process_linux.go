package rig

import "syscall"

// ownGroup lets a program be ended with its children. It is also told when a test dies without cleaning up.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
