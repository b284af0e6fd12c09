package e2e

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

// A fleet is the stack of deploy/otel-collector, less Grafana, with two machines that send to it:
// "studio" has a real engine and uses gRPC; "mini" has the reference engine, whose power and
// thermal readings are simulated, and uses HTTP.
type fleet struct {
	prometheus        *rig.Process
	jaeger, collector *rig.Receiver
	studio, mini      *rig.Proxy
	benchmark         gjson.Result // one result of a standard benchmark on mini
}

// on has a run of asiai-proxy export to the fleet's Collector as that host.
func (f *fleet) on(host string) rig.Option {
	return rig.Env("OTEL_EXPORTER_OTLP_ENDPOINT="+f.collector.GRPC, "OTEL_RESOURCE_ATTRIBUTES=host.name="+host,
		"OTEL_METRIC_EXPORT_INTERVAL=1000", "OTEL_BSP_SCHEDULE_DELAY=200")
}

// What studio serves.
const goodRequests, badRequests = 21, 4

// feed sends the traffic that gives every panel its data.
func (f *fleet) feed(t *testing.T) {
	for range goodRequests {
		must(streamChat(f.studio.URL, rig.Tiny, 32))(t)
	}
	for range badRequests {
		if _, err := rig.Post(f.studio.URL+"/v1/chat/completions", `{"model":"tiny","messages":[{"role":"user"}]}`); err == nil {
			t.Fatal("the engine accepted a message without content")
		}
	}
	feedReference(t, f.mini)

	bench := rig.Args("bench", "--demo", "--json", "--prompts", "code", "--runs", "2", "--max-tokens", "64")
	f.benchmark = gjson.Parse(rig.Run(t, f.on("mini"), bench).Output()).Get("results.0")
	rig.Run(t, f.on("mini"), bench, rig.Args("--concurrency", "2")).Output()
}

func feedReference(t *testing.T, proxy *rig.Proxy) {
	for range 3 {
		must(streamChat(proxy.URL, referenceModel(t, proxy), 64))(t)
	}
	// A silence of a second in a reply is a finding, and one of five leaves no doubt.
	must(streamChat(proxy.URL, referenceModel(t, proxy), 64, "X-Sim-Script", `{"fault":"stall","after":32,"pause":5000000000}`))(t)
}

func referenceModel(t *testing.T, proxy *rig.Proxy) string {
	t.Helper()
	return must(rig.Get(proxy.URL + "/v1/models"))(t).Get("data.0.id").Str
}

