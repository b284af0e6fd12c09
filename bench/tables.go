package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// Document words a benchmark, which must have its runs.
func (r *Report) Document() Document {
	d := Document{Title: "Benchmark", Facts: []string{r.circumstances()}, Warnings: r.Warnings}
	if r.ID > 0 {
		d.Title += " " + strconv.FormatInt(r.ID, 10)
	}
	if r.Workload != Standard {
		d.Title += ": " + map[Workload]string{Depth: "context depth", PrefixCache: "prefix cache", Concurrency: "concurrency", Replay: "replay"}[r.Workload]
	}
	for _, regression := range r.Regressions {
		d.Regressions = append(d.Regressions, regression.Message)
	}
	if len(r.Results) == 0 {
		d.Verdicts = []string{"No run finished."}
		return d
	}
	switch r.Workload {
	case Standard:
		r.describeStandard(&d)
	case Depth:
		r.describeDepth(&d)
	case PrefixCache:
		r.describeCache(&d)
	case Concurrency:
		r.describeLoad(&d)
	case Replay:
		r.describeReplay(&d)
	}
	r.describeMachine(&d)
	for _, verdict := range r.Verdicts {
		d.Verdicts = append(d.Verdicts, verdict.Message)
	}
	d.Charts = keep(d.Charts, func(c Chart) bool { return len(c.Bars)+len(c.Series) > 0 })
	return d
}

func (r *Report) circumstances() string {
	parts := []string{r.Time.Local().Format(minutes), r.Host.Chip, r.Host.OSVersion}
	if r.Workload != Replay {
		parts = append(parts, report.Count(r.RunsPerPrompt, "run")+" each")
	}
	if r.Simulated {
		parts = append(parts, "simulated")
	}
	if r.State != Complete {
		parts = append(parts, string(r.State))
	}
	return strings.Join(keep(parts, func(part string) bool { return part != "" }), ", ")
}

// speed marks a rate that rests on estimated counts.
func (r *Result) speed(rate *float64) string {
	if rate != nil && r.TokensSource == record.FromEstimate {
		return "~" + number(rate)
	}
	return number(rate)
}

type resultColumn = column[*Result]

// table starts each row with the contender's label and, in a sweep, the point.
func (r *Report) table(title string, columns ...resultColumn) Table {
	pointTitle := map[bool]string{false: "Context", true: "Load"}[r.Workload == Concurrency]
	return tableOf(title, r.Results, append([]resultColumn{
		r.labelColumn(), right(pointTitle, func(x *Result) string { return text(x.Point.String()) }),
	}, columns...)...)
}

func (r *Report) labelColumn() resultColumn {
	title := "Engine"
	if first := r.Results[0]; r.label(first.Contender) == first.Model {
		title = "Model"
	}
	return left(title, func(x *Result) string { return r.label(x.Contender) })
}

func speedColumn() resultColumn {
	return right("tok/s", func(x *Result) string { return x.speed(x.MedianTokPerSec) })
}

func ttftColumn() resultColumn {
	return right("TTFT", func(x *Result) string { return millis(x.MedianTTFTClientMs) })
}

func prefillColumn() resultColumn {
	return right("Prefill tok/s", func(x *Result) string { return number(x.MedianPrefillTokPerSec) })
}

func promptColumn() resultColumn {
	return right("Prompt tokens", func(x *Result) string { return report.Optional(x.MedianPromptTokens, whole) })
}

func cvColumn() resultColumn {
	return right("CV", func(x *Result) string { return report.Optional(x.CVPercent, percent) })
}

func whole(n float64) string   { return strconv.Itoa(int(math.Round(n))) }
func percent(n float64) string { return fmt.Sprintf("%.1f%%", n) }
func share(s float64) string   { return fmt.Sprintf("%.0f%%", 100*s) }

