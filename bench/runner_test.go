package bench

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"asiai-proxy/bench/history"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/wording"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/otlptest"
	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes/sensor"
	"asiai-proxy/telemetry"
)

func TestProtocol(t *testing.T) {
	l := newLab(t)
	first, second := fakeengine.Ollama("first", 50), fakeengine.Plain("second")
	p := l.plan()
	p.Cooldown = 300 * time.Millisecond
	l.options.Engines.Keys = map[string]string{"second": "engine-key"}
	r := l.run(p, first, second)

	want.Equal(t, "a trace with export off", r.Results[0].Runs[0].TraceID, r.TraceID)
	want.Says(t, l.said.String(), "Chose the model m:1b", "Warming up first m:1b", "Unloaded first m:1b", "Cooling down")
	for i, f := range []*fakeengine.Engine{first, second} {
		requests, openings := f.Seen(), map[string]bool{}
		want.Equal(t, "requests, with the warm-ups", len(requests), (1+4)*3)
		want.Equal(t, "runs", len(r.Results[i].Runs), 4*3)
		for _, q := range lo.Reject(requests, func(q fakeengine.Request, _ int) bool { return isWarmUp(q) }) {
			openings[q.Prompt[:9]] = true
			want.Equal(t, "path", q.Path, []string{"/api/generate", "/v1/chat/completions"}[i])
			want.Equal(t, "temperature", record.Or(q.Temperature, record.Or(q.Options.Temperature, -1)), 0)
			want.Equal(t, "the engine's key, and never the relay's", q.Key, []string{"", "Bearer engine-key"}[i])
		}
		want.Equal(t, "distinct openings", len(openings), 4*3)
	}
	var order []string
	for _, run := range r.Results[0].Runs[2:5] {
		order = append(order, fmt.Sprint(run.Prompt, run.Run, run.Kind))
	}
	want.Equal(t, "order", strings.Join(order, " "), "reasoning1bench long_gen1bench code2bench")
	if len(first.Unloads()) != 3 || first.Unloads()[0].Before(first.Seen()[4].At) || second.Seen()[0].At.Sub(first.Unloads()[0]) < p.Cooldown {
		t.Errorf("unloaded at %v, but the second engine began at %v", first.Unloads(), second.Seen()[0].At)
	}
	benchtest.Warned(t, r.Warnings, warning.CannotUnload, "second")
}

func TestResultFigures(t *testing.T) {
	l := newLab(t)
	f := fakeengine.Ollama("o", 0)
	f.Speed = func(request int) float64 { return []float64{1, 50.1, 41.0, 1, 48.7, 42.2, 1, 51.3, 40.4}[request] }
	r := l.run(l.plan("code", "reasoning"), f)
	x := r.Results[0]
	// As NumPy has them.
	want.Near(t, "median", x.MedianTokPerSec, 45.45, 1e-6)
	want.Near(t, "mean", x.MeanTokPerSec, 45.616667, 1e-6)
	want.Near(t, "pooled deviation", x.StddevTokPerSec, 1.125463, 1e-6)
	want.Near(t, "CV", x.CVPercent, 2.467219, 1e-6)
	want.Equal(t, "stability", x.Stability, "stable")

	want.Near(t, "server TTFT", x.MedianTTFTMs, 20, 0)
	if x.TTFTSource != record.FromServer || *x.MedianTTFTClientMs < 40 {
		t.Errorf("TTFT is from the %s, and the client's is %v", x.TTFTSource, *x.MedianTTFTClientMs)
	}
	want.Equal(t, "prefill rate, which a cached template would flatter", x.MedianPrefillTokPerSec, nil)
	want.Near(t, "load time", x.LoadMs, 1500, 0)
	want.Near(t, "watts", x.GPUWatts, probetest.GPUWatts, 0.02)
	want.Near(t, "tok/s/W", x.TokPerSecPerWatt, 45.45/probetest.GPUWatts, 0.02)
	seconds := lo.SumBy(x.Runs, func(run *result.Run) float64 { return run.DurationMs }) / 1e3
	want.Near(t, "joules a token", x.JoulesPerToken, (probetest.GPUWatts+probetest.CPUWatts)*seconds/(6*12), 0.5)
	want.Equal(t, "metadata", fmt.Sprintln(x.EngineKind, x.EngineVersion, x.ModelFormat, x.ModelQuantization, x.ThermalLevel, *x.ThermalSpeedLimit,
		x.Source, *x.VRAMBytes, x.VRAMSource, x.MetricsVersion, x.OSVersion != ""), "ollama 0.24.0 gguf Q4_0 nominal 100 fake 1073741824 engine 1 true\n")

	stored, err := history.Load(l.db(), r.ID)
	want.NoError(t, err)
	want.Equal(t, "the stored report", want.JSON(t, stored), want.JSON(t, r))
	if strings.Contains(want.JSON(t, r), "bakery") {
		t.Error("the report holds a prompt")
	}
}

