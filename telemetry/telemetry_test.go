package telemetry

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"

	"asiai-proxy/internal/dev/otlptest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/record"
)

func measured(change func(*record.Record)) *record.Record {
	now := time.Now()
	r := &record.Record{
		Time: now, Kind: record.Live, Stream: true, Engine: "mine", EngineKind: "ollama", Model: "m",
		Status: 200, Outcome: record.OK, FinishReason: "stop",
		PromptTokens: new(30), CachedTokens: new(20), CompletionTokens: new(9), TokensSource: record.FromEngine,
		TTFTMs: new(40.0), TTFTSource: record.FromServer, TTFTClientMs: new(250.0), DurationMs: 450,
		TokPerSec: new(45.0), DecodeTokPerSec: new(40.0), DecodeSource: record.FromClient,
		Trace:   record.Trace{ID: [16]byte{1}, ServerSpan: [8]byte{2}, ClientSpan: [8]byte{3}, Sampled: true},
		Request: record.Request{Received: now, Route: "/api/chat", Path: "/_asiai/to/mine/api/chat", Scheme: "https", Operation: "chat"},
	}
	if change != nil {
		change(r)
	}
	return r
}

// export runs the records through a whole life of the telemetry, with NAME=value variables in which
// GRPC and HTTP stand for the receiver's URLs.
func export(t *testing.T, variables []string, records ...*record.Record) *otlptest.Receiver {
	t.Helper()
	receiver := otlptest.Start(t)
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, strings.NewReplacer("GRPC", receiver.GRPC, "HTTP", receiver.HTTP).Replace(value))
	}
	tel, err := Start(t.Context(), Options{Instance: "1", Log: logging.New(t.Output())})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = tel.RecordMetrics(records), tel.ExportSpans(records)
	if err := tel.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	return receiver
}

func scrape(tel *Telemetry) string {
	scraped := httptest.NewRecorder()
	tel.PrometheusHandler().ServeHTTP(scraped, httptest.NewRequest(http.MethodGet, "/", nil))
	return scraped.Body.String()
}

var overGRPC = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=GRPC"}

func spanOf(t *testing.T, receiver *otlptest.Receiver, kind traces.Span_SpanKind) (*traces.Span, map[string]string) {
	t.Helper()
	at := slices.IndexFunc(receiver.Spans(), func(span *traces.Span) bool { return span.GetKind() == kind })
	if at < 0 {
		t.Fatalf("no %v span", kind)
	}
	return receiver.Spans()[at], otlptest.Attributes(receiver.Spans()[at].GetAttributes())
}

func TestTheStandardVariables(t *testing.T) {
	const endpoint, overHTTP = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
	for name, c := range map[string]struct {
		variables []string
		want      string // spans, metrics, then the HTTP requests
	}{
		"off until there is an endpoint": {nil, "false false []"},
		"gRPC by default":                {overGRPC, "true true []"},
		"HTTP":                           {[]string{endpoint + "=HTTP/base/", overHTTP}, "true true [/base/v1/metrics /base/v1/traces]"},
		"a path means HTTP":              {[]string{endpoint + "=HTTP/otlp"}, "true true [/otlp/v1/metrics /otlp/v1/traces]"},
		"one signal's own settings": {[]string{
			overGRPC[0], "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=HTTP/my-traces", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
			"OTEL_EXPORTER_OTLP_TRACES_HEADERS=x-team=a%20b",
		}, "true true [/my-tracesa b]"},
		"one signal's endpoint alone": {[]string{"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=GRPC"}, "false true []"},
		"one signal switched off":     {[]string{overGRPC[0], "OTEL_METRICS_EXPORTER=none"}, "true false []"},
		"disabled":                    {[]string{overGRPC[0], "OTEL_SDK_DISABLED=TRUE"}, "false false []"},
		"a sampler":                   {[]string{overGRPC[0], "OTEL_TRACES_SAMPLER=always_off"}, "false true []"},
	} {
		t.Run(name, func(t *testing.T) {
			receiver := export(t, c.variables, measured(nil))
			var requests []string
			for _, request := range receiver.Requests() {
				requests = append(requests, request.URL.Path+request.Header.Get("X-Team"))
			}
			slices.Sort(requests)
			if got := fmt.Sprint(len(receiver.Spans()) > 0, len(receiver.Metrics()) > 0, requests); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			// An exemplar must lead to a span that exists.
			for _, point := range receiver.Metric(timeToFirst.name).GetExponentialHistogram().GetDataPoints() {
				exemplars := point.GetExemplars()
				if len(exemplars) > 0 != (len(receiver.Spans()) > 0) || len(exemplars) > 0 && hex.EncodeToString(exemplars[0].GetSpanId()) != "0300000000000000" {
					t.Errorf("exemplars: %v", exemplars)
				}
			}
		})
	}
	resource := export(t, []string{overGRPC[0], "OTEL_SERVICE_NAME=mine", "OTEL_RESOURCE_ATTRIBUTES=host.name=studio"}, measured(nil)).Resource()
	if resource["service.name"] != "mine" || resource["host.name"] != "studio" || resource["process.command_args"] != "" {
		t.Error(resource)
	}
}

