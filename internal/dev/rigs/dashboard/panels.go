package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// Label matchers, from the widest to the narrowest.
const (
	hosts   = `job="asiai-proxy", host_name=~"$host"`
	engines = hosts + `, asiai_engine=~"$engine"`
	models  = engines + `, gen_ai_request_model=~"$model"`
	live    = models + `, asiai_kind="live"`
)

// A line stands for one model on one engine of one machine: mixing machines would blur each one's speed.
const (
	perModel    = "host_name, asiai_engine, gen_ai_request_model"
	modelLegend = "{{gen_ai_request_model}} · {{asiai_engine}} · {{host_name}}"
)

const railsLabel = "asiai_energy_rails"

// The histograms are native ones: a series holds the buckets, the count and the sum.
const (
	duration   = "gen_ai_server_request_duration_seconds"
	ttft       = "gen_ai_server_time_to_first_token_seconds"
	decodeRate = "asiai_decode_rate_per_second"
	tokens     = "gen_ai_client_token_usage"
	energy     = "asiai_request_energy_joules"

	requests     = duration + "{" + live + "}"
	failures     = duration + "{" + live + `, error_type!=""}`
	promptTokens = tokens + "{" + live + `, gen_ai_token_type="input"}`

	tokPerSec = "suffix: tok/s"
)

func rows() []row {
	return []row{
		{title: "Live traffic in the time range", span: 3, panels: totals()},
		{title: "Speed", span: 12, panels: speed()},
		{title: "Traffic", span: 8, panels: traffic()},
		{title: "Machine", span: 6, panels: machine()},
		{title: "Energy of requests over $rails", span: 12, panels: energyOfRequests(), repeat: "rails"},
		{title: "Benchmarks", span: 8, panels: benchmarks()},
	}
}

func totals() []panel {
	count := func(histogram string) string { return "sum(histogram_count(" + inRange(histogram) + "))" }
	sum := func(histogram string) string { return "sum(histogram_sum(" + inRange(histogram) + "))" }
	quantile := func(q float64, histogram string) string {
		return fmt.Sprintf("histogram_quantile(%g, sum(%s))", q, inRange(histogram+"{"+live+"}"))
	}
	return []panel{
		total("Requests", units.Short, "round("+count(requests)+")"),
		total("Failed", units.PercentUnit, "("+count(failures)+" or vector(0)) / "+count(requests)),
		total("Median TTFT", units.Seconds, quantile(0.5, ttft)),
		total("p95 TTFT", units.Seconds, quantile(0.95, ttft)),
		total("Median decode rate", tokPerSec, quantile(0.5, decodeRate)),
		total("Prompt tokens", units.Short, "round("+sum(promptTokens)+")"),
		total("Tokens generated", units.Short, "round("+sum(tokens+"{"+live+`, gen_ai_token_type="output"}`)+")"),
		total("Records dropped", units.Short, "round(sum("+inRange("asiai_records_dropped_total{"+hosts+"}")+"))"),
	}
}

func speed() []panel {
	return []panel{
		chart("Time to first token", units.Seconds,
			"Successful requests only. A diamond is one request: click it to open its trace.",
			quantiles(ttft, 50, 95)...),
		chart("Decode rate", tokPerSec,
			"Tokens a second after the first. One request in twenty is slower than p5.",
			quantiles(decodeRate, 50, 5)...),
		chart("Request duration", units.Seconds,
			"To the end of the reply, whatever its outcome.",
			quantiles(duration, 50, 95)...),
		chart("Time per output token", units.Seconds,
			"The mean gap between a request's tokens.",
			quantiles("gen_ai_server_time_per_output_token_seconds", 50, 95)...),
	}
}

func traffic() []panel {
	const perMinute = "suffix:/min"
	return []panel{
		chart("Requests", perMinute, "",
			query{expr: "60 * " + countRate(perModel, requests), legend: modelLegend}),
		chart("Errors", perMinute, "A client that leaves is no error.",
			query{
				expr:   "60 * " + countRate("host_name, asiai_engine, error_type", failures),
				legend: "{{error_type}} · {{asiai_engine}} · {{host_name}}",
			}),
		chart("Requests in flight", units.Short, "On all engines, at the moment of each export.",
			query{expr: "sum by (host_name) (asiai_requests_active{" + hosts + "})", legend: "{{host_name}}"}),
		chart("Tokens", tokPerSec, "Counted by the engines and averaged over idle time too. Estimates are left out.",
			query{
				expr:   sumRate(perModel+", gen_ai_token_type", tokens+"{"+live+"}"),
				legend: "{{gen_ai_token_type}} " + modelLegend,
			}),
		chart("Prompt cache share", units.PercentUnit,
			"The share of prompt tokens that came from the cache. An engine that does not report it has no line.",
			query{
				expr:   rate(perModel, "asiai_tokens_cached_total{"+live+"}") + " / " + sumRate(perModel, promptTokens),
				legend: modelLegend,
			}),
		chart("Why requests were slow", perMinute, "The proxy's findings, by their code.",
			query{
				expr:   "60 * " + rate("host_name, asiai_finding_code", "asiai_findings_total{"+models+"}"),
				legend: "{{asiai_finding_code}} · {{host_name}}",
			}),
	}
}

