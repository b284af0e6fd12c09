package diagnose

import (
	"fmt"
	"testing"
	"time"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

var hello = talk{turns: []string{"hello"}}

func loading(ms float64) tweak {
	return func(rec *record.Record) {
		delayed(ms)(rec)
		if rec.LoadMs != nil {
			rec.LoadMs = &ms
		}
	}
}

func TestLoadsAndTheirReasons(t *testing.T) {
	for _, w := range []witness{ollamaNative, ollamaV1} {
		s := newScene(t, w)
		loaded, absent := engine.Model{ID: "m", Loaded: new(true), ContextLength: 4096}, engine.Model{ID: "m", Loaded: new(false)}
		s.probe(absent)
		s.send(hello, loading(900)).has(ModelLoaded).saying("first use").costing(900)
		s.send(hello, delayed(300)).has() // the state is older than the load

		expiring := loaded
		expiring.Expires = s.now.Add(time.Minute)
		s.probe(expiring)
		s.now = s.now.Add(time.Minute)
		s.send(hello, loading(900)).has(ModelLoaded).saying("expired after 60.1 s")

		s.probe(absent)
		s.now = s.now.Add(time.Hour)
		s.send(hello, loading(900)).has(ModelLoaded).saying("expired after 60.1 s")

		s.probe(absent, engine.Model{ID: "other", Loaded: new(true)})
		s.send(hello, func(rec *record.Record) { rec.Model = "other" }).has()
		s.send(hello, delayed(900)).has() // the list stays as it is, so the two are names of one file
		s.send(hello, func(rec *record.Record) { rec.Model = "other" }).has()
		s.probe(absent, engine.Model{ID: "other", Loaded: new(true)})
		rec := s.record(hello, loading(900))
		running := s.begin(rec, hello)
		s.probe(loaded)
		s.finish(running, rec).has(ModelLoaded).saying("switched to other")

		s.probe(loaded)
		s.send(hello, func(rec *record.Record) { rec.FinishReason = "unload" }).has()
		s.send(hello, loading(900)).has(ModelLoaded).saying("a client had it unloaded")
		s.send(hello).has()
	}
}

func TestLoadOfAModelPulledSinceTheLastList(t *testing.T) {
	loaded := engine.Model{ID: "m", Loaded: new(true)}
	first := func(w witness, after ...engine.Model) outcome {
		s := newScene(t, w)
		s.probe()
		rec := s.record(hello, loading(700))
		running := s.begin(rec, hello)
		s.probe(after...)
		return s.finish(running, rec)
	}
	for _, w := range []witness{ollamaNative, ollamaV1} {
		first(w, loaded).has(ModelLoaded).saying("first use").costing(700)
		first(w).has() // another spelling of a name, which no list will ever show
	}
	first(llamaChat, loaded).has() // it was restarted with another model, and loaded that before it listened
}

func TestChangedContextLength(t *testing.T) {
	s := newScene(t, ollamaNative)
	context := func(n int) tweak {
		return func(rec *record.Record) { rec.API, rec.Request.ContextLength = "ollama.chat", &n }
	}
	s.send(hello, context(8192), loading(400)).has(ModelLoaded).saying("from 32768 to 8192")
	s.send(hello, context(8192)).has()
	s.send(hello, context(4096), loading(400)).has(ModelLoaded).saying("from 8192 to 4096")

	s.witness = ollamaV1
	rec := s.record(hello, loading(400))
	running := s.begin(rec, hello)
	s.probe(engine.Model{ID: "m", Loaded: new(true), ContextLength: 32768})
	s.finish(running, rec).has(ModelLoaded).saying("from 4096 to 32768")
}

func TestModelThatAnotherLoadedMeanwhile(t *testing.T) {
	s := newScene(t, ollamaV1)
	s.send(hello).has()
	s.probe(engine.Model{ID: "m", Loaded: new(false)})
	s.send(hello, func(rec *record.Record) { rec.Outcome, rec.TTFTClientMs = record.Cancelled, nil }).has()
	s.probe(engine.Model{ID: "m", Loaded: new(true)})
	s.send(hello, delayed(900)).has()
}

func TestWarmLoadTimeIsNoLoad(t *testing.T) {
	s := newScene(t, ollamaNative)
	for _, ms := range []float64{320, 110, 450} {
		s.send(hello, loading(ms)).has()
	}
	s.send(hello, loading(2500)).has(ModelLoaded).costing(2500)
}

func TestLoadAndRereadShareTheTime(t *testing.T) {
	for _, w := range []witness{ollamaNative, ollamaV1} {
		s, c := newScene(t, w).warm(), newTalk("task")
		s.send(c).has()
		s.probe(engine.Model{ID: "m", Loaded: new(false)})
		s.cache = nil
		s.send(c.next(), loading(5000)).has(ModelLoaded, CacheEvicted).costing(5000, 2700)
	}
}

func TestLoadOfUnknownLengthHasNoCost(t *testing.T) {
	s := newScene(t, ollamaV1)
	s.probe(engine.Model{ID: "m", Loaded: new(false)})
	s.send(newTalk("task"), loading(900)).has(ModelLoaded).costing(0)
}

func together(rec *record.Record) { rec.Concurrency = 2 }

func TestWaitingInLine(t *testing.T) {
	for _, w := range witnesses {
		for _, kind := range []record.Kind{record.Live, record.Bench} {
			s := newScene(t, w)
			first := s.record(hello, together, from("editor"))
			running := s.begin(first, hello)
			s.now = s.now.Add(500 * time.Millisecond)
			second := s.record(hello, together, delayed(1500))
			second.Kind = kind
			waiting := s.begin(second, hello)
			s.finish(running, first).has()
			if found := s.finish(waiting, second); kind == record.Bench {
				found.has()
			} else {
				found.has(Queued).saying("behind a request from editor").costing(1500)
			}
		}
	}
}

func TestEvictionByTheRequestAhead(t *testing.T) {
	for _, w := range witnesses {
		s, c := newScene(t, w).warm(), newTalk("task")
		s.send(c).has()
		first := s.record(hello, together)
		running := s.begin(first, hello)
		s.now = s.now.Add(500 * time.Millisecond)
		second := s.record(c.next(), together, delayed(1500))
		waiting := s.begin(second, c.next())
		s.finish(running, first).has()
		s.finish(waiting, second).has(Queued, CacheEvicted).costing(1500, 2700)
	}
}

func TestSharingTheEngine(t *testing.T) {
	s := newScene(t, llamaChat)
	s.send(hello).has()
	s.send(hello, together).has()
	s.tokPerSec = 25
	s.send(hello, together).has(Queued).saying("sharing").costing(2000)
}

func silent(ms float64) tweak {
	return func(rec *record.Record) {
		rec.Request.Silence = record.Phase{StartMs: 500, EndMs: 500 + ms}
		rec.DurationMs += ms
		rec.DecodeTokPerSec = record.PerSecond(100, rec.DurationMs-*rec.TTFTClientMs)
	}
}

func TestStalls(t *testing.T) {
	s := newScene(t, llamaChat).warm()
	s.send(hello, silent(600)).has()
	// The machine's state is not blamed for the same seconds.
	s.send(hello, silent(5000), func(rec *record.Record) { rec.ThermalLevel = "serious" }).has(Stalled).costing(5000)

	hangs := func(rec *record.Record) {
		rec.Outcome, rec.Tokens, rec.DecodeTokPerSec = record.Cancelled, record.Tokens{}, nil
		rec.Request.LastOutputMs, rec.DurationMs = 1000, 31000
	}
	s.send(hello, hangs).has(Stalled).saying("until the request ended").costing(30000)
	s.send(newTalk("may be writing a tool call"), hangs).has()

	stalled := s.record(hello, together, silent(3000))
	running := s.begin(stalled, hello)
	s.now = s.now.Add(500 * time.Millisecond)
	s.begin(s.record(newTalk("a long prompt")), hello)
	s.finish(running, stalled).has(Queued).costing(3000)
}

func TestMachineStates(t *testing.T) {
	for _, state := range []struct {
		code   string
		set    record.Machine
		vram   int64
		severe bool
	}{
		{Throttled, record.Machine{ThermalLevel: "serious"}, 8 << 30, true},
		{Throttled, record.Machine{ThermalLevel: "fair"}, 8 << 30, false},
		{MemoryPressure, record.Machine{MemoryPressure: "critical"}, 8 << 30, true},
		{MemoryPressure, record.Machine{MemoryPressure: "warn"}, 8 << 30, false},
		{LowPower, record.Machine{PowerMode: "low"}, 8 << 30, true},
		{CPUOffload, record.Machine{}, 6 << 30, true},
		{CPUOffload, record.Machine{PowerWatts: new(3.0)}, 0, true},
	} {
		inState := func(s *scene) outcome {
			s.probe(engine.Model{ID: "m", Loaded: new(true), MemoryBytes: 8 << 30, VRAMBytes: state.vram})
			return s.send(hello, func(rec *record.Record) { rec.Machine = state.set })
		}
		if first := inState(newScene(t, ollamaNative)); state.severe {
			first.has(state.code).costing(0)
		} else {
			first.has()
		}
		s := newScene(t, ollamaNative).warm()
		inState(s).has()
		s.tokPerSec = 20
		for range 2 * maxSamples {
			inState(s).has(state.code).costing(3000)
		}
	}
}

func TestMachineWithoutGPUDoesNotOffload(t *testing.T) {
	s := newScene(t, ollamaNative)
	s.probe(engine.Model{ID: "m", Loaded: new(true), MemoryBytes: 8 << 30})
	s.send(hello).has()
}

func TestTwoStatesCostOnce(t *testing.T) {
	s := newScene(t, llamaChat).warm()
	s.tokPerSec = 20
	s.send(hello, func(rec *record.Record) { rec.ThermalLevel, rec.PowerMode = "critical", "low" }).has(Throttled, LowPower).costing(3000, 0)
}

func (s *scene) atRates(rates ...float64) *scene {
	s.t.Helper()
	for _, s.tokPerSec = range rates {
		s.send(hello).has()
	}
	return s
}

func TestSlowerThanUsual(t *testing.T) {
	s := newScene(t, llamaChat).atRates(50, 52, 48, 51, 49, 50, 25, 50, 25, 25)
	for streak := 3; streak <= maxStreak; streak++ {
		s.send(hello).has(SlowerThanUsual).saying(fmt.Sprintf("for %d requests", streak)).costing(2000)
	}
	s.send(hello).has()
}

func TestNoiseAndLongContextsAreNotSlow(t *testing.T) {
	newScene(t, llamaChat).atRates(50, 90, 30, 70, 40, 80, 60, 30, 30, 30, 30)
	newScene(t, llamaChat).atRates(50, 50, 50, 25, 25, 25, 25)

	s := newScene(t, llamaChat).atRates(50, 50, 50, 50, 50, 50, 50)
	s.tokPerSec = 25
	for range 5 {
		s.send(newTalk("task")).has()
	}
}

func TestUpgradeIsNamedFromRecalledRecords(t *testing.T) {
	s := newScene(t, llamaChat)
	version := func(v string) tweak { return func(rec *record.Record) { rec.EngineVersion = v } }
	for range minSamples {
		s.Recall(s.record(hello, version("b1")))
	}
	s.tokPerSec = 30
	s.send(hello, version("b2")).has()
	s.send(hello, version("b2")).has(SlowerThanUsual).saying("version changed from b1 to b2")
}

func TestMemoryIsBounded(t *testing.T) {
	s := newScene(t, llamaChat)
	for i := range 200 {
		s.send(talk{turns: []string{prose(fmt.Sprint(i), 100)}}, func(rec *record.Record) { rec.Model = fmt.Sprint(i) }).has()
	}
	if len(s.models) != maxModels {
		t.Errorf("%d models are kept", len(s.models))
	}
}

func TestUnpluggingIsNamedAsAnUpgradeIs(t *testing.T) {
	b := &baseline{setup: record.Setup{OnBattery: new(false)}, streak: []float32{10}}
	q := inquiry{rec: &record.Record{OnBattery: new(true)}}
	q.explainDecline(b, 1000, "slowly", "")
	want.Says(t, fmt.Sprint(q.rec.Findings), "for 2 requests of this size since the power supply changed from mains to battery")
}