func TestEachEngineGetsItsOwnWatts(t *testing.T) {
	l := newLab(t)
	drawing := func(name string, watts float64) *fakeengine.Engine {
		f := fakeengine.Ollama(name, 50)
		f.Before = func(http.ResponseWriter, *http.Request, int) bool {
			l.machine.SetWatts(sensor.GPU, watts)
			return false
		}
		return f
	}
	r := l.run(l.plan("code", "reasoning"), drawing("first", probetest.GPUWatts), drawing("second", 40))
	want.Near(t, "first", r.Results[0].GPUWatts, probetest.GPUWatts, 0.1)
	want.Near(t, "second", r.Results[1].GPUWatts, 40, 0.1)
}

func TestPreflightRefuses(t *testing.T) {
	for cause, spoil := range map[string]func(*probetest.Fake){
		"memory pressure is critical": func(m *probetest.Fake) { m.SetPressure(sensor.PressureCritical) },
		"speed limit of 50%":          func(m *probetest.Fake) { m.SetThermal(sensor.Serious) },
	} {
		t.Run(cause, func(t *testing.T) {
			l, f := newLab(t), fakeengine.Ollama("o", 50)
			spoil(l.machine)
			p := l.plan("code")
			if _, err := l.try(t.Context(), p, f); !errors.Is(err, session.ErrRefused) || !strings.Contains(err.Error(), cause) || len(f.Seen()) > 0 {
				t.Fatalf("got %v after %d requests", err, len(f.Seen()))
			}
			p.Force = true
			r := l.run(p, f)
			benchtest.Warned(t, r.Warnings, warning.Forced, cause)
			want.Equal(t, "marked", r.Results[0].Forced, true)
		})
	}
}

func TestCooldownWaitsForMemoryFirst(t *testing.T) {
	l := newLab(t)
	l.machine.SetPressure(sensor.PressureWarn)
	first, second, freed := fakeengine.Ollama("first", 50), fakeengine.Ollama("second", 50), make(chan time.Time, 1)
	first.Before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		if request == 1 {
			time.AfterFunc(time.Second, func() {
				freed <- time.Now()
				l.machine.SetPressure(sensor.PressureNormal)
			})
		}
		return false
	}
	p := l.plan("code")
	p.Cooldown = 200 * time.Millisecond
	benchtest.Warned(t, l.run(p, first, second).Warnings, warning.MemoryPressure, "first")
	if gap := second.Seen()[0].At.Sub(<-freed); gap < p.Cooldown {
		t.Errorf("the second engine began %v after the memory was freed", gap)
	}
	want.Equal(t, "unloads of the last engine", len(second.Unloads()), 3)
}

