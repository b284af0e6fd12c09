// Package bench runs benchmarks. It is a client of the relay like any other, and every figure of a run
// comes from that run's record. The packages beneath it plan, judge, word and keep them.
package bench

import (
	"context"
	"slices"
	"strings"
	"time"

	"asiai-proxy/bench/history"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/wording"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stack"
	"asiai-proxy/probes/powermetrics"
	"asiai-proxy/telemetry"
)

// Execute runs a checked plan on a stack that is open but not started, and stores what it finds.
// If ctx ends, it returns what there is. The caller closes the stack, which flushes the telemetry.
func Execute(ctx context.Context, parts *stack.Stack, p plan.Plan, hooks session.Hooks) (*result.Report, error) {
	w := workload.For(p)
	r := &runner{plan: p, workload: w, histories: map[string][]*result.Baseline{}, report: &result.Report{
		Time: time.Now(), Workload: w.Name, Label: p.Label, State: result.Unfinished, Version: parts.Version, MetricsVersion: record.MetricsVersion,
		Host: parts.Sampler.Host(), RunsPerPrompt: p.Runs, SLO: p.SLO, Paced: p.Paced,
		Results: []*result.Result{}, Warnings: warning.List{}, Regressions: []result.Regression{},
	}}
	script := w.Script(p)
	var err error
	if r.Session, err = session.Open(ctx, parts, p.Options, hooks, script.Model, &r.report.Warnings); err != nil {
		return nil, err
	}
	// Simulated results never mix with real history, even if the reference engine was named as an upstream.
	options := parts.Options
	options.Demo = parts.Demo || slices.ContainsFunc(r.Standing(), func(c *session.Contender) bool { return c.Found.Traits().Simulated })
	r.report.Simulated, r.keeper = options.Demo, history.Keeper{DB: options.NewStore(), Report: r.report, Tell: r.Tell}
	defer r.keeper.Close()
	for _, leftOut := range script.Warnings {
		r.WarnNow(leftOut)
	}
	ctx, span := parts.Telemetry.StartBench(ctx, string(w.Name))
	defer span.End()
	r.report.TraceID = span.SpanContext().TraceID().String()
	if p.Power {
		// It outlives an interrupt, to cover the runs that are reported then.
		if r.second, err = powermetrics.Start(context.WithoutCancel(ctx), p.PowerCommand...); err != nil {
			r.WarnNow(warning.NoPowermetrics.With(err))
		} else {
			defer r.second.Stop()
		}
	}
	r.LeavingAsFound(ctx, func() { r.measureUnaided(ctx, script) })
	r.finish(ctx)
	return r.report, nil
}

// finish takes the runs through deciding, wording and storing.
func (r *runner) finish(ctx context.Context) {
	report := r.report
	report.State = result.Complete
	if ctx.Err() != nil {
		report.State = result.Interrupted
		report.Failed = slices.DeleteFunc(report.Failed, func(x *result.Result) bool { return len(x.All()) == 0 && x.Error == "" })
		report.Warnings.Add(warning.Interrupted.With("benchmark"))
	}
	r.workload.Warn(report)
	wording.Conclusions(report)
	r.keeper.CatchUp()
	for _, x := range report.Results {
		if why := r.tallies[x.Subject].noSecond; why != nil && x.PowerMetrics == nil {
			report.Warnings.Add(warning.NoPowermetricsFor.With(x.Subject, why))
		}
		if !r.checkHistory(x) && r.plan.NeedBaseline {
			report.Warnings.Add(warning.NoBaseline.With(x.Subject))
		}
		err := r.Stack.Telemetry.RecordBench(context.WithoutCancel(ctx), r.subjectOf(x), telemetry.BenchFigures{
			TokPerSec: x.MedianTokPerSec, TTFTMs: x.MedianTTFTClientMs, Watts: x.GPUWatts, TokPerSecPerWatt: x.TokPerSecPerWatt, CVPercent: x.CVPercent,
		})
		if err != nil {
			r.Stack.Log.Warn("Exporting the results: " + err.Error())
		}
	}
	r.keeper.Update()
	if r.keeper.Err != nil {
		report.Warnings.Add(warning.NotStored.With(r.keeper.Err))
	}
}

func (r *runner) subjectOf(x *result.Result) telemetry.BenchSubject {
	point := strings.TrimSpace(x.Variant + " " + x.Point.String())
	return telemetry.BenchSubject{Workload: string(r.report.Workload), Engine: x.Engine, Model: x.Model, Point: point}
}

// checkHistory makes a result part of history, and reports whether it could be checked for regressions.
func (r *runner) checkHistory(x *result.Result) bool {
	now := r.workload.BaselineOf(r.report, x)
	if now == nil {
		return false
	}
	found, checked := r.workload.Regressions(x.Subject, now, r.historyOf(x), r.confirmedFrom)
	unpaced := *now
	unpaced.Paces = nil
	if losses, _ := r.workload.Regressions(x.Subject, &unpaced, r.historyOf(x), r.confirmedFrom); len(found) == 0 && len(losses) > 0 {
		r.report.Warnings.Add(warning.MachineSlower.With(x.Subject, losses[0].BaselineID))
	}
	r.keeper.File(r.report.Series(x), now)
	for _, regression := range found {
		r.report.Regressions = append(r.report.Regressions, wording.Regression(regression))
	}
	return checked
}
