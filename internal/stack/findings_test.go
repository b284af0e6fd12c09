package stack

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/diagnose"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/probes/sensor"
)

func scripted(script simengine.Script) http.Header {
	header := http.Header{}
	script.Attach(header)
	return header
}

func finding(t *testing.T, rec *record.Record, code string) record.Finding {
	t.Helper()
	at := slices.IndexFunc(rec.Findings, func(f record.Finding) bool { return f.Code == code })
	if at < 0 {
		t.Fatalf("no %s among %+v", code, rec.Findings)
	}
	return rec.Findings[at]
}

func TestTheMachinesStateIsNamedWithItsCost(t *testing.T) {
	for code, worsen := range map[string]func(*probetest.Fake){
		diagnose.Throttled:      func(f *probetest.Fake) { f.SetThermal(sensor.Serious) },
		diagnose.MemoryPressure: func(f *probetest.Fake) { f.SetPressure(sensor.PressureWarn) },
		diagnose.LowPower:       func(f *probetest.Fake) { f.SetPowerMode(sensor.LowPower) },
	} {
		machine := probetest.NewFake()
		r := run(t, machine.Config(), "")
		r.chat(21, nil)
		worsen(machine)
		rec := r.chat(21, scripted(simengine.Script{Interval: new(50 * time.Millisecond)}))
		r.Close(t.Context())
		if lost := record.Or(finding(t, rec, code).LostMs, 0); lost == 0 || lost > rec.DurationMs {
			t.Errorf("%s cost %v ms of %v", code, lost, rec.DurationMs)
		}
	}
}

func TestAModelThatDoesNotFitTheGPU(t *testing.T) {
	ollama := fakeengine.Ollama("o", 0)
	ollama.Models, ollama.Interval = []fakeengine.Model{{Name: "sim", Loaded: true, Bytes: 8 << 30, VRAMBytes: 6 << 30}}, 50*time.Millisecond
	r := runBefore(t, ollama.Start(t), probetest.NewFake().Config(), "")
	defer r.Close(t.Context())
	<-r.Registry.Ready()
	if message := finding(t, r.chat(22, nil), diagnose.CPUOffload).Message; !strings.HasPrefix(message, "2.00 GiB of the model's 8.00 GiB") {
		t.Error(message)
	}
}
