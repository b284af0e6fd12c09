package e2e

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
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

// What studio serves. The median is taken over an odd number.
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
	for range 3 {
		must(streamChat(f.mini.URL, referenceModel(t, f.mini), 64))(t)
	}
	// A silence of a second in a reply is a finding, and one of five leaves no doubt.
	must(streamChat(f.mini.URL, referenceModel(t, f.mini), 64, "X-Sim-Script", `{"fault":"stall","after":32,"pause":5000000000}`))(t)

	bench := rig.Args("bench", "--demo", "--json", "--prompts", "code", "--runs", "2", "--max-tokens", "64")
	f.benchmark = gjson.Parse(rig.Run(t, f.on("mini"), bench).Output()).Get("results.0")
	rig.Run(t, f.on("mini"), bench, rig.Args("--concurrency", "2")).Output()
}

func referenceModel(t *testing.T, proxy *rig.Proxy) string {
	t.Helper()
	return must(rig.Get(proxy.URL + "/v1/models"))(t).Get("data.0.id").Str
}

func TestBackends(t *testing.T) {
	f := &fleet{prometheus: rig.Prometheus(t), jaeger: rig.Jaeger(t)}
	f.collector = rig.Collector(t, rig.Deployed("collector.yaml"),
		rig.Env("JAEGER_ENDPOINT="+f.jaeger.GRPC, "PROMETHEUS_URL="+f.prometheus.URL))
	// From the cache, a fast machine's first token would come before the first bucket ends.
	engine := rig.LlamaCPP(t, rig.Tiny, rig.Args("--no-cache-prompt"))
	f.studio = rig.Serve(t, f.on("studio"), rig.Upstream("llama", engine))
	f.mini = rig.Serve(t, f.on("mini"), rig.Args("--demo"),
		rig.Env("OTEL_EXPORTER_OTLP_ENDPOINT="+f.collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"))
	f.feed(t)
	awaitValue(t, f.prometheus, `sum(gen_ai_server_request_duration_seconds_count{host_name="studio", asiai_kind="live"}) == `+
		fmt.Sprint(goodRequests+badRequests))

	t.Run("trace", f.checkTrace)
	t.Run("benchmark", f.checkBenchmark)
	t.Run("medians", f.checkMedians)
	t.Run("dashboard", f.checkDashboard)
	t.Run("alerts", f.checkAlerts)
}

// checkTrace goes from a histogram's exemplar to its request, as a click in Grafana does.
func (f *fleet) checkTrace(t *testing.T) {
	query := url.QueryEscape(`gen_ai_server_time_to_first_token_seconds_bucket{host_name="mini", asiai_kind="live"}`)
	var id string
	rig.Eventually(t, func() error {
		found, err := rig.Get(f.prometheus.URL + "/api/v1/query_exemplars?query=" + query)
		id = found.Get("data.0.exemplars.0.labels.trace_id").Str
		if id == "" {
			return errors.Join(err, errors.New("no exemplar"))
		}
		if !strings.Contains(f.mini.Stdout(), id) {
			return fmt.Errorf("the exemplar's trace %s is in none of the proxy's records", id)
		}
		return nil
	})
	inference := awaitSpan(t, f.jaeger, id, "chat *")
	expectPositive(t, inference, attribute("asiai.ttft"), attribute("asiai.decode.rate"), attribute("asiai.power.gpu"),
		attribute("asiai.request.energy"), attribute("asiai.thermal.speed_limit"))
	for _, phase := range []string{"prefill", "decode"} {
		expect(t, awaitSpan(t, f.jaeger, id, phase), fields{"parentSpanId": inference.Get("spanId")})
	}
}

func (f *fleet) checkBenchmark(t *testing.T) {
	trace := f.benchmark.Get("runs.0.trace_id").Str
	root := awaitSpan(t, f.jaeger, trace, "asiai.bench")
	expect(t, awaitSpan(t, f.jaeger, trace, "asiai.bench.run"), fields{"parentSpanId": root.Get("spanId")})
}

func (f *fleet) checkMedians(t *testing.T) {
	// Both medians are of the same requests, so they share a bucket, and that is 4.4% wide.
	const bucketPercent = 5
	var records []gjson.Result
	for range goodRequests + badRequests {
		records = append(records, f.studio.Next(t))
	}
	for _, figure := range []struct {
		field, histogram string
		scale            float64
	}{
		{"decode_tok_per_sec", "asiai_decode_rate_per_second", 1},
		{"ttft_client_ms", "gen_ai_server_time_to_first_token_seconds", msPerSecond},
	} {
		var values []float64
		for _, record := range records {
			if value := record.Get(figure.field); value.Exists() {
				values = append(values, value.Float())
			}
		}
		if len(values) != goodRequests {
			t.Fatalf("%d records have %s, want %d", len(values), figure.field, goodRequests)
		}
		const series = `{host_name="studio", asiai_kind="live"}`
		awaitValue(t, f.prometheus, fmt.Sprintf("sum(%s_count%s) == %d", figure.histogram, series, goodRequests))
		got := awaitValue(t, f.prometheus, "histogram_quantile(0.5, sum by (le) ("+figure.histogram+"_bucket"+series+"))")
		expectWithin(t, bucketPercent, "Prometheus's median "+figure.field, got*figure.scale, median(values))
	}
}

// interpolate fills in a query's variables as Grafana would, with one host or all chosen.
func interpolate(query, host string) string {
	return strings.NewReplacer("$host", host, "$engine", ".*", "$model", ".*",
		"$__range", "1h", "$__rate_interval", "30m", "$__interval", "30m").Replace(query)
}

func (f *fleet) checkDashboard(t *testing.T) {
	board := gjson.ParseBytes(must(os.ReadFile(rig.Deployed("grafana/dashboards/asiai-proxy.json")))(t))
	panels := board.Get(`panels.#(type!="row")#`).Array()
	if len(panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	for _, panel := range panels {
		t.Run(panel.Get("title").Str, func(t *testing.T) {
			expectPositive(t, panel, "targets.#")
			for _, target := range panel.Get("targets").Array() {
				f.checkTarget(t, target.Get("expr").Str, target.Get("legendFormat").Str)
			}
		})
	}
	for name, want := range map[string]string{"host": "mini", "engine": "llama", "model": rig.Tiny} {
		query := board.Get(`templating.list.#(name=="` + name + `").query`).Str
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(interpolate(query, ".*"))
		offered := must(rig.Get(f.prometheus.URL + "/api/v1/label/" + parts[2] + "/values?match[]=" + url.QueryEscape(parts[1])))(t)
		if !slices.Contains(texts(offered.Get("data")), want) {
			t.Errorf("the %s filter offers %s, without %q", name, offered.Get("data"), want)
		}
	}
}

func (f *fleet) checkTarget(t *testing.T, query, legend string) {
	if other := must(promQL(f.prometheus, interpolate(query, "elsewhere")))(t); len(other) > 0 {
		t.Errorf("%s ignores the host filter: %v", query, other)
	}
	query = interpolate(query, ".*")
	awaitValue(t, f.prometheus, query)
	for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(legend, -1) {
		rig.Eventually(t, func() error {
			all := must(promQL(f.prometheus, query))(t)
			if !slices.ContainsFunc(all, func(series gjson.Result) bool { return series.Get("metric." + label[1]).Exists() }) {
				return fmt.Errorf("the legend shows %s, which no series has: %v", label[1], all)
			}
			return nil
		})
	}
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
