//go:build soak && linux

// Package soak runs the built program under long, faulty traffic on loopback, and checks that every
// byte and every record is right and that it does not grow.
package soak

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"asiai-proxy/internal/dev/launch"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
)

var (
	program  = flag.String("program", "", "the built program")
	requests = flag.Int("requests", 500_000, "requests in all")
	streams  = flag.Int("streams", 1000, "slow streams kept open throughout")
)

const hastyClients = 8

// A kind is one sort of request, and what must come of it.
type kind struct {
	weight  int
	tokens  int
	whole   bool
	script  simengine.Script
	leaveAt string // the client hangs up once it has read this
	outcome record.Outcome

	want reply // from the engine directly
}

type reply struct {
	status int
	body   string
	cut    bool
}

func kinds() (hasty []*kind, slow *kind) {
	now := new(time.Duration(0))
	fault := func(f simengine.Fault) simengine.Script { return simengine.Script{Interval: now, Fault: f, After: 3} }
	return []*kind{
		{weight: 80, tokens: 8, script: fault(""), outcome: record.OK},
		{weight: 5, tokens: 200, script: fault(simengine.Burst), outcome: record.OK},
		{weight: 5, tokens: 1, whole: true, script: fault(""), outcome: record.OK},
		{weight: 2, tokens: 8, script: fault(simengine.Cut), outcome: record.Truncated},
		{weight: 2, tokens: 8, script: fault(simengine.Unfinished), outcome: record.Truncated},
		{weight: 2, tokens: 8, script: fault(simengine.Error), outcome: record.EngineError},
		{weight: 2, tokens: 8, script: fault(simengine.Refuse), outcome: record.EngineError},
		{weight: 2, tokens: 8, script: fault(simengine.Hang), leaveAt: `" is"`, outcome: record.Cancelled},
	}, &kind{tokens: 40, script: simengine.Script{Interval: new(200 * time.Millisecond)}, outcome: record.OK}
}

var timings = regexp.MustCompile(`"timings":{[^}]*}`)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2000}, Timeout: 2 * time.Minute}

// send numbers the request by its trace id. Its prompt is too short to be cached, so replies repeat exactly.
func (k *kind) send(url string, number int) (got reply, err error) {
	body := fmt.Sprintf(`{"model":"m","stream":%t,"max_tokens":%d}`, !k.whole, k.tokens)
	request, _ := http.NewRequest(http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
	request.Header.Set("Traceparent", fmt.Sprintf("00-1%031d-0000000000000001-01", number))
	k.script.Attach(request.Header)
	response, err := client.Do(request)
	if err != nil {
		return got, err
	}
	defer response.Body.Close()
	var text strings.Builder
	for lines := bufio.NewReader(response.Body); err == nil && (k.leaveAt == "" || !strings.Contains(text.String(), k.leaveAt)); {
		var line string
		line, err = lines.ReadString('\n')
		text.WriteString(line)
	}
	// The engine's own timings are the one part that differs each time.
	return reply{response.StatusCode, timings.ReplaceAllString(text.String(), ""), !errors.Is(err, io.EOF)}, nil
}

func TestSoak(t *testing.T) {
	engine, err := simengine.Start(simengine.Model{Name: "m"})
	want.NoError(t, err)
	defer engine.Close()
	hasty, slow := kinds()
	var mix []*kind
	for _, k := range append(hasty, slow) {
		k.want, err = k.send(engine.URL, 0)
		want.NoError(t, err)
		mix = append(mix, slices.Repeat([]*kind{k}, k.weight)...)
	}
	var collectorDown atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if collectorDown.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer collector.Close()

	home := t.TempDir()
	command := func(args ...string) *exec.Cmd {
		c := exec.Command(*program, args...)
		c.Env = launch.Environment(home, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
		return c
	}
	p, err := launch.Serve(command("serve", "--upstream", engine.URL))
	want.NoError(t, err)
	defer func() { _ = p.Stop(os.Kill) }()

	var (
		sent          = make([]*kind, *requests)
		next, changed atomic.Int64
		clients, side sync.WaitGroup
		samples       []usage
		began         = time.Now()
	)
	for i := range *streams + hastyClients {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			time.Sleep(time.Duration(max(i-hastyClients, 0)) * time.Millisecond)
			for number := int(next.Add(1)) - 1; number < len(sent); number = int(next.Add(1)) - 1 {
				k := slow
				if i < hastyClients {
					k = mix[random.IntN(len(mix))]
				}
				sent[number] = k
				if got, err := k.send(p.URL, number); (err != nil || got != k.want) && changed.Add(1) < 5 {
					t.Errorf("request %d: %v, %+v; want %+v", number, err, got, k.want)
				}
			}
		})
	}
	running, stop := context.WithCancel(t.Context())
	side.Go(func() { disturb(running, t, &collectorDown, filepath.Join(home, "asiai.db")) })
	for ; next.Load() < int64(len(sent)); time.Sleep(500 * time.Millisecond) {
		samples = append(samples, usageOf(t, p))
	}
	clients.Wait()
	stop()
	side.Wait()
	elapsed := time.Since(began)
	want.NoError(t, p.Stop(os.Interrupt))

	t.Logf("%d requests in %.0f s, with %d replies changed", len(sent), elapsed.Seconds(), changed.Load())
	checkRecords(t, command("history", "--live", "--json"), sent)
	checkFlat(t, samples)
}

