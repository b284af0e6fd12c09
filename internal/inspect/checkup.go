package inspect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"asiai-proxy/internal/localnet"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/store"
	"asiai-proxy/probes"
	"asiai-proxy/telemetry"
)

// A Verdict is a check's result. Absent is no fault; Warning works, but not as well as it could.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Absent  Verdict = "absent"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
)

// A Check is one thing that was tried.
type Check struct {
	Group  string  `json:"group"`
	Name   string  `json:"name"`
	Status Verdict `json:"status"`
	Detail string  `json:"detail,omitempty"`
	Fix    string  `json:"fix,omitempty"`
}

// A Checkup is doctor's whole result.
type Checkup struct {
	Checks []Check `json:"checks"`
}

// Examine tries each engine, each sensor, the database and the OTLP endpoints.
func Examine(ctx context.Context, s *stack.Stack) Checkup {
	groups := []struct {
		name   string
		run    func(context.Context, *stack.Stack) []Check
		checks []Check
	}{{name: "engines", run: checkEngines}, {name: "sensors", run: checkSensors}, {name: "database", run: checkDatabase}, {name: "export", run: checkExport}}
	var all sync.WaitGroup
	for i := range groups {
		all.Go(func() { groups[i].checks = groups[i].run(ctx, s) })
	}
	all.Wait()
	var c Checkup
	for _, group := range groups {
		for _, check := range group.checks {
			check.Group = group.name
			c.Checks = append(c.Checks, check)
		}
	}
	return c
}

func checkEngines(ctx context.Context, s *stack.Stack) (checks []Check) {
	for _, e := range engines(ctx, s) {
		c := Check{Name: e.Name, Status: OK, Detail: e.URL + ", " + e.Summary()}
		switch {
		case !e.Up:
			c.Status, c.Detail, c.Fix = Failed, e.URL+": "+e.Problem, "Start it, or correct --upstream."
		case e.Problem != "":
			c.Status = Warning
		case e.Process.Duplicates > 0:
			c.Status, c.Detail = Warning, c.Detail+"; "+report.Count(e.Process.Duplicates+1, "instance")+" are running"
			c.Fix = "Stop those you do not need: they compete for memory, and skew measurements."
		case len(e.Models) == 0:
			c.Status, c.Fix = Warning, "Download or load a model in it."
		}
		checks = append(checks, c)
	}
	if len(checks) == 0 {
		return []Check{{Name: "none found", Status: Warning, Fix: s.Registry.NoneFound()}}
	}
	return checks
}

func checkSensors(ctx context.Context, s *stack.Stack) (checks []Check) {
	// A broken sensor costs its readings only, so it fails nothing.
	verdicts := map[probes.Status]Verdict{probes.Working: OK, probes.Absent: Absent, probes.Broken: Warning}
	for _, h := range s.Sampler.Health(ctx) {
		checks = append(checks, Check{Name: h.Sensor, Status: verdicts[h.Status], Detail: h.Reason, Fix: h.Fix})
	}
	return checks
}

func checkDatabase(_ context.Context, s *stack.Stack) []Check {
	c := Check{Name: "SQLite", Status: Failed}
	count, err := s.Store.CheckWritable()
	switch {
	case err == nil:
		c.Status, c.Detail = OK, s.Store.Path+", "+report.Count(count, "live request")
	case errors.Is(err, store.ErrNewer):
		c.Detail = err.Error()
	case store.IsDamaged(err):
		c.Detail, c.Fix = err.Error(), "Run `asiai-proxy history --live`: it keeps the file under another name, and carries over what can be read."
	default:
		c.Detail, c.Fix = err.Error(), "Make the folder writable and give its disk room, or choose another with --data-dir."
	}
	return []Check{c}
}

func checkExport(ctx context.Context, s *stack.Stack) (checks []Check) {
	endpoints, err := telemetry.FindEndpoints(s.OTLP)
	if err != nil {
		return []Check{{Name: "OTLP", Status: Failed, Detail: err.Error()}}
	} else if len(endpoints) == 0 {
		return []Check{{Name: "OTLP", Status: Absent, Detail: "no endpoint is set", Fix: "To export, set --otlp URL or OTEL_EXPORTER_OTLP_ENDPOINT."}}
	}
	for _, endpoint := range endpoints {
		c := Check{Name: endpoint.Signal, Status: OK, Detail: endpoint.String()}
		limited, cancel := context.WithTimeout(ctx, 3*time.Second)
		if err := endpoint.Try(limited); err != nil {
			c.Status, c.Detail = Failed, c.Detail+": "+localnet.Explain(err.Error())
			c.Fix = "Start the Collector, and check that the port suits the protocol: 4317 is gRPC, 4318 http/protobuf. " +
				"Jaeger takes no metrics: set OTEL_METRICS_EXPORTER=none."
		}
		cancel()
		checks = append(checks, c)
	}
	return checks
}

// Failures counts the checks that failed.
func (c Checkup) Failures() (failures int) {
	for _, check := range c.Checks {
		if check.Status == Failed {
			failures++
		}
	}
	return failures
}

// Text words the checkup for a person.
func (c Checkup) Text(t report.Terminal) (text string) {
	styles := map[Verdict]report.Style{OK: report.Green, Absent: report.Faint, Warning: report.Yellow, Failed: report.Red}
	group := ""
	for _, check := range c.Checks {
		if check.Group != group {
			group = check.Group
			text += t.Paint(report.Bold, group) + "\n"
		}
		line := check.Name
		if check.Detail != "" {
			line += ": " + check.Detail
		}
		if check.Fix != "" {
			line += "\n" + check.Fix
		}
		text += t.Wrap("  "+t.Paint(styles[check.Status], fmt.Sprintf("%-9s", check.Status)), line)
	}
	return text
}
