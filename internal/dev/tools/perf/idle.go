//go:build linux

package main

import (
	"fmt"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stats"
)

// Long enough for several rounds of probing the engines and exporting metrics.
const idleTime = time.Minute

// runIdle times the start, and the CPU used at rest after some traffic.
func runIdle(out report.Terminal, program string, rounds int, engine string) (err error) {
	var (
		startups []float64
		proxy    *target
	)
	defer func() { proxy.stop() }()
	for range rounds {
		proxy.stop()
		if proxy, err = startProxy(program, engine); err != nil {
			return err
		}
		startups = append(startups, record.Millis(proxy.startup))
	}
	if _, err := workloads[0].run(proxy.addr); err != nil {
		return err
	}
	time.Sleep(6 * time.Second) // the last spans are exported
	before := proxy.cpu()
	time.Sleep(idleTime)
	_, err = fmt.Fprintf(out, "\nListening %s after its start (goal 50 ms). Idle: %.3f%% of a core (goal 0.1%%).\n",
		report.Millis(stats.Median(startups)), 100*float64(proxy.cpu()-before)/float64(idleTime))
	return err
}