// disturb takes the Collector away and locks the database, in turns, until ctx ends.
func disturb(ctx context.Context, t *testing.T, collectorDown *atomic.Bool, database string) {
	db, err := sql.Open("sqlite", "file:"+database+"?_txlock=immediate&_pragma=busy_timeout(10000)")
	if err != nil {
		t.Error(err)
		return
	}
	defer db.Close()
	for ; ctx.Err() == nil; time.Sleep(5 * time.Second) {
		collectorDown.Store(!collectorDown.Load())
		if lock, err := db.Begin(); err == nil {
			time.Sleep(1200 * time.Millisecond)
			_ = lock.Rollback()
		}
	}
}

func checkRecords(t *testing.T, history *exec.Cmd, sent []*kind) {
	stored, err := history.StdoutPipe()
	want.NoError(t, err)
	want.NoError(t, history.Start())
	seen, outcomes := make([]int, len(sent)), map[record.Outcome]int{}
	var missing, doubled, wrong int
	for decoder := json.NewDecoder(stored); decoder.More(); {
		var r record.Record
		want.NoError(t, decoder.Decode(&r))
		number, _ := strconv.Atoi(r.TraceID[1:])
		seen[number]++
		outcomes[r.Outcome]++
		if k := sent[number]; r.Outcome != k.outcome || k.outcome == record.OK && (!r.Exact() || *r.CompletionTokens != k.tokens) {
			wrong++
		}
	}
	want.NoError(t, history.Wait())
	for _, count := range seen {
		missing, doubled = missing+max(1-count, 0), doubled+max(count-1, 0)
	}
	t.Logf("records: %v; %d missing, %d doubled, %d wrong", outcomes, missing, doubled, wrong)
	if missing+doubled+wrong > 0 {
		t.Fail()
	}
}

// usage holds private memory in MiB, goroutines, descriptors and open streams.
type usage [4]int

func usageOf(t *testing.T, p *launch.Proxy) usage {
	var health struct {
		Goroutines int
		Active     int `json:"active_requests"`
	}
	body, err := p.Get("/_asiai/health")
	want.NoError(t, err)
	want.NoError(t, json.Unmarshal([]byte(body), &health))
	kib, err := launch.MemoryKiB(p.Process.Pid, "RssAnon")
	want.NoError(t, err)
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Process.Pid))
	want.NoError(t, err)
	return usage{kib >> 10, health.Goroutines, len(descriptors), health.Active}
}

// checkFlat compares the medians of the second and the last quarter; the first is the warming up.
func checkFlat(t *testing.T, samples []usage) {
	quarter := len(samples) / 4
	for i, name := range []string{"private memory, MiB", "goroutines", "descriptors", "open streams"} {
		median := func(part []usage) int {
			sorted := slices.SortedFunc(slices.Values(part), func(a, b usage) int { return a[i] - b[i] })
			return sorted[len(sorted)/2][i]
		}
		early, late := median(samples[quarter:2*quarter]), median(samples[3*quarter:])
		t.Logf("%s: %d in the second quarter, %d in the last", name, early, late)
		const mostGrowth = 1.25 // room for what the heap and the open streams vary by
		if float64(late) > mostGrowth*float64(early) {
			t.Errorf("%s grew", name)
		}
	}
}
