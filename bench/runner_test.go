package bench

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/otlptest"
	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/internal/store"
	"asiai-proxy/probes/sensor"
	"asiai-proxy/telemetry"
)

func TestProtocol(t *testing.T) {
	l := newLab(t)
	first, second := ollama("first", 50), plain("second")
	plan := l.plan()
	plan.Cooldown = 300 * time.Millisecond
	r := l.run(plan, first, second)

	says(t, l.said.String(), "Chose the model m:1b", "Warming up first m:1b", "Unloaded first m:1b", "Cooling down", "left")
	for i, f := range []*fakeEngine{first, second} {
		requests, openings := f.seen(), map[string]bool{}
		equal(t, "requests, with the warm-up", len(requests), 1+4*3)
		equal(t, "runs", len(r.Results[i].Runs), 4*3)
		for _, q := range requests[1:] {
			openings[q.prompt[:9]] = true
			equal(t, "path", q.path, []string{"/api/generate", chatPath}[i])
			equal(t, "temperature", record.Or(q.Temperature, record.Or(q.Options.Temperature, -1)), 0)
			equal(t, "the relay's key at the engine", q.key, "")
		}
		equal(t, "distinct openings", len(openings), 4*3)
	}
	var order []string
	for _, run := range r.Results[0].Runs[2:5] {
		order = append(order, fmt.Sprint(run.Prompt, run.Run, run.Kind))
	}
	equal(t, "order", strings.Join(order, " "), "code3bench tool_call1bench tool_call2bench")
	if len(first.unloads) != 1 || first.unloads[0].Before(first.seen()[12].at) || second.seen()[0].at.Sub(first.unloads[0]) < plan.Cooldown {
		t.Errorf("unloaded at %v, but the second engine began at %v", first.unloads, second.seen()[0].at)
	}
	warned(t, r.Warnings, "cannot_unload", "second")
}

func TestResultFigures(t *testing.T) {
	l := newLab(t)
	f := ollama("o", 0)
	f.speed = func(request int) float64 { return []float64{1, 50.1, 48.7, 51.3, 41.0, 42.2, 40.4}[request] }
	r := l.run(l.plan("code", "reasoning"), f)
	x := r.Results[0]
	// As NumPy has them.
	near(t, "median", x.MedianTokPerSec, 45.45, 1e-6)
	near(t, "mean", x.MeanTokPerSec, 45.616667, 1e-6)
	near(t, "pooled deviation", x.StddevTokPerSec, 1.125463, 1e-6)
	near(t, "CV", x.CVPercent, 2.467219, 1e-6)
	equal(t, "stability", x.Stability, "stable")

	near(t, "server TTFT", x.MedianTTFTMs, 20, 0)
	if x.TTFTSource != record.FromServer || *x.MedianTTFTClientMs < 40 {
		t.Errorf("TTFT is from the %s, and the client's is %v", x.TTFTSource, *x.MedianTTFTClientMs)
	}
	equal(t, "prefill rate, which a cached template would flatter", x.MedianPrefillTokPerSec, nil)
	near(t, "load time", x.LoadMs, 1500, 0)
	near(t, "watts", x.GPUWatts, probetest.GPUWatts, 0.02)
	near(t, "tok/s/W", x.TokPerSecPerWatt, 45.45/probetest.GPUWatts, 0.02)
	seconds := sum(x.Runs, func(run *Run) float64 { return run.DurationMs }) / 1e3
	near(t, "joules a token", x.JoulesPerToken, (probetest.GPUWatts+probetest.CPUWatts)*seconds/(6*12), 0.5)
	equal(t, "metadata", fmt.Sprintln(x.EngineKind, x.EngineVersion, x.ModelFormat, x.ModelQuantization, x.ThermalLevel, *x.ThermalSpeedLimit,
		x.Source, *x.VRAMBytes, x.VRAMSource, x.MetricsVersion, x.OSVersion != ""), "ollama 0.24.0 gguf Q4_0 nominal 100 fake 1073741824 engine 1 true\n")

	stored, err := Load(l.db(), r.ID)
	l.succeed(err)
	equal(t, "the stored report", asJSON(t, stored), asJSON(t, r))
	if strings.Contains(asJSON(t, r), "bakery") {
		t.Error("the report holds a prompt")
	}
	equal(t, "load time of a loaded model", func() *float64 {
		f.loaded, f.speed = "m:1b", func(int) float64 { return 1 }
		return l.run(l.plan("code"), f).Results[0].LoadMs
	}(), nil)
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestEachEngineGetsItsOwnWatts(t *testing.T) {
	l := newLab(t)
	second := ollama("second", 50)
	second.before = func(http.ResponseWriter, *http.Request, int) bool {
		l.machine.SetWatts(sensor.GPU, 40)
		return false
	}
	r := l.run(l.plan("code"), ollama("first", 50), second)
	near(t, "first", r.Results[0].GPUWatts, probetest.GPUWatts, 0.1)
	near(t, "second", r.Results[1].GPUWatts, 40, 0.1)
}

func TestPreflightRefuses(t *testing.T) {
	for cause, spoil := range map[string]func(*probetest.Fake){
		"memory pressure is critical": func(m *probetest.Fake) { m.SetPressure(sensor.PressureCritical) },
		"speed limit of 50%":          func(m *probetest.Fake) { m.SetThermal(sensor.Serious) },
	} {
		t.Run(cause, func(t *testing.T) {
			l, f := newLab(t), ollama("o", 50)
			spoil(l.machine)
			plan := l.plan("code")
			if _, err := l.try(t.Context(), plan, f); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), cause) || len(f.seen()) > 0 {
				t.Fatalf("got %v after %d requests", err, len(f.seen()))
			}
			plan.Force = true
			r := l.run(plan, f)
			warned(t, r.Warnings, "forced", cause)
			equal(t, "marked", r.Results[0].Forced, true)
		})
	}
}

