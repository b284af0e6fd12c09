// Command asiai-proxy measures local LLM engines by sitting in front of them.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"asiai-proxy/probes"
)

// The exit codes.
const (
	exitFailed     = 1
	exitUsage      = 2
	exitRefused    = 3
	exitRegression = 4
)

// An exitError is a failure with an exit code other than exitFailed.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// usage marks an error as the user's mistake. nil stays nil.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, exitUsage}
}

func main() {
	probes.ServeTrials()
	// A closed pipe on standard output must not end the streams that are being relayed.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(run(firstSignal(), os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := newApp(stdout, stderr)
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return 0
	}
	fmt.Fprintln(stderr, "error:", err)
	code := exitFailed
	if exit, ok := errors.AsType[exitError](err); ok {
		code = exit.code
	} else if !a.began {
		code = exitUsage
	}
	if code == exitUsage {
		fmt.Fprintf(stderr, "Run '%s --help' for what is accepted.\n", command.CommandPath())
	}
	return code
}
