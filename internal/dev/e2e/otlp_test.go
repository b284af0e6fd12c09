package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

const callerSpan = "00f067aa0ba902b7"

// newTrace returns a trace id and the traceparent of a caller in that trace.
func newTrace() (id, traceparent string) {
	id = hex.EncodeToString([]byte(rand.Text()[:16]))
	return id, "00-" + id + "-" + callerSpan + "-01"
}

// attribute returns the path of an attribute's value in OTLP JSON.
func attribute(key string) string { return `attributes.#(key=="` + key + `").value.*` }

func TestCollectorReceivesSpansAndMetrics(t *testing.T) {
	engine := rig.LlamaCPP(t, rig.Tiny)
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(protocol, func(t *testing.T) {
			output := filepath.Join(t.TempDir(), "otlp.jsonl")
			collector := rig.Collector(t, rig.Path("internal/dev/e2e/testdata/collector-to-file.yaml"), rig.Env("OUTPUT="+output))
			export := rig.Args("--otlp", collector.GRPC)
			if protocol != "grpc" {
				export = rig.Env("OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
			}
			data := rig.DataDir(t.TempDir())
			proxy := rig.Serve(t, rig.Upstream("local", engine), export, data)

			trace, traceparent := newTrace()
			must(streamChat(proxy.URL, rig.Tiny, 32, "traceparent", traceparent, "Authorization", "Bearer "+clientKey))(t)
			record := proxy.Next(t)
			expect(t, record, fields{"trace_id": trace})
			// Stopping flushes every sink.
			if code := proxy.Stop(); code != 0 {
				t.Fatalf("the proxy exited with %d", code)
			}
			collector.Stop()

			text := string(must(os.ReadFile(output))(t))
			exports := gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(text), "\n", ",") + "]")
			checkSpans(t, exports.Get("#.resourceSpans.#.scopeSpans.#.spans|@flatten:{\"deep\":true}"), record)
			checkMetrics(t, exports.Get("#.resourceMetrics.#.scopeMetrics.#.metrics|@flatten:{\"deep\":true}|@reverse"), record)
			for _, private := range []string{question, clientKey} {
				if strings.Contains(text+proxy.Stdout()+proxy.Stderr(), private) {
					t.Errorf("%q was exported or logged", private)
				}
			}
			stored := gjson.Parse(rig.Run(t, data, rig.Args("history", "--live", "--json")).Output())
			expect(t, stored, fields{"id": record.Get("id"), "trace_id": trace, "ttft_ms": record.Get("ttft_ms")})
		})
	}
}

func checkSpans(t *testing.T, spans, record gjson.Result) {
	t.Helper()
	const serverKind, clientKind = 2, 3
	server := spans.Get(`#(name=="POST /v1/chat/completions")`)
	expect(t, server, fields{
		"kind": serverKind, "traceId": record.Get("trace_id"), "parentSpanId": callerSpan,
		attribute("url.path"): "/v1/chat/completions", attribute("url.scheme"): "http",
	})
	client := spans.Get(`#(name=="chat tiny")`)
	expect(t, client, fields{
		"kind": clientKind, "traceId": record.Get("trace_id"), "parentSpanId": server.Get("spanId"),
		attribute("gen_ai.provider.name"):       "llama.cpp",
		attribute("gen_ai.usage.input_tokens"):  record.Get("prompt_tokens"),
		attribute("gen_ai.usage.output_tokens"): record.Get("completion_tokens"),
	})
	expectSame(t, "the span's TTFT", msPerSecond*client.Get(attribute("asiai.ttft")).Float(), record.Get("ttft_ms").Float())
	for _, phase := range []string{"prefill", "decode"} {
		expect(t, spans.Get(`#(name=="`+phase+`")`), fields{"parentSpanId": client.Get("spanId")})
	}
}

// checkMetrics takes the metrics with the newest first.
func checkMetrics(t *testing.T, metrics, record gjson.Result) {
	t.Helper()
	for name, want := range map[string]float64{
		"gen_ai.server.request.duration":    record.Get("duration_ms").Float() / msPerSecond,
		"gen_ai.server.time_to_first_token": record.Get("ttft_client_ms").Float() / msPerSecond,
		"asiai.decode.rate":                 record.Get("decode_tok_per_sec").Float(),
	} {
		point := metrics.Get(`#(name=="` + name + `").exponentialHistogram.dataPoints.0`)
		expect(t, point, fields{
			"count": 1, "exemplars.0.traceId": record.Get("trace_id"),
			attribute("asiai.engine"): "local", attribute("asiai.kind"): "live", attribute("gen_ai.request.model"): rig.Tiny,
		})
		expectSame(t, name, point.Get("sum").Float(), want)
	}
	usage := map[string]any{}
	for _, point := range metrics.Get(`#(name=="gen_ai.client.token.usage").exponentialHistogram.dataPoints`).Array() {
		usage[point.Get(attribute("gen_ai.token.type")).Str] = point.Get("sum")
	}
	expect(t, record, fields{"prompt_tokens": usage["input"], "completion_tokens": usage["output"]})
}