func TestEndpointsAsPeopleWriteThem(t *testing.T) {
	for given, want := range map[string]string{
		"localhost:4317":             "traces to http://localhost:4317 (gRPC)",
		"127.0.0.1:4318":             "traces to http://127.0.0.1:4318/v1/traces (HTTP)",
		"collector.example:4317":     "traces to https://collector.example:4317 (gRPC)",
		"tcp://localhost":            "must be an http or https URL",
		"localhost:4318?k=SECRET":    "OTEL_EXPORTER_OTLP_HEADERS",
		"localhost:x/#SECRET":        "OTEL_EXPORTER_OTLP_HEADERS",
		"http://me:SECRET@localhost": "OTEL_EXPORTER_OTLP_HEADERS",
	} {
		if got := fmt.Sprint(FindEndpoints(given)); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "udp")
	if _, err := FindEndpoints("localhost:1"); err == nil || !strings.Contains(err.Error(), `"udp"; grpc, http/protobuf`) {
		t.Error(err)
	}
}

func TestTheURLChoosesTheProtocolUnlessTheVariableDoes(t *testing.T) {
	for _, c := range []struct{ given, protocol, forBoth, forOne string }{
		{"http://host:4317", "", "http://host:4317 (gRPC)", "http://host:4317 (gRPC)"},
		{"https://host/", "", "https://host/ (gRPC)", "https://host/ (gRPC)"},
		{"http://host:4318", "", "http://host:4318/v1/traces (HTTP)", "http://host:4318/ (HTTP)"},
		{"[::1]:4318/", "", "http://[::1]:4318/v1/traces (HTTP)", "http://[::1]:4318/ (HTTP)"},
		{"host/otlp", "", "https://host/otlp/v1/traces (HTTP)", "https://host/otlp (HTTP)"},
		{"http://host:4318/otlp", "grpc", "http://host:4318/otlp (gRPC)", "http://host:4318/otlp (gRPC)"},
		{"http://host:4317", "http/protobuf", "http://host:4317/v1/traces (HTTP)", "http://host:4317/ (HTTP)"},
	} {
		for way, to := range map[string]string{"--otlp": c.forBoth, "OTEL_EXPORTER_OTLP_ENDPOINT": c.forBoth, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": c.forOne} {
			t.Run(way+"="+c.given, func(t *testing.T) {
				t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", c.protocol)
				shorthand := c.given
				if way != "--otlp" {
					shorthand = ""
					t.Setenv(way, c.given)
				}
				e, err := findEndpoint(Traces, shorthand)
				want.NoError(t, err)
				want.Equal(t, "endpoint", e.String(), "traces to "+to)
			})
		}
	}
}

func TestAHostedBackendGetsAPointAMinute(t *testing.T) {
	for given, pace := range map[string]time.Duration{"host/otlp": time.Minute, "HTTPS://host": time.Minute, "localhost:4317": 10 * time.Second} {
		e, err := findEndpoint(Metrics, given)
		want.NoError(t, err)
		want.Equal(t, given, e.pace(), pace)
	}
}