func TestAFailingEngineLosesNoOther(t *testing.T) {
	l := newLab(t)
	down, broken, flaky, crashing, hung := fakeengine.Plain("down"), fakeengine.Ollama("broken", 50), fakeengine.Ollama("flaky", 50), fakeengine.Ollama("crashing", 50), fakeengine.Ollama("hung", 50)
	closed := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer closed.Close()
	down.URL = closed.URL
	failOn := func(bad func(request int) bool, fail func(http.ResponseWriter, *http.Request)) func(http.ResponseWriter, *http.Request, int) bool {
		return func(w http.ResponseWriter, r *http.Request, request int) bool {
			if bad(request) {
				fail(w, r)
			}
			return bad(request)
		}
	}
	refuse := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":"out of memory"}`, http.StatusInternalServerError)
	}
	broken.Before = failOn(func(int) bool { return true }, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":"exceeds the context size"}`, http.StatusInternalServerError)
	})
	flaky.Before = failOn(func(n int) bool { return n == 2 }, refuse)
	crashing.Before = failOn(func(n int) bool { return n > 1 }, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	hung.Before = failOn(func(n int) bool { return n > 0 }, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	p := l.plan("code", "reasoning")
	p.Timeout, p.Models = 2*time.Second, []string{"m:1b"}
	r := l.run(p, down, broken, flaky, crashing, hung, fakeengine.Ollama("sound", 50))

	var got []string
	for _, x := range r.Results {
		got = append(got, fmt.Sprint(x.Engine, len(x.Runs), len(x.Dropped)))
	}
	want.Equal(t, "runs kept and dropped", strings.Join(got, ", "), "flaky5 1, crashing1 1, sound6 0")
	want.Says(t, fmt.Sprint(r.Warnings), "No answer from down", "broken m:1b could not be measured in full: the warm-up failed", "flaky m:1b: dropped 1 run", "out of memory. See the engine's log.",
		"crashing m:1b could not be measured in full", "hung m:1b could not be measured in full: no output within --timeout (2s). If it is only slow",
		"the first (code) with: no output within --timeout (2s). If it is only slow", "500 Internal Server Error: context size exceeded. Start the engine with a larger context")
}

func TestPowermetricsIsStoredBesideTheSensors(t *testing.T) {
	l := newLab(t)
	script := filepath.Join(t.TempDir(), "powermetrics")
	want.NoError(t, os.WriteFile(script, []byte(`while printf '<plist><dict><key>elapsed_ns</key><integer>100000000</integer><key>processor</key>`+
		`<dict><key>gpu_energy</key><integer>1600</integer><key>gpu_power</key><real>16000</real></dict></dict></plist>\n\0'; do sleep 0.05; done`), 0o600))
	p := l.plan()
	p.Power, p.PowerCommand = true, []string{"sh", script}
	slow := fakeengine.Plain("o")
	slow.Interval = 10 * time.Millisecond // so that a turn spans several samples
	r := l.run(p, slow)
	if r.Results[0].PowerMetrics == nil {
		t.Fatalf("no second reading: %v", r.Warnings)
	}
	want.Near(t, "second reading", r.Results[0].PowerMetrics.PowerWatts, 16, 0.01)
	want.Near(t, "difference", r.Results[0].PowerMetrics.DifferencePercent, 25, 0.1)

	p.PowerCommand = []string{"false"}
	benchtest.Warned(t, l.run(p, fakeengine.Ollama("o", 50)).Warnings, warning.NoPowermetrics, "sudo -v")
}

func TestABenchmarkIsOneTraceAndExportsGauges(t *testing.T) {
	l := newLab(t)
	collector := otlptest.Start(t)
	l.options.OTLP = collector.GRPC
	r := l.run(l.plan("code"), fakeengine.Ollama("o", 50))
	names, children := map[string]string{}, map[string]int{}
	for _, span := range collector.Spans() {
		want.Equal(t, "trace", hex.EncodeToString(span.TraceId), r.TraceID)
		names[string(span.SpanId)] = span.Name
	}
	for _, span := range collector.Spans() {
		children[names[string(span.ParentSpanId)]+" > "+span.Name]++
	}
	want.Equal(t, "roots", children[" > "+telemetry.SpanBench], 1)
	want.Equal(t, "runs", children[telemetry.SpanBench+" > "+telemetry.SpanBenchRun], 3)
	want.Equal(t, "requests", children[telemetry.SpanBenchRun+" > text_completion m:1b"], 3)
	x := r.Results[0]
	for name, value := range map[string]float64{"decode.rate": 50, "ttft": *x.MedianTTFTClientMs / 1e3, "power": *x.GPUWatts, "efficiency": *x.TokPerSecPerWatt, "cv": 0} {
		points := collector.Metric("asiai.bench." + name).GetGauge().GetDataPoints()
		if len(points) != 1 {
			t.Fatalf("%s has %d points", name, len(points))
		}
		want.Near(t, name, new(points[0].GetAsDouble()), value, 1e-6)
		attributes := otlptest.Attributes(points[0].Attributes)
		want.Equal(t, "attributes", attributes["asiai.engine"]+" "+attributes["gen_ai.request.model"], "o m:1b")
	}
}

func TestUnloadingSaysOnlyWhatIsTrue(t *testing.T) {
	l := newLab(t)
	l.run(l.plan("code"), fakeengine.Plain("alive"))
	want.Says(t, l.said.String(), "m-1b stays in memory")
	want.Equal(t, "claims an unload", strings.Contains(l.said.String(), "Unload"), false)

	dying := fakeengine.Plain("dying")
	var dead atomic.Bool
	dying.Before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		dead.Store(request > 0)
		return false
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if dead.Load() {
			panic(http.ErrAbortHandler)
		}
		dying.ServeHTTP(w, r)
	}))
	defer server.Close()
	dying.URL = server.URL
	l.run(l.plan("code"), dying)
	want.Equal(t, "a dead engine holds its model", strings.Contains(l.said.String(), "dying cannot unload"), false)
}