func TestCooldownWaitsForMemoryFirst(t *testing.T) {
	l := newLab(t)
	l.machine.SetPressure(sensor.PressureWarn)
	first, second, freed := ollama("first", 50), ollama("second", 50), make(chan time.Time, 1)
	first.before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		if request == DefaultRuns {
			time.AfterFunc(time.Second, func() {
				freed <- time.Now()
				l.machine.SetPressure(sensor.PressureNormal)
			})
		}
		return false
	}
	plan := l.plan("code")
	plan.Cooldown = 200 * time.Millisecond
	warned(t, l.run(plan, first, second).Warnings, "memory_pressure", "first")
	if gap := second.seen()[0].at.Sub(<-freed); gap < plan.Cooldown {
		t.Errorf("the second engine began %v after the memory was freed", gap)
	}
	equal(t, "unloads of the last engine", len(second.unloads), 1)
}

func TestSanityWarnings(t *testing.T) {
	l := newLab(t)
	l.machine.SetThermal(sensor.Fair) // 80%, which does not refuse
	fast, drifting, brief, uncounted, mute := ollama("fast", 501), ollama("drifting", 0), ollama("brief", 50), plain("uncounted"), ollama("mute", 50)
	drifting.speed = func(request int) float64 { return 100 - 10*float64(request) }
	brief.stopAt, uncounted.noUsage, mute.stopAt = 5, true, 1
	r := l.run(l.plan("code"), fast, drifting, brief, uncounted, mute)
	warned(t, r.Warnings, "throttled", "fair", "80%")
	warned(t, r.Warnings, "implausible_speed", "fast", "3 of 3 runs")
	warned(t, r.Warnings, "thermal_drift", "drifting", "22%", "shows throttling")
	warned(t, r.Warnings, "unstable", "drifting")
	warned(t, r.Warnings, "early_stop", "brief")
	warned(t, r.Warnings, "estimated_tokens", "uncounted", "25% wrong")
	warned(t, r.Warnings, noRate, "mute", "3 runs")
	equal(t, "without a result", r.Failed[0].Engine, "mute")
	says(t, r.Document().Text(report.Terminal{}), "~"+report.Number(*r.Results[3].MedianTokPerSec))
}

func TestWarningsThatNeedNoEngine(t *testing.T) {
	r := reportOf(resultOf("e", map[string][]float64{"p": {100, 97, 94}}))
	r.Results[0].Runs[0].TTFTClientMs = new(60_001.0)
	r.review()
	warned(t, r.Warnings, "slow_ttft", "1 of 3 runs")
	warned(t, r.Warnings, "thermal_drift", "no thermal reading")
	steady := reportOf(resultOf("e", map[string][]float64{"p": {100, 101, 99}}))
	if steady.review(); len(steady.Warnings) > 0 {
		t.Errorf("a sound result has warnings: %v", steady.Warnings)
	}
}

