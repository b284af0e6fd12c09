package probetest

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ebitengine/purego"

	"asiai-proxy/probes/dylib"
)

//go:embed standin
var sources embed.FS

// built holds each library's bytes by name, so that a test binary compiles it once.
var built sync.Map

// A StandIn is one loaded copy of a C library, with a state of its own. When the test ends, it
// fails the test if anything was leaked or misused; so close what uses it first.
type StandIn struct {
	Path string
	// Set changes a setting; the library's source lists them.
	Set func(name string, value float64)
	// Live returns how many objects, connections and sessions are held.
	Live func() int32
	// Misuse describes the first call that would have crashed the real library, or is empty.
	// It then forgets it.
	Misuse func() string

	setClock func(callback uintptr)
	setFault func(fault string)
}

func load(tb testing.TB, name string) *StandIn {
	tb.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		if os.Getenv("CI") != "" {
			tb.Fatalf("CI must have a C compiler for the %s stand-in: %v", name, err)
		}
		tb.Skipf("the %s stand-in needs a C compiler: %v", name, err)
	}
	s := &StandIn{Path: filepath.Join(tb.TempDir(), name+".so")}
	if library, ok := built.Load(name); ok {
		check(tb, os.WriteFile(s.Path, library.([]byte), 0o600))
	} else {
		library, err := compile(tb, name, s.Path)
		check(tb, err)
		built.Store(name, library)
	}
	check(tb, dylib.Bind(s.Path, dylib.Symbols{
		"standin_set": &s.Set, "standin_live": &s.Live, "standin_misuse": &s.Misuse, "standin_set_clock": &s.setClock,
		"standin_fault": &s.setFault,
	}))
	tb.Cleanup(func() {
		if live, misuse := s.Live(), s.Misuse(); live != 0 || misuse != "" {
			tb.Errorf("%s stand-in: %d objects leaked; misuse: %q", name, live, misuse)
		}
	})
	return s
}

// virtualClock is made once, since a callback is never freed. Every bubble begins at the same instant.
var virtualClock = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func() int64 { return int64(time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))) })
})

// UseVirtualTime has the library's counters follow the clock of the synctest bubble that reads them.
func (s *StandIn) UseVirtualTime() { s.setClock(virtualClock()) }

// FaultVariable breaks the stand-ins that a process loads; standin/fault.h has its form.
const FaultVariable = "STANDIN_FAULT"

// Break gives the library a fault, in this process and in its children. Call it before the library is used.
func (s *StandIn) Break(tb testing.TB, fault string) {
	tb.Helper()
	tb.Setenv(FaultVariable, fault)
	s.setFault(fault)
}

func compile(tb testing.TB, name, path string) ([]byte, error) {
	dir := tb.TempDir()
	if err := os.CopyFS(dir, sources); err != nil {
		return nil, err
	}
	cc := exec.CommandContext(tb.Context(), "cc", "-std=gnu23", "-shared", "-fPIC", "-pthread", "-D_GNU_SOURCE", "-finstrument-functions", //nolint:gosec // our own source
		"-o", path, filepath.Join(dir, "standin", name+".c"), "-ldl")
	if output, err := cc.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return os.ReadFile(filepath.Clean(path))
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// WriteFiles lays out a fixture, such as a sysfs tree, from contents by relative path.
func WriteFiles(tb testing.TB, root string, files map[string]string) {
	tb.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		check(tb, os.MkdirAll(filepath.Dir(path), 0o700))
		check(tb, os.WriteFile(path, []byte(content+"\n"), 0o600))
	}
}