func TestAVariantRunsOnlyForItsTurn(t *testing.T) {
	l := newLab(t)
	var course []string
	variant := func(name string, speed float64) session.Variant {
		return session.Variant{Engine: "o", Model: "m:1b", Variant: name, Start: func(context.Context) (*url.URL, func(), error) {
			if speed == 0 {
				return nil, nil, errors.New("unknown flag")
			}
			course = append(course, "start "+name)
			server := httptest.NewServer(fakeengine.Ollama("", speed))
			at, err := url.Parse(server.URL)
			return at, func() {
				server.Close()
				course = append(course, "stop "+name)
			}, err
		}}
	}
	l.variants = []session.Variant{variant("-t 1", 50), variant("-x", 0), variant("-t 2", 100)}
	bystander := fakeengine.Ollama("o", 50) // whose name they share
	r := l.run(l.plan("code"), bystander)
	want.Equal(t, "course", strings.Join(course, ", "), "start -t 1, stop -t 1, "+strings.Repeat("start -t 2, stop -t 2, ", 2)+strings.Repeat("start -t 1, stop -t 1, ", 2)+"start -t 2, stop -t 2")
	want.Equal(t, "calls to an engine of the user's", len(bystander.Seen())+len(bystander.Unloads()), 0)
	benchtest.Warned(t, r.Warnings, warning.EngineFailed, "o m:1b -x", "starting the engine failed: unknown flag")
	stored, err := history.Load(l.db(), r.ID)
	want.NoError(t, err)
	want.Says(t, benchtest.Text(stored), "o -t 2 wins, 2.00 times as fast as o -t 1")
	var table strings.Builder
	want.NoError(t, wording.WriteCSV(&table, stored))
	want.Says(t, table.String(), ",variant\n", ",'-t 2\n")
	if r.Series(r.Results[0]) == r.Series(r.Results[1]) {
		t.Error("one variant would be the other's baseline")
	}
}

func TestADeepPromptHasItsPrefillRateInEverySink(t *testing.T) {
	l := newLab(t)
	collector := otlptest.Start(t)
	l.options.OTLP = collector.GRPC
	p := l.plan()
	p.ContextSizes, p.Runs = []int{result.Kilo}, 1
	// Its model is not listed as loaded, so only the benchmark knows that the wait held no load.
	f := fakeengine.Plain("e")
	f.Pages = fakeengine.Pages{"/v1/models": `{"data":[{"id":"m","owned_by":"exo"}]}`}
	f.Interval = 20 * time.Millisecond // no burst, even on a busy machine
	r := l.run(p, f)
	run := r.Results[0].Runs[0]
	want.Near(t, "prefill rate", run.PrefillTokPerSec, 1e3*float64(*run.PromptTokens) / *run.TTFTClientMs, 1e-9)
	want.Says(t, benchtest.Text(r), "Prefill tok/s", "J/request")
	exported := lo.CountBy(collector.Spans(), func(span *tracepb.Span) bool { return otlptest.Attributes(span.Attributes)["asiai.prefill.rate"] != "" })
	want.Equal(t, "spans with the rate", exported, 1)
}

func TestAConversationHearsTheEngineAndEachContextIsWarmedUp(t *testing.T) {
	l, f := newLab(t), fakeengine.Ollama("o", 50)
	p := l.plan()
	p.Cache, p.ContextSizes, p.Runs = true, []int{result.Kilo, 2 * result.Kilo}, 1
	f.Before = func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		fmt.Fprintln(w, `{"message":{"content":"My reply."}}`)
		return false
	}
	l.run(p, f)
	warmUps := lo.FilterMap(f.Seen(), func(q fakeengine.Request, _ int) (int, bool) {
		return q.Options.NumCtx, isWarmUp(q)
	})
	want.Equal(t, "the contexts of the warm-ups", fmt.Sprint(warmUps), "[1024 2048]")
	want.Equal(t, "replies in the last turn", strings.Count(f.Seen()[len(f.Seen())-1].Prompt, "My reply."), 3)
}

func TestAnEngineThatStopsAnsweringEndsItsTurn(t *testing.T) {
	l, f := newLab(t), fakeengine.Ollama("o", 50)
	f.Before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		if request > 0 {
			panic(http.ErrAbortHandler)
		}
		return false
	}
	r := l.run(l.plan(), f)
	benchtest.Warned(t, r.Warnings, warning.EngineFailed, "it stopped answering")
	want.Equal(t, "requests", len(r.Failed[0].Dropped), mostUnanswered)
}