func TestAFailingEngineLosesNoOther(t *testing.T) {
	l := newLab(t)
	down, broken, flaky, crashing, hung := plain("down"), ollama("broken", 50), ollama("flaky", 50), ollama("crashing", 50), ollama("hung", 50)
	closed := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer closed.Close()
	down.url = closed.URL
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
	broken.before = failOn(func(int) bool { return true }, refuse)
	flaky.before = failOn(func(n int) bool { return n == 2 }, refuse)
	crashing.before = failOn(func(n int) bool { return n > 1 }, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	hung.before = failOn(func(n int) bool { return n > 0 }, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	plan := l.plan("code", "reasoning")
	plan.Timeout, plan.Models = 2*time.Second, []string{"m:1b"}
	r := l.run(plan, down, broken, flaky, crashing, hung, ollama("sound", 50))

	var got []string
	for _, x := range r.Results {
		got = append(got, fmt.Sprint(x.Engine, len(x.Runs), len(x.Dropped)))
	}
	equal(t, "runs kept and dropped", strings.Join(got, ", "), "flaky5 1, crashing1 3, sound6 0")
	says(t, fmt.Sprint(r.Warnings), "No answer from down", "broken m:1b could not be measured in full: the warm-up failed", "flaky m:1b: dropped 1 run",
		"it stopped answering", "hung m:1b could not be measured in full: no output within --timeout (2s)")
}

func TestRunsAreStoredAsTheyEndAndAnInterruptKeepsThem(t *testing.T) {
	l := newLab(t)
	ctx, interrupt := context.WithCancel(t.Context())
	f, later := ollama("o", 50), ollama("later", 50)
	f.before = func(_ http.ResponseWriter, r *http.Request, request int) bool {
		if request < 3 {
			return false
		}
		// What a killed process would leave.
		for listed := []*Report(nil); len(listed) == 0 || listed[0].Results[0].RunCount < 2; time.Sleep(10 * time.Millisecond) {
			if listed, _ = List(l.db(), store.Filter{}); len(listed) > 0 && len(listed[0].Results) == 0 {
				listed = nil
			} else if len(listed) > 0 {
				equal(t, "state meanwhile", listed[0].State, Unfinished)
			}
		}
		interrupt()
		<-r.Context().Done()
		return true
	}
	r, err := l.try(ctx, l.plan(), f, later)
	l.succeed(err)
	equal(t, "outcome", fmt.Sprint(r.State, len(r.Results), len(r.Results[0].Runs), len(r.Results[0].Dropped), len(f.unloads), len(later.seen())), "interrupted1 2 0 1 0")
	near(t, "median", r.Results[0].MedianTokPerSec, 50, 1e-6)
	warned(t, r.Warnings, "interrupted")
}

func TestABrokenDatabaseCostsOnlyTheHistory(t *testing.T) {
	l := newLab(t)
	l.succeed(os.Mkdir(l.db().Path, 0o700))
	r := l.run(l.plan("code"), ollama("o", 50))
	warned(t, r.Warnings, "not_stored", "--export")
	equal(t, "runs", len(r.Results[0].Runs), 3)
}

func TestABenchmarkOutlastsItsDatabase(t *testing.T) {
	for name, disturb := range map[string]func(path string, request int){
		"deleted": func(path string, request int) {
			if request == 3 {
				os.Remove(path)
			}
		},
		"unwritable at first": func(path string, request int) {
			if request == 0 {
				_ = os.Mkdir(path, 0o700)
			} else if request == 3 {
				os.Remove(path)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			f, db := ollama("o", 50), l.db()
			f.before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
				if request == 3 {
					time.Sleep(time.Second) // until the first runs have been stored, or tried
				}
				disturb(db.Path, request)
				return false
			}
			r := l.run(l.plan("code"), f)
			stored, err := Load(db, r.ID)
			l.succeed(err)
			equal(t, "stored", fmt.Sprint(stored.State, len(stored.Results[0].Runs), r.Warnings), "complete3 []")
		})
	}
}

func TestSimulatedResultsStayOutOfRealHistory(t *testing.T) {
	l := newLab(t)
	reference, err := simengine.Start()
	l.succeed(err)
	defer reference.Close()
	r := l.run(l.plan("code"), &fakeEngine{name: "sim", url: reference.URL})
	equal(t, "simulated", r.Simulated, true)
	equal(t, "a real database", l.db().Exists(), false)
}

func TestRegressionsAcrossBenchmarks(t *testing.T) {
	l := newLab(t)
	run := func(f *fakeEngine, change func(*Plan)) *Report {
		plan := l.plan("code")
		if plan.NeedBaseline = true; change != nil {
			change(plan)
		}
		r := l.run(plan, f) // on a new port each time
		r.Regressions = keep(r.Regressions, func(x Regression) bool { return x.Metric == "tok_per_sec" })
		return r
	}
	l.machine.SetThermal(sensor.Fair)
	run(ollama("o", 200), nil)
	l.machine.SetThermal(sensor.Nominal)
	warned(t, run(ollama("o", 100), nil).Warnings, "no_baseline")

	requantized := ollama("o", 50)
	requantized.models = []string{"m:1b Q8_0"}
	for what, r := range map[string]*Report{
		"a loss of 4%":         run(ollama("o", 96), nil),
		"another engine":       run(ollama("other", 50), nil),
		"another quantization": run(requantized, nil),
		"another prompt":       run(ollama("o", 50), func(p *Plan) { p.Prompts[0].Text += "!" }),
		"another context":      run(ollama("o", 50), func(p *Plan) { p.ContextSizes = []int{kilo} }),
	} {
		if len(r.Regressions) > 0 {
			t.Errorf("%s is a regression: %v", what, r.Regressions)
		}
	}

	upgraded := ollama("o", 80)
	upgraded.version = "0.25.0"
	l.machine.SetPowerMode(sensor.LowPower)
	r := run(upgraded, nil)
	if len(r.Regressions) != 1 {
		t.Fatalf("regressions: %v", r.Regressions)
	}
	says(t, r.Regressions[0].Message, "-20.0% against benchmark 2", "engine version from 0.24.0 to 0.25.0", "power mode from automatic to low")
	equal(t, "regressions once accepted", len(run(upgraded, func(p *Plan) { p.BaselineFrom = r.ID }).Regressions), 0)
	l.machine.SetThermal(sensor.Fair)
	equal(t, "regressions while throttled", len(run(ollama("o", 10), nil).Regressions), 0)

	before, err := Load(l.db(), 2)
	l.succeed(err)
	says(t, Compare(before, r).Document().Text(report.Terminal{}), "100 tok/s", "80.0 tok/s", "-20.0%", "worse", "engine version from 0.24.0 to 0.25.0")
	listed, err := List(l.db(), store.Filter{Engine: "OTHER"})
	if l.succeed(err); len(listed) != 1 || listed[0].Results[0].Runs != nil {
		t.Errorf("listed for one engine: %s", asJSON(t, listed))
	}
}

func TestPowermetricsIsStoredBesideTheSensors(t *testing.T) {
	l := newLab(t)
	script := filepath.Join(t.TempDir(), "powermetrics")
	l.succeed(os.WriteFile(script, []byte(`while printf '<plist><dict><key>elapsed_ns</key><integer>100000000</integer><key>processor</key>`+
		`<dict><key>gpu_energy</key><integer>1600</integer><key>gpu_power</key><real>16000</real></dict></dict></plist>\n\0'; do sleep 0.05; done`), 0o600))
	plan := l.plan()
	plan.Power, plan.PowerCommand = true, []string{"sh", script}
	r := l.run(plan, ollama("o", 50))
	if r.Results[0].PowerMetrics == nil {
		t.Fatalf("no second reading: %v", r.Warnings)
	}
	near(t, "second reading", r.Results[0].PowerMetrics.PowerWatts, 16, 0.01)
	near(t, "difference", r.Results[0].PowerMetrics.DifferencePercent, 25, 0.1)

	plan.PowerCommand = []string{"false"}
	warned(t, l.run(plan, ollama("o", 50)).Warnings, "powermetrics_failed", "sudo -v")
}

func TestABenchmarkIsOneTraceAndExportsGauges(t *testing.T) {
	l := newLab(t)
	collector := otlptest.Start(t)
	l.options.OTLP = collector.GRPC
	r := l.run(l.plan("code"), ollama("o", 50))
	names, children := map[string]string{}, map[string]int{}
	for _, span := range collector.Spans() {
		equal(t, "trace", hex.EncodeToString(span.TraceId), r.TraceID)
		names[string(span.SpanId)] = span.Name
	}
	for _, span := range collector.Spans() {
		children[names[string(span.ParentSpanId)]+" > "+span.Name]++
	}
	equal(t, "roots", children[" > "+telemetry.SpanBench], 1)
	equal(t, "runs", children[telemetry.SpanBench+" > "+telemetry.SpanBenchRun], 3)
	equal(t, "requests", children[telemetry.SpanBenchRun+" > text_completion m:1b"], 3)
	x := r.Results[0]
	for name, want := range map[string]float64{"decode.rate": 50, "ttft": *x.MedianTTFTClientMs / 1e3, "power": *x.GPUWatts, "efficiency": *x.TokPerSecPerWatt, "cv": 0} {
		points := collector.Metric("asiai.bench." + name).GetGauge().GetDataPoints()
		if len(points) != 1 {
			t.Fatalf("%s has %d points", name, len(points))
		}
		near(t, name, new(points[0].GetAsDouble()), want, 1e-6)
		attributes := otlptest.Attributes(points[0].Attributes)
		equal(t, "attributes", attributes["asiai.engine"]+" "+attributes["gen_ai.request.model"], "o m:1b")
	}
}

func TestRecordsShareATraceWithExportOff(t *testing.T) {
	l := newLab(t)
	l.options.Engines.Keys = map[string]string{"o": "engine-key"}
	f := ollama("o", 50)
	r := l.run(l.plan("code"), f)
	for i, run := range r.Results[0].Runs {
		equal(t, "trace", run.TraceID, r.TraceID)
		equal(t, "key", f.seen()[i].key, "Bearer engine-key")
	}
}
