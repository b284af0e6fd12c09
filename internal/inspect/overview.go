// Package inspect looks at the machine and the engines on request, for monitor and doctor.
package inspect

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stack"
	"asiai-proxy/probes"
	"asiai-proxy/probes/process"
)

// An Overview is the machine and its engines at one moment.
type Overview struct {
	Host    probes.Host     `json:"host"`
	Machine probes.Snapshot `json:"machine"`
	Engines []Engine        `json:"engines"`

	noneFound string
}

// An Engine is what an engine says of itself, and what its processes show.
type Engine struct {
	engine.Status
	Process process.Engine `json:"process,omitzero"`
}

// Look takes fresh readings.
func Look(ctx context.Context, s *stack.Stack) Overview {
	o := Overview{Host: s.Sampler.Host(), noneFound: s.Registry.NoneFound()}
	var measuring sync.WaitGroup
	measuring.Go(func() { o.Machine = s.Sampler.Measure(ctx) })
	o.Engines = engines(ctx, s)
	measuring.Wait()
	return o
}

func engines(ctx context.Context, s *stack.Stack) []Engine {
	s.Registry.Refresh(ctx)
	s.Sampler.Refresh(ctx)            // waits for a driver that is slow to start, which Processes would go without
	table, _ := s.Sampler.Processes() // the sensors' health says why there is none
	found := []Engine{}
	for _, e := range s.Registry.Engines() {
		seen := Engine{Status: e.Status()}
		if table != nil && e.Local() && seen.Up {
			seen.Process = table.Engine(seen.Kind, e.Address())
		}
		found = append(found, seen)
	}
	return found
}

// phrases collects the parts of a line that are known.
type phrases []string

func (p *phrases) add(known bool, phrase string) {
	if known {
		*p = append(*p, phrase)
	}
}

func (p *phrases) bytes(n *int64, what string) {
	p.add(n != nil, report.Optional(n, report.Bytes)+what)
}

func (p phrases) or(nothing string) string {
	if len(p) == 0 {
		return nothing
	}
	return strings.Join(p, ", ")
}

// Text words the overview for a person.
func (o Overview) Text(t report.Terminal) string {
	const noSensor = "no sensor; `asiai-proxy doctor` says why"
	var host, power, heat, memory phrases
	m := o.Machine
	host.add(o.Host.Chip != "", o.Host.Chip)
	host.add(o.Host.OSVersion != "", o.Host.OSVersion)
	host.add(m.Supply != "", "on "+string(m.Supply))
	host.add(m.PowerMode != "", string(m.PowerMode)+" power mode")
	for _, rail := range m.Rails {
		power.add(true, strings.ToUpper(rail.Name)+" "+t.Paint(report.Bold, report.Number(rail.Watts)+" W")+" ("+rail.Source+")")
	}
	power.add(m.SystemWatts != nil, "whole machine "+t.Paint(report.Bold, report.Optional(m.SystemWatts, report.Number)+" W"))
	for _, gpu := range m.GPUs {
		power.add(gpu.Busy != nil, "GPU "+report.Optional(gpu.Busy, report.Share)+" busy")
		power.add(gpu.ClockMHz != nil, "GPU clock "+report.Optional(gpu.ClockMHz, report.Clock))
		memory.bytes(gpu.MemoryUsed, " on the GPU")
	}
	heat.add(m.Thermal != "", string(m.Thermal)+" (speed limit "+report.Optional(m.ThermalSpeedLimit, strconv.Itoa)+"%, derived)")
	for _, temperature := range m.Temperatures {
		heat.add(true, fmt.Sprintf("%s %.0f °C", temperature.ID, temperature.Celsius))
	}
	heat.add(len(m.ThrottleReasons) > 0, "held back by "+strings.Join(m.ThrottleReasons, " and "))
	memory.bytes(m.MemoryUsed, " used of "+report.Optional(m.MemoryTotal, report.Bytes))
	memory.bytes(m.SwapUsed, " of swap")
	if in, out := record.Or(m.SwapIn, 0), record.Or(m.SwapOut, 0); in+out > 0 {
		memory.add(true, report.Bytes(in)+" swapped in and "+report.Bytes(out)+" out since boot")
	}
	memory.add(m.Pressure != "", "pressure "+string(m.Pressure))

	label := func(s string) string { return t.Paint(report.Faint, fmt.Sprintf("%-9s", s)) }
	text := t.Wrap(label("Machine"), host.or(o.Host.Arch)) + t.Wrap(label("Power"), power.or(noSensor)) +
		t.Wrap(label("Heat"), heat.or(noSensor)) + t.Wrap(label("Memory"), memory.or(noSensor))
	if len(o.Engines) == 0 {
		return text + "\n" + t.Wrap("", o.noneFound)
	}
	for _, e := range o.Engines {
		text += "\n" + e.text(t)
	}
	return text
}

func (e Engine) text(t report.Terminal) string {
	name := t.Paint(report.Bold, e.Name) + "  "
	if !e.Up {
		return t.Wrap(name, e.URL+", "+t.Paint(report.Red, "down")+": "+e.Problem)
	}
	about := phrases{e.URL, e.Summary()}
	about.add(e.Process.Runner != "", "runner "+e.Process.Runner)
	about.bytes(e.Process.GPUBytes, " on the GPU (est.)")
	about.bytes(e.Process.FootprintBytes, " footprint (est.)")
	about.bytes(e.Process.ResidentBytes, " resident")
	text := t.Wrap(name, about.or(""))
	for _, model := range e.Models {
		if !model.IsLoaded() {
			continue
		}
		facts := phrases{"loaded"}
		facts.add(model.Format != "", strings.TrimSpace(model.Format+" "+model.Quantization))
		facts.add(model.ContextLength > 0, fmt.Sprint("context ", model.ContextLength))
		facts.add(model.MemoryBytes > 0, report.Bytes(model.MemoryBytes))
		facts.add(model.VRAMBytes > 0, report.Bytes(model.VRAMBytes)+" VRAM")
		text += t.Wrap("  "+model.ID+"  ", facts.or(""))
	}
	return text
}
