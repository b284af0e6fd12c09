// Package powermetrics runs Apple's tool of that name, as a second opinion on a benchmark's watts.
// It needs root, and reads the same counters as IOReport: agreement checks the arithmetic only.
package powermetrics

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// patience is how long a report may take; one is due every half second.
const patience = 5 * time.Second

// A Run is a running powermetrics. It is safe for concurrent use.
type Run struct {
	stop  context.CancelFunc
	ended chan struct{}
	err   error // why it ended; set before ended closes

	mu      sync.Mutex
	reports []report
}

// Start runs the command, by default powermetrics under `sudo -n`, which never asks for a
// password. It returns once the first report is in. The run lasts until Stop or the end of ctx.
func Start(ctx context.Context, command ...string) (*Run, error) {
	if len(command) == 0 {
		command = strings.Fields("sudo -n /usr/bin/powermetrics --samplers cpu_power,gpu_power -i 500 -b 1 -f plist")
	}
	runCtx, stop := context.WithCancel(ctx)
	r := &Run{stop: stop, ended: make(chan struct{})}
	cmd := exec.CommandContext(runCtx, command[0], command[1:]...) //nolint:gosec // fixed above, or a test's stand-in
	var complaint bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &complaint, time.Second
	output, err := cmd.StdoutPipe()
	if err == nil {
		// Root's process is not ours to kill. Sudo passes the signal on, and failing that the
		// closed pipe ends the tool at its next report.
		cmd.Cancel = func() error { return errors.Join(cmd.Process.Signal(syscall.SIGTERM), output.Close()) }
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("starting powermetrics: %w", err)
	}
	go r.collect(cmd, output, &complaint)
	if err := r.await(ctx, time.Time{}); err != nil {
		r.Stop()
		return nil, fmt.Errorf("%w; it needs macOS and root: run `sudo -v` first", err)
	}
	return r, nil
}

func (r *Run) collect(cmd *exec.Cmd, output io.Reader, complaint *bytes.Buffer) {
	defer close(r.ended)
	err := readReports(output, func(rep report) {
		r.mu.Lock()
		defer r.mu.Unlock()
		rep.end = time.Now()
		r.reports = append(r.reports, rep)
	})
	if err != nil {
		r.stop()
	}
	if exit := cmd.Wait(); err == nil {
		err = fmt.Errorf("%v: %q", cmd.ProcessState, bytes.TrimSpace(complaint.Bytes()))
		if cmd.ProcessState == nil {
			err = exit
		}
	}
	r.err = fmt.Errorf("powermetrics ended: %w", err)
}

// Stop ends the run. Mean still answers for the time before.
func (r *Run) Stop() {
	r.stop()
	<-r.ended
}

func (r *Run) reached(at time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.reports) > 0 && !r.reports[len(r.reports)-1].end.Before(at)
}

func (r *Run) await(ctx context.Context, at time.Time) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("powermetrics gave no report in time"))
	defer cancel()
	for !r.reached(at) {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.ended:
			if !r.reached(at) {
				return r.err
			}
		}
	}
	return nil
}

// Mean returns the mean watts of the rails gpu, cpu and ane between two instants, after waiting
// for the report that covers the second. A rail that the tool does not report is left out.
func (r *Run) Mean(ctx context.Context, from, to time.Time) (map[string]float64, error) {
	if err := r.await(ctx, to); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return mean(r.reports, from, to)
}