func TestTryTellsAReceiverFromOtherServers(t *testing.T) {
	receiver, other := otlptest.Start(t), httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	for _, signal := range []string{Traces, Metrics} {
		for e, works := range map[Endpoint]bool{{URL: receiver.GRPC, GRPC: true}: true, {URL: receiver.HTTP + "/" + signal}: true, {URL: other.URL}: false} {
			e.Signal = signal
			if err := e.Try(t.Context()); err == nil != works {
				t.Errorf("%v: %v", &e, err)
			}
		}
	}
}

func TestFiguresKeepTheirMeaning(t *testing.T) {
	receiver := export(t, overGRPC, measured(func(r *record.Record) { r.Findings = []record.Finding{{Code: "queued"}} }))
	span, got := spanOf(t, receiver, traces.Span_SPAN_KIND_CLIENT)
	for key, want := range map[string]string{
		"gen_ai.provider.name": "ollama", "gen_ai.usage.input_tokens": "30", "gen_ai.usage.cache_read.input_tokens": "20", "gen_ai.response.finish_reasons": "[stop]",
		"asiai.ttft": "0.04", "asiai.ttft.source": "server", "asiai.ttft.client": "0.25", "asiai.decode.rate": "40", "asiai.power.gpu": "", "error.type": "",
	} {
		if got[key] != want {
			t.Errorf("%s is %q, want %q", key, got[key], want)
		}
	}
	if length := span.GetEndTimeUnixNano() - span.GetStartTimeUnixNano(); length != 450e6 || len(span.GetEvents()) != 1 || receiver.Metric(findings.name) == nil {
		t.Errorf("span %v, and findings %v", span, receiver.Metric(findings.name))
	}
	for n, want := range map[name]float64{timeToFirst: 0.25, timePerToken: 0.025, decodeRate: 40, requestDuration: 0.45} {
		if got := receiver.Metric(n.name).GetExponentialHistogram().GetDataPoints()[0].GetSum(); got != want {
			t.Errorf("%s is %v, want %v", n.name, got, want)
		}
	}
}

func TestTheServerSpanHasWhatTheConventionsRequire(t *testing.T) {
	_, got := spanOf(t, export(t, overGRPC, measured(nil)), traces.Span_SPAN_KIND_SERVER)
	want.Equal(t, "request", got["http.request.method"]+" "+got["url.scheme"]+" "+got["url.path"], "POST https /_asiai/to/mine/api/chat")
}

func drawing(joules float64, rails ...string) *record.Record {
	return measured(func(r *record.Record) {
		r.WattsByRail = lo.SliceToMap(rails, func(rail string) (string, float64) { return rail, 5 })
		r.EnergyJoules, r.DecodeJoules, r.JoulesPerToken = &joules, &joules, &joules
	})
}

func TestEnergyOverDifferentRailsIsNeverAdded(t *testing.T) {
	receiver := export(t, overGRPC, drawing(60, "gpu"), drawing(81, "cpu", "gpu"), drawing(1, "gpu"), measured(nil))
	for _, n := range []name{requestEnergy, tokenEnergy} {
		sums := map[string]float64{}
		for _, point := range receiver.Metric(n.name).GetExponentialHistogram().GetDataPoints() {
			sums[otlptest.Attributes(point.GetAttributes())["asiai.energy.rails"]] = point.GetSum()
		}
		want.Equal(t, n.name, fmt.Sprint(sums), "map[gpu:61 gpu+cpu:81]")
	}
	var spans []string
	for _, span := range receiver.Spans() {
		got := otlptest.Attributes(span.GetAttributes())
		if energy := got["asiai.request.energy"] + got["asiai.phase.energy"] + got["asiai.energy.rails"]; energy != "" {
			spans = append(spans, span.GetName()+" "+energy)
		}
	}
	want.Equal(t, "spans", strings.Join(spans, ", "), "decode 60gpu, chat m 60gpu, decode 81gpu+cpu, chat m 81gpu+cpu, decode 1gpu, chat m 1gpu")
}

