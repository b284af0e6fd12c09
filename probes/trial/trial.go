// Package trial runs code in a child process of this program, to learn whether it can be run here.
// A crash in a C library is beyond the reach of recover, and a call that hangs cannot be cancelled.
package trial

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

const (
	// requestVariable makes a process the child, and tells it what to try.
	requestVariable = "ASIAI_SENSOR_TRIAL"
	// survived is the child's last word. Its exit code would not do: a library may call exit(0).
	survived = "the trial is over"
	// Limit is generous, since a driver can be slow to start and so can a machine that has just booted.
	Limit = time.Minute
)

// served says that this program can be the child. One that cannot, such as a test, would start over instead.
var served bool

// Serve must come first in main. In a child it calls try and exits; otherwise it returns.
func Serve(try func(request string) error) {
	request, isChild := os.LookupEnv(requestVariable)
	if !isChild {
		served = true
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends with the parent, however that does
		os.Exit(1)
	}()
	runtime.LockOSThread()
	if err := try(request); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(survived)
	os.Exit(0)
}

// Possible reports whether Serve was called.
func Possible() bool { return served }

// Run returns nil if a child came through the request, and otherwise what happened to it.
func Run(ctx context.Context, request string) error {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	output, err := runChild(ctx, request)
	switch crash := regexp.MustCompile(`(?m)^(SIG[A-Z]+|panic|fatal error): .*`); {
	case err == nil && bytes.Contains(output, []byte(survived)):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("it hung for %.0f s when tried in a separate process", Limit.Seconds())
	case crash.Match(output):
		return fmt.Errorf("it crashed when tried in a separate process (%s)", crash.Find(output))
	case err == nil:
		return errors.New("it ended the separate process in which it was tried")
	}
	return fmt.Errorf("its trial in a separate process failed (%w)", err)
}

func runChild(ctx context.Context, request string) (output []byte, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, self)
	child.Env = append(os.Environ(), requestVariable+"="+request, "GOTRACEBACK=single") // never a core file
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}                             // Ctrl-C is no crash
	child.WaitDelay = time.Second                                                       // a library's own child may hold the pipes
	if _, err := child.StdinPipe(); err != nil {
		return nil, err
	}
	return child.CombinedOutput()
}
