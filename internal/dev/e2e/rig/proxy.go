package rig

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

var build = sync.OnceValues(func() ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), installTime)
	defer cancel()
	command := exec.CommandContext(ctx, "make", "-C", Path("."), "build")
	command.WaitDelay = Patience
	return command.CombinedOutput()
})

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

// Serve starts the proxy and waits until it knows each engine that it was given. A request
// would wait for that for only a second.
func Serve(t testing.TB, options ...Option) *Proxy {
	t.Helper()
	s := apply(t, options)
	process := run(t, []string{"serve", "--json", "--listen", Address(s.port)}, s)
	return &Proxy{Process: process.await(func() error { return EnginesAreUp(process.URL) })}
}

// EnginesAreUp returns an error unless the proxy at base has had an answer from each engine that it lists.
func EnginesAreUp(base string) error {
	health, err := Get(base + "/_asiai/health")
	if err != nil {
		return err
	}
	for _, engine := range health.Get("engines").Array() {
		if !engine.Get("up").Bool() {
			return fmt.Errorf("the proxy has no answer from %s", engine)
		}
	}
	return nil
}

// Look returns once the proxy has asked its engines afresh what they hold, as it does for an engine's name that it does not know.
func (p *Proxy) Look(t testing.TB) {
	t.Helper()
	refusal, err := Get(p.To("nobody") + "/v1/models")
	if !strings.Contains(refusal.Raw, "No engine is named") {
		t.Errorf("the proxy answered %s (%v)", refusal, err)
	}
}

// AwaitActive waits until the engines have that many requests from the proxy.
func (p *Proxy) AwaitActive(t testing.TB, count int64) {
	t.Helper()
	Eventually(t, func() error {
		health, err := Get(p.URL + "/_asiai/health")
		if err == nil && health.Get("active_requests").Int() != count {
			return fmt.Errorf("%s requests are under way, want %d", health.Get("active_requests"), count)
		}
		return err
	})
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
		records = p.Records(t)
		if len(records) <= p.taken {
			return fmt.Errorf("the proxy has printed %d records and no further one", len(records))
		}
		return nil
	})
	p.taken++
	return records[p.taken-1]
}
