package rig

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

var build = sync.OnceValues(exec.Command("make", "-C", Path("."), "build").CombinedOutput)

// Run starts asiai-proxy, built from this checkout, with the Args given. It has an empty data
// folder unless DataDir says otherwise, and never looks for engines on their usual ports.
func Run(t testing.TB, options ...Option) *Process {
	t.Helper()
	return run(t, nil, apply(t, options))
}

func run(t testing.TB, args []string, s settings) *Process {
	t.Helper()
	if log, err := build(); err != nil {
		t.Fatalf("building asiai-proxy: %v\n%s", err, log)
	}
	env := []string{"ASIAI_DATA_DIR=" + t.TempDir(), "ASIAI_DETECT_PORTS=" + strconv.Itoa(FreePort(t))}
	return start(t, Path("bin/asiai-proxy"), args, env, s)
}

// DataDir lets several runs share a database.
func DataDir(folder string) Option { return Env("ASIAI_DATA_DIR=" + folder) }

// Upstream gives the proxy an engine under a name.
func Upstream(name string, engine *Process) Option { return Args("--upstream", name+"="+engine.URL) }

// Detect has the proxy look for engines on these ports.
func Detect(ports ...int) Option {
	var list []string
	for _, port := range ports {
		list = append(list, strconv.Itoa(port))
	}
	return Args("--detect-ports", strings.Join(list, ","))
}

// A Proxy is a running `asiai-proxy serve --json`.
type Proxy struct {
	*Process
	taken int
}

// Serve starts the proxy and waits until it answers.
func Serve(t testing.TB, options ...Option) *Proxy {
	t.Helper()
	s := apply(t, options)
	return &Proxy{Process: run(t, []string{"serve", "--json", "--listen", Address(s.port)}, s).awaitPath("/_asiai/health")}
}

// To returns the base URL that pins requests to the engine of that name.
func (p *Proxy) To(engine string) string { return p.URL + "/_asiai/to/" + engine }

// Records returns every record that the proxy has printed so far.
func (p *Proxy) Records(t testing.TB) []gjson.Result {
	t.Helper()
	return Lines(t, p.stdout)
}

// Next waits for the first record that Next has not returned yet.
func (p *Proxy) Next(t testing.TB) gjson.Result {
	t.Helper()
	var records []gjson.Result
	Eventually(t, func() error {
		if records = p.Records(t); len(records) <= p.taken {
			return fmt.Errorf("the proxy has printed %d records and no further one", len(records))
		}
		return nil
	})
	p.taken++
	return records[p.taken-1]
}
