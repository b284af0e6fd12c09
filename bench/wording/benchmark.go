package wording

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// Benchmark words a report, which must have its runs.
func Benchmark(r *result.Report) report.Document {
	w := workload.Of(r)
	s := &sheet.Sheet{Report: r, PointTitle: w.PointTitle}
	d := &s.Doc
	d.Title, d.Facts, d.Warnings = "Benchmark", []string{circumstances(r)}, Notices(r.Warnings)
	if r.ID > 0 {
		d.Title += " " + strconv.FormatInt(r.ID, 10)
	}
	if w.Title != "" {
		d.Title += ": " + w.Title
	}
	if r.Label != "" {
		d.Title += ` "` + r.Label + `"`
	}
	for _, regression := range r.Regressions {
		d.Regressions = append(d.Regressions, regression.Message)
	}
	if len(r.Results) == 0 {
		d.Verdicts = []string{"No run was usable."}
		return *d
	}
	w.Describe(s)
	describeMachine(s)
	describeSetup(s, w)
	for _, capacity := range r.Capacities {
		d.Verdicts = append(d.Verdicts, capacity.Message)
	}
	for _, verdict := range r.Verdicts {
		// A sweep would have a page of sentences that say nothing new.
		if len(r.ByPoint()) == 1 || verdict.Metric == r.Verdicts[0].Metric || verdict.Winner != nil {
			d.Verdicts = append(d.Verdicts, verdict.Message)
		}
	}
	if len(r.Verdicts) > 0 && len(r.ByPoint()) > 1 {
		d.Verdicts = append(d.Verdicts, overall(r))
	}
	return *d
}

func overall(r *result.Report) string {
	if r.Winner == nil {
		return "Overall: none wins at every step."
	}
	return "Overall: " + sheet.Label(r, r.Winner.Contender) + " wins at every step."
}

func circumstances(r *result.Report) string {
	runs := report.Count(r.RunsPerPrompt, "run") + " each"
	if r.RunsPerPrompt > result.LeastRounds && len(r.ByPoint()) > 1 { // rounds are added only at the points that need them
		runs = "up to " + runs
	}
	return listed(r.Time.Local().Format(report.Minutes), r.Host.Chip, r.Host.OSVersion, runs, lo.Ternary(r.Simulated, "simulated", ""), state(r))
}

// state is empty for a benchmark that is complete.
func state(r *result.Report) string {
	switch {
	case r.State == result.Complete:
		return ""
	case r.State != result.Unfinished:
		return string(r.State)
	case r.IsRunning:
		return "running"
	}
	return "killed"
}

// describeSetup adds what ran.
func describeSetup(s *sheet.Sheet, w workload.Workload) {
	firsts := lo.UniqBy(s.Results, func(x *result.Result) result.Contender { return x.Contender })
	hasServerTTFT := func(x *result.Result) bool { return w.ShowsServerTTFT && x.TTFTSource == record.FromServer }
	s.Add(report.TableOf("What ran", firsts,
		report.Left("Engine", func(x *result.Result) string { return x.Engine }),
		report.Left("Variant", func(x *result.Result) string { return x.Variant }),
		report.Left("Version", func(x *result.Result) string { return x.EngineVersion }),
		report.Left("Runner", func(x *result.Result) string { return x.Runner }),
		report.Left("Model", func(x *result.Result) string { return x.Model }),
		report.Left("Format", func(x *result.Result) string { return strings.TrimSpace(x.ModelFormat + " " + x.ModelQuantization) }),
		report.Right("Context", func(x *result.Result) string {
			return lo.Ternary(x.ContextSize > 0, report.Absent, report.Optional(lo.EmptyableToPtr(x.Settings.ContextLength), strconv.Itoa)) // a sweep sets its own
		}),
		report.Right("Slots", func(x *result.Result) string {
			return report.Optional(lo.EmptyableToPtr(x.Settings.Slots), strconv.Itoa)
		}),
		report.Right("Load time", func(x *result.Result) string { return sheet.Millis(x.LoadMs) }),
		report.Right("Server TTFT", func(x *result.Result) string {
			if !hasServerTTFT(x) {
				return report.Absent
			}
			return sheet.Millis(x.MedianTTFTMs)
		}),
	))
	for _, x := range firsts {
		if len(x.Settings.Flags) > 0 {
			s.Note("Settings of %s: %s", s.Label(x), strings.Join(x.Settings.Flags, " "))
		}
	}
	if slices.ContainsFunc(s.Results, hasServerTTFT) {
		s.Note("Server TTFT is Ollama's own prompt time, and does not compare with another engine's TTFT.")
	}
}
