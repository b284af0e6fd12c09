package stack

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"asiai-proxy/internal/dev/launch"
	"asiai-proxy/internal/dev/otlptest"
	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/probes"
	"asiai-proxy/proxy"
)

// A running stack has the reference engine behind it.
type running struct {
	*Stack
	t       *testing.T
	url     string
	log     launch.Output
	records chan *record.Record
}

func run(t *testing.T, sensors probes.Config, otlp string, sinks ...pipeline.Sink) *running {
	t.Helper()
	reference, err := simengine.Start(simengine.Model{Name: "sim", Latency: 20 * time.Millisecond, Interval: 10 * time.Millisecond})
	want.NoError(t, err)
	t.Cleanup(func() { reference.Close() })
	return runBefore(t, reference.URL, sensors, otlp, sinks...)
}

func runBefore(t *testing.T, engineURL string, sensors probes.Config, otlp string, sinks ...pipeline.Sink) *running {
	t.Helper()
	upstream, err := engine.ParseUpstream(engineURL)
	want.NoError(t, err)
	r := &running{t: t, records: make(chan *record.Record, 100)}
	r.Stack, err = Open(Options{
		Engines: engine.Options{Upstreams: []engine.Upstream{upstream}}, Sensors: sensors, DataDir: t.TempDir(), OTLP: otlp, Log: logging.New(&r.log),
	})
	want.NoError(t, err)
	r.Sampler.Measure(t.Context())
	want.NoError(t, r.Start(t.Context(), "test", pipeline.Outlets{Sinks: append(sinks, pipeline.Sink{Name: "test", Write: func(records []*record.Record) error {
		for _, rec := range records {
			r.records <- rec
		}
		return nil
	}})}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	want.NoError(t, err)
	r.url = "http://" + listener.Addr().String()
	r.Serve(listener, proxy.Config{})
	return r
}

func (r *running) chat(tokens int, header http.Header) *record.Record {
	r.t.Helper()
	body := fmt.Sprintf(`{"model":"sim","stream":true,"max_tokens":%d,"messages":[{"content":"SECRET"}]}`, tokens)
	request, _ := http.NewRequest(http.MethodPost, r.url+"/v1/chat/completions", strings.NewReader(body))
	request.Header, request.Close = header, true
	response, err := http.DefaultClient.Do(request)
	want.NoError(r.t, err)
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); !strings.Contains(string(reply), "[DONE]") {
		r.t.Fatalf("the reply is %q", reply)
	}
	want.Eventually(r.t, "the record", func() bool { return len(r.records) > 0 })
	return <-r.records
}

func TestTheMacsWattsReachAnExportedSpan(t *testing.T) {
	const traceID, caller = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	receiver := otlptest.Start(t)
	r := run(t, probetest.NewMac(t).Config(), receiver.GRPC)
	rec := r.chat(100, http.Header{"Traceparent": {"00-" + traceID + "-" + caller + "-01"}, "Authorization": {"Bearer SECRET"}})
	r.Close(t.Context())

	names, parents := map[string]string{caller: "caller"}, map[string]string{}
	var inference map[string]string
	for _, span := range receiver.Spans() {
		if hex.EncodeToString(span.GetTraceId()) != traceID || strings.Contains(span.String(), "SECRET") {
			t.Errorf("span %v", span)
		}
		names[hex.EncodeToString(span.GetSpanId())], parents[span.GetName()] = span.GetName(), hex.EncodeToString(span.GetParentSpanId())
		if span.GetName() == "chat sim" {
			inference = otlptest.Attributes(span.GetAttributes())
		}
	}
	const server = "POST /v1/chat/completions"
	for child, parent := range map[string]string{server: "caller", "chat sim": server, "prefill": "chat sim", "decode": "chat sim"} {
		if got := names[parents[child]]; got != parent {
			t.Errorf("the parent of %s is %q, want %s", child, got, parent)
		}
	}
	allRails := probetest.GPUWatts + probetest.CPUWatts + probetest.DRAMWatts
	for key, want := range map[string]float64{
		"asiai.power.gpu": probetest.GPUWatts, "asiai.power.cpu": probetest.CPUWatts, "asiai.power.dram": probetest.DRAMWatts,
		"asiai.request.energy": allRails * rec.DurationMs / 1e3, "asiai.thermal.speed_limit": 100, "gen_ai.usage.output_tokens": 100,
	} {
		if got, _ := strconv.ParseFloat(inference[key], 64); math.Abs(got/want-1) > 0.1 {
			t.Errorf("%s is %q, want %v", key, inference[key], want)
		}
	}
	if got := receiver.Resource()["host.cpu.model.name"]; got != probetest.Chip || rec.HWChip != got {
		t.Errorf("the chip is %q, and in the record %q", got, rec.HWChip)
	}
	for _, point := range receiver.Metric("hw.power").GetGauge().GetDataPoints() {
		if otlptest.Attributes(point.GetAttributes())["hw.type"] == "gpu" && math.Abs(point.GetAsDouble()/probetest.GPUWatts-1) < 0.1 {
			return
		}
	}
	t.Errorf("hw.power is %v", receiver.Metric("hw.power"))
}

func TestACollectorThatIsDownAndComesBack(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
	t.Setenv("OTEL_METRIC_EXPORT_INTERVAL", "20")
	receiver := otlptest.Start(t)
	receiver.Refusing.Store(true)
	r := run(t, probetest.NoSensors(), receiver.HTTP)
	spans := 0
	chat := func() { spans += 2 + len(r.chat(2, nil).Phases()) }
	for range 3 {
		chat()
	}
	_, err := r.log.Await(`(?s)(\(HTTP\) fails.*){2}`)
	want.NoError(t, err)
	receiver.Refusing.Store(false)
	chat()
	r.Close(t.Context())

	if log := r.log.String(); strings.Count(log, " fails: ") != 2 || strings.Count(log, "works again") != 2 {
		t.Errorf("each signal should fail once and recover once:\n%s", log)
	}
	if got := len(receiver.Spans()) + int(r.Telemetry.LostSpans()); got != spans || r.Telemetry.LostSpans() == 0 {
		t.Errorf("%d spans arrived and %d are counted as lost", len(receiver.Spans()), r.Telemetry.LostSpans())
	}
	if points := receiver.Metric("gen_ai.server.request.duration").GetExponentialHistogram().GetDataPoints(); len(points) != 1 || points[0].GetCount() != 4 {
		t.Errorf("the totals did not catch up: %v", points)
	}
}

func TestAStuckSinkHoldsUpNothing(t *testing.T) {
	r := run(t, probetest.NoSensors(), "", pipeline.Sink{Name: "terminal", Write: func([]*record.Record) error {
		<-t.Context().Done()
		return nil
	}})
	r.chat(2, nil)
	r.chat(2, nil)
	r.Close(t.Context())
	if !strings.Contains(r.log.String(), "2 records never reached the terminal") {
		t.Error(r.log.String())
	}
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		// fasthttp's two housekeepers wake only every few seconds to see that they are done.
		goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
			goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"))
	})
	r := run(t, probetest.NewFake().Config(), "")
	r.Announce()
	r.chat(2, nil)
	r.Close(context.Background())
}
