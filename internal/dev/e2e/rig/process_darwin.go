package rig

import "syscall"

// ownGroup lets a program be ended with its children.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
