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

func sectionOfManual(t *testing.T, heading string) string {
	t.Helper()
	_, section, _ := strings.Cut(string(must(os.ReadFile(rig.Path("docs/backends.md")))(t)), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	return section
}

// recipe returns the variables that a section of docs/backends.md exports, with the URL in them
// replaced by that of the test's own server.
func recipe(t *testing.T, heading, documented, actual string) rig.Option {
	t.Helper()
	filledIn := strings.NewReplacer(documented, actual, "$HONEYCOMB_API_KEY", honeycombKey, "$GRAFANA_CREDENTIALS", grafanaCredentials)
	var variables []string
	for _, line := range regexp.MustCompile(`(?m)^export (\S+)`).FindAllStringSubmatch(sectionOfManual(t, heading), -1) {
		if strings.Contains(line[1], "_ENDPOINT=") && !strings.Contains(line[1], documented) {
			t.Fatalf("%s does not send to %s", line[1], documented)
		}
		variables = append(variables, filledIn.Replace(line[1]))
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
	awaitValue(t, prometheus, `histogram_count(gen_ai_server_time_to_first_token_seconds{job="asiai-proxy", host_name!=""})`)
}

func TestScrapingFeedsTheDashboard(t *testing.T) {
	proxy := rig.Serve(t, rig.Args("--demo"))
	_, config, _ := strings.Cut(sectionOfManual(t, "Scraping"), "```yaml\n")
	config, _, _ = strings.Cut(config, "```")
	prometheus := rig.PrometheusWith(t, strings.NewReplacer("127.0.0.1:11480", strings.TrimPrefix(proxy.URL, "http://"), "15s", "1s").Replace(config))
	feedReference(t, proxy)
	if _, err := rig.Post(proxy.URL+"/v1/chat/completions", `{"model":"absent","messages":[]}`); err == nil {
		t.Fatal("a model that does not exist has answered")
	}
	// The simulated machine has no swap.
	checkPanels(t, prometheus, `type!="row"`, `title!%"Benchmark*"`, `title!="Swap traffic"`)
	checkFilters(t, prometheus, map[string]string{"host": "studio", "model": referenceModel(t, proxy), "rails": "gpu+cpu"})
}

const (
	honeycombKey       = "hcaik_test"
	grafanaCredentials = "MTIzNDU6dGVzdA=="
)

// A hostedBackend stands in for one, and keeps the latest headers for each path.
type hostedBackend struct {
	url      string
	received sync.Map
}

func startHostedBackend(t *testing.T) *hostedBackend {
	backend := &hostedBackend{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		backend.received.Store(r.URL.Path, r.Header)
	}))
	t.Cleanup(server.Close)
	backend.url = server.URL
	return backend
}

func (b *hostedBackend) await(t *testing.T, path string, headers map[string]string) {
	t.Helper()
	rig.Eventually(t, func() error {
		stored, _ := b.received.Load(path)
		got, _ := stored.(http.Header)
		for name, want := range headers {
			if got.Get(name) != want {
				return fmt.Errorf("%s got the headers %v", path, got)
			}
		}
		return nil
	})
}

func TestGrafanaCloudHeaders(t *testing.T) {
	cloud := startHostedBackend(t)
	exportOneRequest(t, recipe(t, "Grafana Cloud", "https://otlp-gateway-REGION.grafana.net", cloud.url))
	for _, path := range []string{"/otlp/v1/traces", "/otlp/v1/metrics"} {
		cloud.await(t, path, map[string]string{"Authorization": "Basic " + grafanaCredentials})
	}
}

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
			honeycomb := startHostedBackend(t)
			exportOneRequest(t, export(t, honeycomb.url))
			for path, dataset := range map[string]string{"/v1/traces": "", "/v1/metrics": "asiai-proxy-metrics"} {
				honeycomb.await(t, path, map[string]string{"X-Honeycomb-Team": honeycombKey, "X-Honeycomb-Dataset": dataset})
			}
		})
	}
}