func (r *Report) describeStandard(d *Document) {
	d.Tables = append(d.Tables, r.table("", speedColumn(),
		right("Mean ± SD", func(x *Result) string {
			if x.StddevTokPerSec == nil {
				return report.Absent
			}
			return x.speed(x.MeanTokPerSec) + " ± " + number(x.StddevTokPerSec)
		}),
		cvColumn(), left("Stability", func(x *Result) string { return text(x.Stability) }), ttftColumn(), prefillColumn(),
	))
	for _, m := range r.Workload.metrics() {
		d.Charts = append(d.Charts, r.bars(m))
	}
	d.Notes = append(d.Notes, "tok/s, TTFT and prefill are medians. TTFT is the client's, on prompts that no cache has seen.")
}

func (r *Report) describeDepth(d *Document) {
	d.Tables = append(d.Tables, r.table("", promptColumn(), prefillColumn(), ttftColumn(), speedColumn(), cvColumn(),
		right("J/request", func(x *Result) string { return number(x.MedianEnergyJoules) })))
	const axis = "Context (tokens)"
	d.Charts = append(d.Charts,
		r.lines("Time to first token (lower is better)", "ms", axis, func(x *Result) *float64 { return x.MedianTTFTClientMs }),
		r.lines("Prefill speed (higher is better)", "tok/s", axis, func(x *Result) *float64 { return x.MedianPrefillTokPerSec }),
		r.lines("Generation speed (higher is better)", "tok/s", axis, func(x *Result) *float64 { return x.MedianTokPerSec }),
		r.lines("Memory: the larger of VRAM and resident size (lower is better)", "MiB", axis, func(x *Result) *float64 {
			if bytes := max(record.Or(x.VRAMBytes, 0), record.Or(x.ResidentBytes, 0)); bytes > 0 {
				return new(float64(bytes) / (1 << 20))
			}
			return nil
		}),
		r.lines("Energy for one request (lower is better)", "J", axis, func(x *Result) *float64 { return x.MedianEnergyJoules }),
	)
	d.Notes = append(d.Notes, "Prompt and reply together fill the context. Figures are medians, on prompts that no cache has seen.")
}

func (r *Report) describeCache(d *Document) {
	d.Tables = append(d.Tables, r.table("", promptColumn(),
		right("Cold TTFT", func(x *Result) string { return millis(x.Cache.ColdTTFTMs) }),
		right("Cached TTFT", func(x *Result) string { return millis(x.Cache.CachedTTFTMs) }),
		right("Reused", func(x *Result) string {
			return map[bool]string{true: "~"}[x.Cache.ReusedSource == record.FromEstimate] + report.Optional(x.Cache.ReusedShare, share)
		}),
		left("Cache works", func(x *Result) string { return text(x.Cache.Verdict) }),
	))
	chart := Chart{Title: "Time to first token (lower is better)", Unit: "ms"}
	for _, x := range r.Results {
		name := r.label(x.Contender)
		if len(r.byPoint()) > 1 {
			name += " at " + x.Point.String()
		}
		cold, later := splitTurns(x.Runs)
		chart.addBar(name+", cold", valuesOf(cold, clientTTFT))
		chart.addBar(name+", later turns", valuesOf(later, clientTTFT))
		if words := map[string]string{
			"yes": "reuses its prompt cache", "partial": "reuses only part of the prompt", "no": "reads the whole prompt again on each turn",
		}[x.Cache.Verdict]; words != "" {
			d.Verdicts = append(d.Verdicts, fmt.Sprintf("%s %s: the first turn starts after %s, later ones after %s.",
				name, words, millis(x.Cache.ColdTTFTMs), millis(x.Cache.CachedTTFTMs)))
		}
	}
	d.Charts = append(d.Charts, chart)
	d.Notes = append(d.Notes, "Each run is a new conversation on a long system prompt. ~ marks a share judged from TTFT, where the engine counts no cached tokens.")
}