// Two processes on one machine, such as a proxy and a benchmark, read the same sensors, so these are never summed.
func machine() []panel {
	return []panel{
		chart("Power by rail", units.Watt, "From the energy counters, so that nothing between two exports is missed.",
			query{
				expr:   "max by (host_name, hw_id) (rate(hw_energy_joules_total{" + hosts + "}[$__rate_interval]))",
				legend: "{{hw_id}} · {{host_name}}",
			}),
		chart("Power of the whole machine", units.Watt, "It contains the rails. At the moment of each export.", sensor("hw_host_power_watts")),
		chart("Thermal state against speed", tokPerSec,
			"A decode rate that falls as the dashed thermal level rises is throttling. Level 0 is nominal, 3 critical.",
			quantiles(decodeRate, 50)[0],
			query{
				expr:      "max by (host_name) (max_over_time(asiai_thermal_level{" + hosts + "}[$__rate_interval]))",
				legend:    "thermal level · {{host_name}}",
				levelAxis: true,
			}),
		chart("Speed that heat allows", units.PercentUnit, "On Apple Silicon this is derived from the thermal level.",
			query{
				expr:   "min by (host_name) (min_over_time(asiai_thermal_speed_limit_ratio{" + hosts + "}[$__rate_interval]))",
				legend: "{{host_name}}",
			}),
		chart("Temperature", units.Celsius, "", sensor("hw_temperature_celsius")),
		chart("GPU busy", units.PercentUnit, "", sensor("hw_gpu_utilization_ratio")),
		chart("GPU clock", "suffix: MHz", "A clock that falls while the GPU stays busy is throttling.", sensor("asiai_gpu_clock_MHz")),
		chart("Swap traffic", units.BytesPerSecondIEC, "Of the whole machine.", swap("in"), swap("out")),
	}
}

// Joules over different rails neither add up nor compare, so each set of rails has a row of its own.
func energyOfRequests() []panel {
	const (
		covered  = "{" + live + ", " + railsLabel + `=~"$rails"}`
		perToken = "asiai_token_energy_joules" + covered
		perLine  = perModel + ", " + railsLabel
	)
	return []panel{
		total("Energy in the time range", units.WattHour,
			"sum by ("+railsLabel+") (histogram_sum("+inRange(energy+covered)+")) / 3600"),
		chart("Energy a token", units.Joule, "The mean over requests.",
			query{expr: sumRate(perLine, perToken) + " / " + countRate(perLine, perToken), legend: modelLegend}),
	}
}

func sensor(gauge string) query {
	return query{
		expr:   "avg by (host_name, hw_id) (avg_over_time(" + gauge + "{" + hosts + "}[$__rate_interval]))",
		legend: "{{hw_id}} · {{host_name}}",
	}
}

func swap(direction string) query {
	return query{
		expr:   "max by (host_name) (rate(asiai_swap_" + direction + "_bytes_total{" + hosts + "}[$__rate_interval]))",
		legend: direction + " · {{host_name}}",
	}
}

func benchmarks() []panel {
	// A benchmark exports its result once, so each is a point. Only like workloads share a line.
	const perResult = perModel + ", asiai_bench_workload, asiai_bench_point"
	result := func(title, unit, gauge string) panel {
		return points(title, unit, query{
			expr:   fmt.Sprintf("avg by (%s) (last_over_time(%s{%s}[$__interval]))", perResult, gauge, models),
			legend: modelLegend + " · {{asiai_bench_workload}} {{asiai_bench_point}}",
		})
	}
	return []panel{
		result("Benchmark speed", tokPerSec, "asiai_bench_decode_rate_per_second"),
		result("Benchmark TTFT", units.Seconds, "asiai_bench_ttft_seconds"),
		result("Benchmark variation", units.PercentUnit, "asiai_bench_cv_ratio"),
		result("Benchmark GPU power", units.Watt, "asiai_bench_power_watts"),
		result("Benchmark tokens for each GPU joule", "suffix: tok/J", "asiai_bench_efficiency_per_J"),
	}
}

func rate(labels, series string) string {
	return fmt.Sprintf("sum by (%s) (rate(%s[$__rate_interval]))", labels, series)
}

// countRate is a histogram's observations a second.
func countRate(labels, histogram string) string {
	return fmt.Sprintf("sum by (%s) (histogram_count(rate(%s[$__rate_interval])))", labels, histogram)
}

// sumRate is the growth of a histogram's sum in a second.
func sumRate(labels, histogram string) string {
	return fmt.Sprintf("sum by (%s) (histogram_sum(rate(%s[$__rate_interval])))", labels, histogram)
}

func inRange(series string) string { return "increase(" + series + "[$__range])" }

// quantiles gives a query for each percentile. The first brings the exemplars, which all would repeat.
func quantiles(histogram string, percentiles ...float64) []query {
	buckets := rate(perModel, histogram+"{"+live+"}")
	var queries []query
	for i, p := range percentiles {
		queries = append(queries, query{
			expr:      fmt.Sprintf("histogram_quantile(%g, %s)", p/100, buckets),
			legend:    fmt.Sprintf("p%g %s", p, modelLegend),
			exemplars: i == 0,
		})
	}
	return queries
}
