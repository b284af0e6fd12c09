// Package awake keeps a Mac from falling asleep while nobody touches it.
package awake

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Hold lasts until release is called or this process ends, however it ends. The display may still
// go dark. On a system other than darwin, named as in GOOS, it does nothing.
func Hold(system string) (release func(), err error) {
	if system != "darwin" {
		return func() {}, nil
	}
	holder := exec.Command("caffeinate", "-i", "-w", strconv.Itoa(os.Getpid()))
	// Ctrl-C must not reach it: the engines have yet to be put back.
	holder.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := holder.Start(); err != nil {
		return func() {}, err
	}
	return func() {
		_ = holder.Process.Kill() // it may have ended
		_ = holder.Wait()
	}, nil
}
