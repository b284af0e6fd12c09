package web

import (
	"cmp"
	"strings"

	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/summary"
	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
)

const mostFlightsShown = 4

// live is what the page polls for. It reads no sensor and asks no engine.
type live struct {
	Revision int64 // of the store
	Demo     bool
	Engines  []engine.Status
	Machine  []reading
	Active   int
	Flights  []flight // the oldest
}

type reading struct {
	Label, Value string
	Worrying     bool
}

type flight struct {
	pipeline.Active
	Name, State, Elapsed string
	Waited, Streamed     chart.Percent
}

func (s *site) live() *live {
	active := s.Pipeline.Active()
	l := &live{Demo: s.Demo, Engines: statuses(s.Registry), Machine: readings(s.Sampler.Snapshot()), Active: len(active)}
	l.Revision, _ = s.Store.Revision(s.now()) // a view that needs the database says what is wrong with it
	for _, a := range active[:min(len(active), mostFlightsShown)] {
		f := flight{Active: a, Name: cmp.Or(a.Model, summary.Unnamed), State: "waiting for the reply", Elapsed: report.Millis(a.ElapsedMs)}
		f.Waited = min(part(record.Or(a.TTFTClientMs, a.ElapsedMs), a.ElapsedMs), 100)
		f.Streamed = 100 - f.Waited
		if a.TTFTClientMs != nil {
			f.State = "TTFT " + report.Millis(*a.TTFTClientMs) + " · " + report.Count(a.Chunks, "chunk")
		} else if a.Stream {
			f.State = "waiting for the first token"
		}
		l.Flights = append(l.Flights, f)
	}
	return l
}

func readings(m probes.Snapshot) (all []reading) {
	for _, rail := range m.Rails {
		all = append(all, reading{Label: strings.ToUpper(rail.Name), Value: watts(rail.Watts)})
	}
	if m.SystemWatts != nil {
		all = append(all, reading{Label: "Whole machine", Value: watts(*m.SystemWatts)})
	}
	if m.Thermal != "" {
		all = append(all, reading{"Heat", string(m.Thermal), m.Thermal != sensor.Nominal})
	}
	if m.MemoryUsed != nil && m.MemoryTotal != nil {
		all = append(all, reading{Label: "Memory", Value: report.Bytes(*m.MemoryUsed) + " of " + report.Bytes(*m.MemoryTotal)})
	}
	if m.Pressure != "" && m.Pressure != sensor.PressureNormal {
		all = append(all, reading{"Memory pressure", string(m.Pressure), true})
	}
	if m.Supply == sensor.Battery {
		all = append(all, reading{Label: "Power", Value: "battery"})
	}
	return all
}
