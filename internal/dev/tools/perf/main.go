//go:build linux

// Perf measures, from outside, what the proxy adds to streaming traffic, beside nginx in the same run.
//
// A scripted engine stamps each token, and a client in the same process reads the stamp. The targets
// take turns, round by round, on loopback; each figure is the median round's.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stats"
)

// patience only keeps a fault from becoming a hang.
const patience = time.Minute

// settle lets a target finish its deferred work, such as storing, which counts as its cost.
const settle = 400 * time.Millisecond

const (
	firstDelay = "added first-token delay, µs"
	tokenDelay = "added delay a token, µs"
	tokenCPU   = "CPU a token, µs"
	peak       = "peak resident, MiB"
	private    = "private resident, MiB"
)

// A goal limits a figure: as a multiple of nginx's, or for memory outright.
type goal struct {
	workload, figure string
	limit            float64
}

var goals = []goal{
	{"chat", firstDelay, 1}, {"agent", firstDelay, 2}, {"routed", firstDelay, 2}, {"edited", firstDelay, 2}, {"chat", tokenDelay, 1},
	{"chat", tokenCPU, 2}, {"agent", tokenCPU, 3}, {"busy", tokenCPU, 1.1}, {"short", tokenCPU, 1.6}, {"flood", tokenCPU, 1.5},
	{"busy", peak, 33}, {"busy", private, 0},
}

// figures holds each round's value, by workload and figure.
type figures map[[2]string][]float64

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 7, "rounds of each workload")
	only := flag.String("only", "", "workloads to run, comma-separated; also bulk and idle (default all)")
	flag.Parse()
	program, err := filepath.Abs(flag.Arg(0))
	if err != nil || flag.NArg() != 1 || *rounds < 1 {
		log.Fatal("usage: perf [-rounds N] [-only NAMES] PROGRAM")
	}
	wanted := func(name string) bool { return *only == "" || slices.Contains(strings.Split(*only, ","), name) }
	if err := run(program, *rounds, wanted); err != nil {
		log.Fatal(err)
	}
}

func run(program string, rounds int, wanted func(string) bool) error {
	plain, plainErr := startEngine("m", "perf")
	other, otherErr := startEngine("other", "perf")
	uncounting, uncountingErr := startEngine("m", "vllm")
	nginx, nginxErr := startNginx(plain)
	defer nginx.stop()
	if err := errors.Join(plainErr, otherErr, uncountingErr, nginxErr); err != nil {
		return err
	}
	proxies := map[setting]*target{}
	for s, engines := range [][]string{oneEngine: {plain}, twoEngines: {other, plain}, addingUsage: {uncounting}} {
		proxy, err := startProxy(program, engines...)
		if err != nil {
			return err
		}
		defer proxy.stop()
		proxies[setting(s)] = proxy
	}
	direct, results := &target{addr: plain}, [3]figures{{}, {}, {}}
	for _, w := range workloads {
		for round := 0; round < rounds && wanted(w.name); round++ {
			for i, t := range []*target{direct, nginx, proxies[w.setting]} {
				if err := measure(w, t, results[i]); err != nil {
					return fmt.Errorf("%s: %w", w.name, err)
				}
			}
		}
	}
	out := report.NewTerminal(os.Stdout)
	fmt.Fprint(out, goalTable(out, results[0], results[1], results[2]))
	if wanted("bulk") {
		if err := runBulk(out, rounds, direct, nginx, proxies[oneEngine]); err != nil {
			return err
		}
	}
	if wanted("idle") {
		return runIdle(out, program, rounds, plain)
	}
	return nil
}

func measure(w workload, t *target, into figures) error {
	before := t.cpu()
	d, err := w.run(t.addr)
	if err != nil {
		return err
	}
	time.Sleep(settle)
	for figure, value := range map[string]float64{
		firstDelay: stats.Median(d.first), tokenDelay: stats.Median(d.token), tokenCPU: micros(t.cpu()-before) / float64(len(d.token)),
		peak: t.mib("VmHWM"), private: t.mib("RssAnon"),
	} {
		key := [2]string{w.name, figure}
		into[key] = append(into[key], value)
	}
	return nil
}

func goalTable(out report.Terminal, direct, nginx, proxy figures) string {
	var rows [][]string
	for _, g := range goals {
		key := [2]string{g.workload, g.figure}
		if len(direct[key]) == 0 {
			continue
		}
		theirs, ours := stats.Median(nginx[key])-stats.Median(direct[key]), stats.Median(proxy[key])-stats.Median(direct[key])
		reached, limit := ours/theirs, fmt.Sprintf("%.1f ×", g.limit)
		if g.figure == peak {
			reached, limit = ours, fmt.Sprint(g.limit)
		}
		verdict := "missed"
		if reached <= g.limit {
			verdict = "met"
		}
		if g.limit == 0 {
			limit, verdict = "", ""
		}
		rows = append(rows, []string{g.workload, g.figure, report.Number(theirs), report.Number(ours), fmt.Sprintf("%.2f ×", ours/theirs), limit, verdict})
	}
	return out.Table(report.Table{Columns: columns("workload", "figure", "#nginx", "#asiai-proxy", "#ratio", "#goal", ""), Rows: rows})
}

// columns takes titles, with "#" before those of numbers.
func columns(titles ...string) (all []report.Column) {
	for _, title := range titles {
		title, numeric := strings.CutPrefix(title, "#")
		all = append(all, report.Column{Title: title, Numeric: numeric})
	}
	return all
}