func (r *Report) describeLoad(d *Document) {
	quantile := func(title string, pick func(*LoadFigures) *float64) resultColumn {
		return right(title, func(x *Result) string { return millis(pick(x.Load)) })
	}
	d.Tables = append(d.Tables, r.table("",
		right("Total tok/s", func(x *Result) string { return x.speed(x.Load.TotalTokPerSec) }),
		right("tok/s a stream", speedColumn().cell),
		right("tok/J", func(x *Result) string { return x.speed(x.TokensPerJoule) }),
		right("Requests", func(x *Result) string { return strconv.Itoa(x.Load.Requests) }),
		right("Failed", func(x *Result) string {
			return map[bool]string{false: report.Absent, true: strconv.Itoa(x.Load.FailedRequests)}[x.Load.FailedRequests > 0]
		}),
		right("Within SLO", func(x *Result) string { return report.Optional(x.Load.SLOShare, share) }),
	), r.table("Waiting",
		quantile("TTFT p50", func(f *LoadFigures) *float64 { return f.TTFTMs.P50 }),
		quantile("p90", func(f *LoadFigures) *float64 { return f.TTFTMs.P90 }),
		quantile("p99", func(f *LoadFigures) *float64 { return f.TTFTMs.P99 }),
		quantile("ITL p50", func(f *LoadFigures) *float64 { return f.ITLMs.P50 }),
		quantile("p90", func(f *LoadFigures) *float64 { return f.ITLMs.P90 }),
		quantile("p99", func(f *LoadFigures) *float64 { return f.ITLMs.P99 }),
		quantile("Longest gap", func(f *LoadFigures) *float64 { return f.ITLMaxMs }),
	))
	axis := map[bool]string{false: "Requests at once", true: "Requests a second"}[r.Results[0].Rate > 0]
	d.Charts = append(d.Charts,
		r.lines("Total speed (higher is better)", "tok/s", axis, func(x *Result) *float64 { return x.Load.TotalTokPerSec }),
		r.lines("Speed of one stream (higher is better)", "tok/s", axis, func(x *Result) *float64 { return x.MedianTokPerSec }),
		r.lines("Time to first token (lower is better)", "ms", axis, func(x *Result) *float64 { return x.MedianTTFTClientMs }),
	)
	for _, capacity := range r.Capacities {
		d.Verdicts = append(d.Verdicts, capacity.Message)
	}
	d.Notes = append(d.Notes, "ITL is a request's mean time between tokens. A p90 needs 10 requests and a p99 needs 100; --requests sends more.")
	if r.SLO != (SLO{}) {
		d.Notes = append(d.Notes, fmt.Sprintf("A load meets the SLO if %s of its requests have %s.", share(sloShare), r.SLO))
	}
}

// mostRequestsShown keeps the table of a long replay readable. JSON and CSV have every request.
const mostRequestsShown = 50

