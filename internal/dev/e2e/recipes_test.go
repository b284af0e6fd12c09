package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"asiai-proxy/internal/dev/e2e/rig"
)

// recipe returns the variables that a section of docs/backends.md exports, with the URL in them
// replaced by that of the test's own server.
func recipe(t *testing.T, heading, documented, actual string) rig.Option {
	t.Helper()
	_, section, _ := strings.Cut(string(must(os.ReadFile(rig.Path("docs/backends.md")))(t)), "### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	var variables []string
	for _, line := range regexp.MustCompile(`(?m)^export (\S+)`).FindAllStringSubmatch(section, -1) {
		if strings.Contains(line[1], "_ENDPOINT=") && !strings.Contains(line[1], documented) {
			t.Fatalf("%s does not send to %s", line[1], documented)
		}
		variables = append(variables, strings.NewReplacer(documented, actual, "$HONEYCOMB_API_KEY", honeycombKey).Replace(line[1]))
	}
	if len(variables) == 0 {
		t.Fatalf("docs/backends.md has no recipe under %q", heading)
	}
	return rig.Env(variables...)
}

// exportOneRequest runs a proxy for one request and returns the id of its trace.
func exportOneRequest(t *testing.T, export rig.Option) string {
	t.Helper()
	proxy := rig.Serve(t, rig.Args("--demo"), export)
	trace, traceparent := newTrace()
	must(streamChat(proxy.URL, referenceModel(t, proxy), 8, "traceparent", traceparent))(t)
	proxy.Stop()
	return trace
}

func TestStraightToJaeger(t *testing.T) {
	jaeger := rig.Jaeger(t)
	trace := exportOneRequest(t, recipe(t, "Jaeger", "http://127.0.0.1:4317", jaeger.GRPC))
	expect(t, awaitSpan(t, jaeger, trace, "POST *"), fields{"parentSpanId": callerSpan})
}

func TestStraightToPrometheus(t *testing.T) {
	prometheus := rig.Prometheus(t)
	exportOneRequest(t, recipe(t, "Prometheus", "http://127.0.0.1:9090", prometheus.URL))
	awaitValue(t, prometheus, `gen_ai_server_time_to_first_token_seconds_count{job="asiai-proxy", host_name!=""}`)
}

const honeycombKey = "hcaik_test"

func TestHoneycombHeaders(t *testing.T) {
	for name, export := range map[string]func(t *testing.T, url string) rig.Option{
		"straight": func(t *testing.T, url string) rig.Option {
			return recipe(t, "Honeycomb", "https://api.honeycomb.io", url)
		},
		"through the Collector": func(t *testing.T, url string) rig.Option {
			collector := rig.Collector(t, rig.Deployed("honeycomb.yaml"), rig.Env("HONEYCOMB_URL="+url, "HONEYCOMB_API_KEY="+honeycombKey))
			return rig.Args("--otlp", collector.GRPC)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var received sync.Map // the headers, by path
			honeycomb := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				received.Store(r.URL.Path, r.Header)
			}))
			t.Cleanup(honeycomb.Close)
			exportOneRequest(t, export(t, honeycomb.URL))

			for path, dataset := range map[string]string{"/v1/traces": "", "/v1/metrics": "asiai-proxy-metrics"} {
				rig.Eventually(t, func() error {
					stored, _ := received.Load(path)
					header, _ := stored.(http.Header)
					if header.Get("X-Honeycomb-Team") != honeycombKey || header.Get("X-Honeycomb-Dataset") != dataset {
						return fmt.Errorf("%s got the headers %v", path, header)
					}
					return nil
				})
			}
		})
	}
}
