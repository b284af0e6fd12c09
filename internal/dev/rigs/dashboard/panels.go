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

const (
	duration   = "gen_ai_server_request_duration_seconds"
	ttft       = "gen_ai_server_time_to_first_token_seconds"
	decodeRate = "asiai_decode_rate_per_second"
	requests   = duration + "_count{" + live + "}"
	failures   = duration + "_count{" + live + `, error_type!=""}`
	tokens     = "gen_ai_client_token_usage_sum"

	tokPerSec = "suffix: tok/s"
)

func rows() []row {
	return []row{
		{"Live traffic in the time range", 3, totals()},
		{"Speed", 12, speed()},
		{"Traffic", 8, traffic()},
		{"Power and heat", 8, power()},
		{"Benchmarks", 8, benchmarks()},
	}
}

func totals() []panel {
	sum := func(series string) string { return "sum(increase(" + series + "[$__range]))" }
	median := func(histogram string) string {
		return "histogram_quantile(0.5, sum by (le) (increase(" + histogram + "_bucket{" + live + "}[$__range])))"
	}
	return []panel{
		total("Requests", units.Short, "round("+sum(requests)+")"),
		total("Failed", units.PercentUnit, "("+sum(failures)+" or vector(0)) / "+sum(requests)),
		total("Median TTFT", units.Seconds, median(ttft)),
		total("Median decode rate", tokPerSec, median(decodeRate)),
		total("Prompt tokens", units.Short, "round("+sum(tokens+"{"+live+`, gen_ai_token_type="input"}`)+")"),
		total("Tokens generated", units.Short, "round("+sum(tokens+"{"+live+`, gen_ai_token_type="output"}`)+")"),
		total("Energy of requests", units.WattHour, sum("asiai_request_energy_joules_sum{"+live+"}")+" / 3600"),
		total("Records dropped", units.Short, "round("+sum("asiai_records_dropped_total{"+hosts+"}")+")"),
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
			"To the end of the reply, whatever its outcome. Its buckets are wide, so these are rough.",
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
			query{expr: "60 * " + rate(perModel, requests), legend: modelLegend}),
		chart("Errors", perMinute, "A client that leaves is no error.",
			query{
				expr:   "60 * " + rate("host_name, asiai_engine, error_type", failures),
				legend: "{{error_type}} · {{asiai_engine}} · {{host_name}}",
			}),
		chart("Requests in flight", units.Short, "On all engines, at the moment of each export.",
			query{expr: "sum by (host_name) (asiai_requests_active{" + hosts + "})", legend: "{{host_name}}"}),
		chart("Tokens", tokPerSec, "Counted by the engines and averaged over idle time too. Estimates are left out.",
			query{
				expr:   rate(perModel+", gen_ai_token_type", tokens+"{"+live+"}"),
				legend: "{{gen_ai_token_type}} " + modelLegend,
			}),
		chart("Prompt cache share", units.PercentUnit,
			"The share of prompt tokens that came from the cache. An engine that does not report it has no line.",
			query{
				expr: rate(perModel, "asiai_tokens_cached_total{"+live+"}") + " / " +
					rate(perModel, tokens+"{"+live+`, gen_ai_token_type="input"}`),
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
func power() []panel {
	return []panel{
		chart("Power by rail", units.Watt, "From the energy counters, so that nothing between two exports is missed.",
			query{
				expr:   "max by (host_name, hw_id) (rate(hw_energy_joules_total{" + hosts + "}[$__rate_interval]))",
				legend: "{{hw_id}} · {{host_name}}",
			}),
		chart("Energy a token", units.Joule, "The mean over requests.",
			query{
				expr: rate(perModel, "asiai_token_energy_joules_sum{"+live+"}") + " / " +
					rate(perModel, "asiai_token_energy_joules_count{"+live+"}"),
				legend: modelLegend,
			}),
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
	}
}

func sensor(gauge string) query {
	return query{
		expr:   "avg by (host_name, hw_id) (avg_over_time(" + gauge + "{" + hosts + "}[$__rate_interval]))",
		legend: "{{hw_id}} · {{host_name}}",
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
		result("Benchmark power", units.Watt, "asiai_bench_power_watts"),
		result("Benchmark efficiency", "suffix: tok/J", "asiai_bench_efficiency_per_J"),
	}
}

func rate(labels, series string) string {
	return fmt.Sprintf("sum by (%s) (rate(%s[$__rate_interval]))", labels, series)
}

// quantiles gives a query for each percentile. The first brings the exemplars, which all would repeat.
func quantiles(histogram string, percentiles ...float64) []query {
	buckets := rate("le, "+perModel, histogram+"_bucket{"+live+"}")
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