func (r *Report) describeReplay(d *Document) {
	d.Tables = append(d.Tables, r.table("", speedColumn(), ttftColumn(),
		right("Answered", func(x *Result) string { return fmt.Sprintf("%d of %d", len(x.Runs), len(x.Runs)+len(x.Dropped)) }),
		right("Tokens out", func(x *Result) string {
			return whole(sum(x.Runs, func(run *Run) float64 { return float64(record.Or(run.CompletionTokens, 0)) }))
		}),
		right("Time in all", func(x *Result) string {
			return report.Millis(sum(x.Runs, func(run *Run) float64 { return run.DurationMs }))
		}),
	))
	type row struct {
		*Run
		of *Result
	}
	var rows []row
	for _, x := range r.Results {
		for _, run := range x.all() {
			rows = append(rows, row{run, x})
		}
	}
	requests := groupBy(rows, func(x row) string { return x.Prompt })
	if len(requests) > mostRequestsShown {
		d.Notes = append(d.Notes, fmt.Sprintf("The table shows the first %d of %d requests; --json and a .csv export have them all.", mostRequestsShown, len(requests)))
	}
	count := func(n *int) string { return report.Optional(n, strconv.Itoa) }
	d.Tables = append(d.Tables, tableOf("Request by request", slices.Concat(requests[:min(len(requests), mostRequestsShown)]...),
		left("Request", func(x row) string { return x.Prompt }),
		left(r.labelColumn().Title, func(x row) string { return r.label(x.of.Contender) }),
		right("In", func(x row) string { return count(x.PromptTokens) }),
		right("Cached", func(x row) string { return count(x.CachedTokens) }),
		right("Out", func(x row) string { return count(x.CompletionTokens) }),
		right("TTFT", func(x row) string { return millis(x.TTFTClientMs) }),
		right("tok/s", func(x row) string { return x.of.speed(x.TokPerSec) }),
		right("Time", func(x row) string { return report.Millis(x.DurationMs) }),
		left("Problem", func(x row) string { return text(x.Dropped) }),
	))
	for _, m := range r.Workload.metrics() {
		d.Charts = append(d.Charts, r.bars(m))
	}
	d.Notes = append(d.Notes, "tok/s and TTFT are medians. An engine may stop before the recorded length, so read its time beside its tokens.")
	if r.Paced {
		d.Notes = append(d.Notes, "Requests may have overlapped. An engine that queues them shows that in TTFT, and not in tok/s.")
	}
}

func sum(runs []*Run, pick func(*Run) float64) (total float64) {
	for _, run := range runs {
		total += pick(run)
	}
	return total
}

// describeMachine adds what every workload shows: cost in power and memory, and what ran.
func (r *Report) describeMachine(d *Document) {
	cost := r.table("Power and memory",
		right("GPU W", func(x *Result) string { return number(x.GPUWatts) }),
		right("powermetrics W", func(x *Result) string {
			check := record.Or(x.PowerMetrics, PowerCheck{})
			if check.DifferencePercent == nil {
				return number(check.PowerWatts)
			}
			return number(check.PowerWatts) + " (" + signedPercent(*check.DifferencePercent) + ")"
		}),
		right("tok/s/W", func(x *Result) string { return x.speed(x.TokPerSecPerWatt) }),
		right("J/token", func(x *Result) string { return x.speed(x.JoulesPerToken) }),
		right("VRAM", func(x *Result) string {
			return report.Optional(x.VRAMBytes, report.Bytes) + map[bool]string{true: " (est.)"}[x.VRAMSource == record.FromEstimate]
		}),
		right("Resident", func(x *Result) string { return report.Optional(x.ResidentBytes, report.Bytes) }),
		left("Thermal", func(x *Result) string { return text(x.ThermalLevel) }),
	)
	if len(cost.Columns) > len(r.table("").Columns) {
		d.Tables = append(d.Tables, cost)
	}
	var firsts []*Result
	for _, results := range r.byContender() {
		firsts = append(firsts, results[0])
	}
	d.Tables = append(d.Tables, tableOf("What ran", firsts,
		left("Engine", func(x *Result) string { return x.Engine }),
		left("Version", func(x *Result) string { return text(x.EngineVersion) }),
		left("Runner", func(x *Result) string { return text(x.Runner) }),
		left("Model", func(x *Result) string { return x.Model }),
		left("Format", func(x *Result) string { return text(strings.TrimSpace(x.ModelFormat + " " + x.ModelQuantization)) }),
		right("Load time", func(x *Result) string { return millis(x.LoadMs) }),
		right("Server TTFT", func(x *Result) string {
			if x.TTFTSource != record.FromServer || r.Workload != Standard {
				return report.Absent
			}
			return millis(x.MedianTTFTMs)
		}),
	))
	if slices.ContainsFunc(r.Results, func(x *Result) bool { return x.TTFTSource == record.FromServer }) && r.Workload == Standard {
		d.Notes = append(d.Notes, "Server TTFT is Ollama's own prompt time, and does not compare with another engine's TTFT.")
	}
}
