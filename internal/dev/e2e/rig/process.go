package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

// An Option changes how a program is started. Later options win.
type Option func(*settings)

type settings struct {
	args, env []string
	port      int
}

// Args adds command-line arguments after the rig's own.
func Args(args ...string) Option { return func(s *settings) { s.args = append(s.args, args...) } }

// Env sets variables, each given as NAME=value.
func Env(variables ...string) Option {
	return func(s *settings) { s.env = append(s.env, variables...) }
}

// OnPort chooses a server's port, for one that must be known beforehand or taken over.
func OnPort(port int) Option { return func(s *settings) { s.port = port } }

func apply(t testing.TB, options []Option) settings {
	t.Helper()
	s := settings{port: FreePort(t)}
	for _, option := range options {
		option(&s)
	}
	return s
}

// A Process is a running program.
type Process struct {
	Port int    // where a server listens
	URL  string // the same as a base URL

	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr string // paths
	exited         chan struct{}
	stop           sync.Once
	readingMark    string // what an engine logs as it begins to read a prompt
}

// start runs a program with s added to args and env. Of the test's environment it inherits only
// PATH, so that no setting of the user's can point it at their engines, data or backends.
func start(t testing.TB, program string, args, env []string, s settings) *Process {
	t.Helper()
	home := t.TempDir()
	p := &Process{
		Port: s.port, URL: URL(s.port), t: t, exited: make(chan struct{}),
		cmd:    exec.Command(program, slices.Concat(args, s.args)...),
		stdout: filepath.Join(home, "stdout"), stderr: filepath.Join(home, "stderr"),
	}
	p.cmd.Dir = home
	p.cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}, env, s.env)
	p.cmd.SysProcAttr = ownGroup()
	p.cmd.Stdout, p.cmd.Stderr = create(t, p.stdout), create(t, p.stderr)
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Wait and Stop report the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			t.Logf("%s\n%s%s", p.cmd, tail(p.Stdout()), tail(p.Stderr()))
		}
	})
	return p
}

func create(t testing.TB, path string) *os.File {
	t.Helper()
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// await returns once ready does without error, and fails at once if the program exits first.
func (p *Process) await(ready func() error) *Process {
	p.t.Helper()
	Eventually(p.t, func() error {
		select {
		case <-p.exited:
			p.t.Fatalf("%s ended while starting: %v", p.cmd.Path, p.cmd.ProcessState)
		default:
		}
		return ready()
	})
	return p
}

func (p *Process) awaitPath(path string) *Process {
	p.t.Helper()
	return p.await(func() error {
		_, err := Get(p.URL + path)
		return err
	})
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the program has printed so far.
func (p *Process) Stdout() string { return read(p.t, p.stdout) }

// Stderr returns what the program has logged so far.
func (p *Process) Stderr() string { return read(p.t, p.stderr) }

// Wait waits for the program to end by itself and returns its exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	const longest = 5 * Patience // a benchmark takes minutes
	select {
	case <-p.exited:
	case <-time.After(longest):
		p.t.Fatalf("%s still runs after %v", p.cmd, longest)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Output waits for the program to succeed and returns what it printed.
func (p *Process) Output() string {
	p.t.Helper()
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("%s: exit code %d", p.cmd, code)
	}
	return p.Stdout()
}

// Freeze stops the program and its children for that long.
func (p *Process) Freeze(length time.Duration) {
	p.t.Helper()
	if err := syscall.Kill(-p.PID(), syscall.SIGSTOP); err != nil {
		p.t.Errorf("freezing %s: %v", p.cmd.Path, err)
		return
	}
	time.Sleep(length)
	_ = syscall.Kill(-p.PID(), syscall.SIGCONT) // it fails only if the program has been killed
}

// Stop sends SIGTERM, waits for the program to end and returns its exit code.
func (p *Process) Stop() int {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-p.exited:
	case <-time.After(Patience):
	}
	p.Kill()
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the program and its children at once, as a crash would.
func (p *Process) Kill() {
	p.stop.Do(func() { _ = syscall.Kill(-p.PID(), syscall.SIGKILL) }) // the group may be empty
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s outlives SIGKILL", p.cmd)
	}
}