func TestTheMachinesStateIsOnTheSpanWhereItIsKnown(t *testing.T) {
	for values, machine := range map[string]record.Machine{
		"41.5,1398,0,8589934592": {SystemWatts: new(41.5), GPUClockMHz: new(1398.0), SwapInBytes: new(int64(0)), SwapOutBytes: new(int64(8 << 30))},
		",,,":                    {},
	} {
		_, got := spanOf(t, export(t, overGRPC, measured(func(r *record.Record) { r.Machine = machine })), traces.Span_SPAN_KIND_CLIENT)
		want.Equal(t, "state", strings.Join([]string{got["asiai.system.power"], got["asiai.gpu.clock"], got["asiai.swap.in"], got["asiai.swap.out"]}, ","), values)
	}
}

func TestEstimatesStayOutOfUsageAndRates(t *testing.T) {
	receiver := export(t, overGRPC, measured(func(r *record.Record) { r.TokensSource = record.FromEstimate }))
	if _, got := spanOf(t, receiver, traces.Span_SPAN_KIND_CLIENT); got["gen_ai.usage.output_tokens"] != "" || got["asiai.tokens.source"] != "estimate" {
		t.Error(got)
	}
	if receiver.Metric(tokenUsage.name) != nil || receiver.Metric(decodeRate.name) != nil || receiver.Metric(timeToFirst.name) == nil {
		t.Error(receiver.Metrics())
	}
}

func TestWhoseErrorItIs(t *testing.T) {
	for code, want := range map[string]string{"404": "UNSET ERROR", "500": "ERROR ERROR", "": "UNSET UNSET"} {
		receiver := export(t, overGRPC, measured(func(r *record.Record) {
			r.Outcome, r.Request.ErrorType, r.Status = record.EngineError, code, map[string]int{"404": 404, "500": 500}[code]
			if code == "" {
				r.Outcome = record.Cancelled
			}
		}))
		server, _ := spanOf(t, receiver, traces.Span_SPAN_KIND_SERVER)
		client, _ := spanOf(t, receiver, traces.Span_SPAN_KIND_CLIENT)
		if got := strings.ReplaceAll(fmt.Sprint(server.GetStatus().GetCode(), client.GetStatus().GetCode()), "STATUS_CODE_", ""); got != want || receiver.Metric(timeToFirst.name) != nil {
			t.Errorf("%q: got %s, want %s and no TTFT", code, got, want)
		}
	}
}

func TestClientsCannotGrowTheSeries(t *testing.T) {
	var records []*record.Record
	for i := range 500 {
		records = append(records, measured(func(r *record.Record) { r.Model, r.Client, r.Status = fmt.Sprint("unknown", i), fmt.Sprint(i), 404 }))
	}
	for i := range 500 {
		records = append(records, measured(func(r *record.Record) { r.Model = fmt.Sprint("served", i) }))
	}
	metric := export(t, []string{"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=GRPC"}, records...).Metric(requestDuration.name)
	if points := len(metric.GetExponentialHistogram().GetDataPoints()); points != maxModels+1 || strings.Contains(metric.String(), "unknown") {
		t.Errorf("%d series", points)
	}
}

func TestTheManualListsEveryName(t *testing.T) {
	source, sourceErr := os.ReadFile("names.go")
	manual, manualErr := os.ReadFile("../docs/telemetry.md")
	if sourceErr != nil || manualErr != nil {
		t.Fatal(sourceErr, manualErr)
	}
	for _, match := range regexp.MustCompile(`(?:= |name\{)"(\w+\.[\w.]+\w)"(?:, "([^"]*)")?`).FindAllSubmatch(source, -1) {
		want := "`" + string(match[1]) + "`"
		if len(match[2]) > 0 {
			want += " | `" + string(match[2]) + "` |"
		}
		if !bytes.Contains(manual, []byte(want)) {
			t.Errorf("docs/telemetry.md lacks %s", want)
		}
	}
	for _, match := range regexp.MustCompile("`((?:asiai|gen_ai|hw)\\.[\\w.]+)`").FindAllSubmatch(manual, -1) {
		if !bytes.Contains(source, []byte(`"`+string(match[1])+`"`)) && !bytes.HasPrefix(match[1], []byte(keyPowerPrefix)) {
			t.Errorf("docs/telemetry.md has %s, which is not exported", match[1])
		}
	}
}
