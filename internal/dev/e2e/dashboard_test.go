package e2e

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

func dashboard(t *testing.T) gjson.Result {
	t.Helper()
	return gjson.ParseBytes(must(os.ReadFile(rig.Deployed("grafana/dashboards/asiai-proxy.json")))(t))
}

func queryOf(t *testing.T, panel string, target int) string {
	t.Helper()
	return dashboard(t).Get(fmt.Sprintf("panels.#(title==%q).targets.%d.expr", panel, target)).Str
}

// interpolate fills in a query's variables as Grafana would, with one host or all chosen.
func interpolate(query, host string) string {
	return strings.NewReplacer("$host", host, "$engine", ".*", "$model", ".*", "$rails", ".*",
		"$__range", "1h", "$__rate_interval", "30m", "$__interval", "30m").Replace(query)
}

// checkPanels sees that every query has data, in the panels that meet all the conditions.
func checkPanels(t *testing.T, prometheus *rig.Process, conditions ...string) {
	panels := dashboard(t).Get("panels|#(" + strings.Join(conditions, ")#|#(") + ")#").Array()
	if len(panels) == 0 {
		t.Fatal("the dashboard has no such panels")
	}
	for _, panel := range panels {
		t.Run(panel.Get("title").Str, func(t *testing.T) {
			expectPositive(t, panel, "targets.#")
			for _, target := range panel.Get("targets").Array() {
				checkTarget(t, prometheus, target.Get("expr").Str, target.Get("legendFormat").Str)
			}
		})
	}
}

func checkTarget(t *testing.T, prometheus *rig.Process, query, legend string) {
	if other := must(promQL(prometheus, interpolate(query, "elsewhere")))(t); len(other) > 0 {
		t.Errorf("%s ignores the host filter: %v", query, other)
	}
	query = interpolate(query, ".*")
	awaitValue(t, prometheus, query)
	for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(legend, -1) {
		rig.Eventually(t, func() error {
			all := must(promQL(prometheus, query))(t)
			if !slices.ContainsFunc(all, func(series gjson.Result) bool { return series.Get("metric." + label[1]).Exists() }) {
				return fmt.Errorf("the legend shows %s, which no series has: %v", label[1], all)
			}
			return nil
		})
	}
}

// checkFilters sees that each filter offers a value.
func checkFilters(t *testing.T, prometheus *rig.Process, values map[string]string) {
	for name, want := range values {
		query := dashboard(t).Get(`templating.list.#(name=="` + name + `").query`).Str
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(interpolate(query, ".*"))
		offered := must(rig.Get(prometheus.URL + "/api/v1/label/" + parts[2] + "/values?match[]=" + url.QueryEscape(parts[1])))(t)
		if !slices.Contains(texts(offered.Get("data")), want) {
			t.Errorf("the %s filter offers %s, without %q", name, offered.Get("data"), want)
		}
	}
}