func TestBackends(t *testing.T) {
	f := &fleet{prometheus: rig.Prometheus(t), jaeger: rig.Jaeger(t)}
	f.collector = rig.Collector(t, rig.Deployed("collector.yaml"),
		rig.Env("JAEGER_ENDPOINT="+f.jaeger.GRPC, "PROMETHEUS_URL="+f.prometheus.URL))
	engine := rig.LlamaCPP(t, rig.Tiny)
	f.studio = rig.Serve(t, f.on("studio"), rig.Upstream("llama", engine))
	f.mini = rig.Serve(t, f.on("mini"), rig.Args("--demo"),
		rig.Env("OTEL_EXPORTER_OTLP_ENDPOINT="+f.collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"))
	f.feed(t)
	awaitValue(t, f.prometheus, `sum(histogram_count(gen_ai_server_request_duration_seconds{host_name="studio", asiai_kind="live"})) == `+
		fmt.Sprint(goodRequests+badRequests))

	t.Run("trace", f.checkTrace)
	t.Run("benchmark", f.checkBenchmark)
	t.Run("quantiles", f.checkQuantiles)
	t.Run("series", f.checkSeries)
	t.Run("rails", f.checkRails)
	t.Run("dashboard", f.checkDashboard)
	t.Run("alerts", f.checkAlerts)
}

// checkTrace goes from an exemplar to its request, as a click in Grafana does. That is the latest
// request's, which shares its export with the exemplars of earlier ones.
func (f *fleet) checkTrace(t *testing.T) {
	id, traceparent := newTrace()
	must(streamChat(f.mini.URL, referenceModel(t, f.mini), 64, "traceparent", traceparent))(t)
	query := url.QueryEscape(interpolate(queryOf(t, "Time to first token", 0), "mini"))
	rig.Eventually(t, func() error {
		found, err := rig.Get(f.prometheus.URL + "/api/v1/query_exemplars?query=" + query)
		if !slices.Contains(texts(found.Get("data.0.exemplars.#.labels.trace_id")), id) {
			return errors.Join(err, fmt.Errorf("no exemplar of %s in %s", id, found.Raw))
		}
		return nil
	})
	inference := awaitSpan(t, f.jaeger, id, "chat *")
	expectPositive(t, inference, attribute("asiai.ttft"), attribute("asiai.decode.rate"), attribute("asiai.power.gpu"),
		attribute("asiai.request.energy"), attribute("asiai.thermal.speed_limit"), attribute("asiai.system.power"))
	expect(t, inference, fields{attribute("asiai.energy.rails"): "gpu+cpu"})
	for _, phase := range []string{"prefill", "decode"} {
		expect(t, awaitSpan(t, f.jaeger, id, phase), fields{"parentSpanId": inference.Get("spanId")})
	}
}

func (f *fleet) checkBenchmark(t *testing.T) {
	trace := f.benchmark.Get("runs.0.trace_id").Str
	root := awaitSpan(t, f.jaeger, trace, "asiai.bench")
	expect(t, awaitSpan(t, f.jaeger, trace, "asiai.bench.run"), fields{"parentSpanId": root.Get("spanId")})
}

// checkQuantiles holds the dashboard's own queries against the records.
func (f *fleet) checkQuantiles(t *testing.T) {
	// Both figures are of the same requests, so they share a bucket, and that is 4.4% wide.
	const bucketPercent = 5
	var rates, waits []float64
	for range goodRequests + badRequests {
		if record := f.studio.Next(t); record.Get("outcome").Str == "ok" {
			rates = append(rates, record.Get("decode_tok_per_sec").Float())
			waits = append(waits, record.Get("ttft_client_ms").Float()/msPerSecond)
		}
	}
	if len(rates) != goodRequests {
		t.Fatalf("%d requests succeeded, want %d", len(rates), goodRequests)
	}
	for _, figure := range []struct {
		panel    string
		target   int
		quantile float64
		values   []float64
	}{
		{"Median TTFT", 0, 0.5, waits},
		{"p95 TTFT", 0, 0.95, waits},
		{"Time to first token", 0, 0.5, waits},
		{"Time to first token", 1, 0.95, waits},
		{"Median decode rate", 0, 0.5, rates},
		{"Decode rate", 0, 0.5, rates},
		{"Decode rate", 1, 0.05, rates},
	} {
		got := awaitValue(t, f.prometheus, interpolate(queryOf(t, figure.panel, figure.target), "studio"))
		rank := int(math.Ceil(figure.quantile * goodRequests))
		expectWithin(t, bucketPercent, fmt.Sprint(figure.panel, " at ", figure.quantile), got, slices.Sorted(slices.Values(figure.values))[rank-1])
	}
}

func (f *fleet) checkSeries(t *testing.T) {
	// Three of speed, and two each of tokens and energy; one of cached tokens and one of duration.
	const want = 9
	got := awaitValue(t, f.prometheus, `count({host_name="mini", asiai_kind="live", asiai_finding_code=""})`)
	if got != want {
		t.Errorf("one model has %v series, want %d", got, want)
	}
}

// checkRails sees that joules stand only in the row that is repeated for each set of rails, and heed its choice.
func (f *fleet) checkRails(t *testing.T) {
	var (
		row     gjson.Result
		checked int
		joules  = regexp.MustCompile(`asiai_\w+_joules`)
	)
	for _, panel := range dashboard(t).Get("panels").Array() {
		if panel.Get("type").Str == "row" {
			row = panel
		}
		for _, query := range texts(panel.Get("targets.#.expr")) {
			if !joules.MatchString(query) {
				continue
			}
			checked++
			expect(t, row, fields{"repeat": "rails"})
			over := func(rails string) string { return interpolate(strings.ReplaceAll(query, "$rails", rails), "mini") }
			awaitValue(t, f.prometheus, over(`gpu\\+cpu`))
			if other := must(promQL(f.prometheus, over("gpu")))(t); len(other) > 0 {
				t.Errorf("%s takes two rails for one: %v", query, other)
			}
		}
	}
	if checked == 0 {
		t.Error("no panel shows joules")
	}
}

func (f *fleet) checkDashboard(t *testing.T) {
	checkPanels(t, f.prometheus, `type!="row"`)
	checkFilters(t, f.prometheus, map[string]string{"host": "mini", "engine": "llama", "model": rig.Tiny, "rails": "gpu+cpu"})
}

func (f *fleet) checkAlerts(t *testing.T) {
	rules := must(rig.Get(f.prometheus.URL + "/api/v1/rules"))(t).Get("data.groups.0.rules")
	for _, rule := range rules.Array() {
		query := rule.Get("query").Str
		must(promQL(f.prometheus, query))(t)
		// A healthy fleet crosses no threshold, but the figure held against it must exist.
		awaitValue(t, f.prometheus, regexp.MustCompile(` [<>] [\d.]+$`).ReplaceAllString(query, ""))
	}
	failing := must(promQL(f.prometheus, rules.Get(`#(name=="LLMRequestsFailing").query`).Str))(t)
	if len(failing) != 1 {
		t.Fatalf("the error alert holds for %v, want studio alone", failing)
	}
	expect(t, failing[0], fields{"metric.host_name": "studio", "metric.asiai_engine": "llama"})
}

// promQL returns the series of an instant query.
func promQL(prometheus *rig.Process, query string) ([]gjson.Result, error) {
	answer, err := rig.Get(prometheus.URL + "/api/v1/query?query=" + url.QueryEscape(query))
	return answer.Get("data.result").Array(), err
}

// awaitValue waits until a query gives a finite value.
func awaitValue(t *testing.T, prometheus *rig.Process, query string) (value float64) {
	t.Helper()
	rig.Eventually(t, func() error {
		for _, series := range must(promQL(prometheus, query))(t) {
			value = series.Get("value.1").Float()
			if !math.IsNaN(value) && !math.IsInf(value, 0) {
				return nil
			}
		}
		return fmt.Errorf("no data for %s", query)
	})
	return value
}

// awaitSpan waits until Jaeger has a span of the trace whose name fits the pattern.
func awaitSpan(t *testing.T, jaeger *rig.Receiver, trace, pattern string) (span gjson.Result) {
	t.Helper()
	rig.Eventually(t, func() error {
		found, err := rig.Get(jaeger.URL + "/api/v3/traces/" + trace)
		span = found.Get(`result.resourceSpans.#.scopeSpans.#.spans|@flatten:{"deep":true}|#(name%"` + pattern + `")`)
		if !span.Exists() {
			return errors.Join(err, fmt.Errorf("no span %q in %s", pattern, found.Raw))
		}
		return nil
	})
	return span
}
