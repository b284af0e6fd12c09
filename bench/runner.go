package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/store"
	"asiai-proxy/probes/powermetrics"
	"asiai-proxy/probes/sensor"
	"asiai-proxy/telemetry"
)

// A workload decides which requests a benchmark makes. All else is the runner's.
type workload interface {
	kind() Workload
	points() []Point
	// tokens returns the most output that a trial at the point asks for.
	tokens(Point) int
	// prepare makes any requests that are not measured, and returns what makes the measured ones.
	prepare(context.Context, *trial) (measure func(context.Context) error, err error)
}

func (p *Plan) workload() workload {
	switch {
	case p.Recording != nil:
		return replayWorkload{p}
	case p.underLoad():
		return loadWorkload{p}
	case p.Cache:
		return cacheWorkload{p}
	case len(p.ContextSizes) > 0:
		return depthWorkload{p}
	}
	return standardWorkload{p}
}

// A runner carries out one plan.
type runner struct {
	*session
	plan     *Plan
	workload workload
	db       *store.Store
	second   *powermetrics.Run
	abandon  context.CancelCauseFunc // ends measureAll

	mu       sync.Mutex // guards report while requests are under way
	report   *Report
	storeErr error // why the database has fallen behind the report
}

// Execute runs a checked plan on a stack that is open but not started, and stores what it finds.
// If ctx ends, it returns what there is. The caller closes the stack, which flushes the telemetry.
func Execute(ctx context.Context, s *stack.Stack, plan *Plan) (*Report, error) {
	r := &runner{plan: plan, workload: plan.workload()}
	r.report = &Report{
		Time: time.Now(), Workload: r.workload.kind(), State: Unfinished, Version: s.Version, MetricsVersion: record.MetricsVersion,
		Host: s.Sampler.Host(), RunsPerPrompt: plan.Runs, SLO: plan.SLO, Paced: plan.Paced,
		Results: []*Result{}, Warnings: []Warning{}, Regressions: []Regression{},
	}
	if s.Demo && len(plan.Models) == 0 {
		for _, model := range simengine.DemoModels() {
			plan.Models = append(plan.Models, model.Name)
		}
	}
	var err error
	if r.session, err = openSession(ctx, s, plan.Options, plan.Recording.model(), r.report.warn); err != nil {
		return nil, err
	}
	// Simulated results never mix with real history, even if the reference engine was named as an upstream.
	options := s.Options
	options.Demo = s.Demo || slices.ContainsFunc(r.contenders, func(c *contender) bool { return c.kind == engine.Reference })
	r.db, r.report.Simulated = options.NewStore(), options.Demo
	defer r.db.Close()
	plan.Recording.warnOfSkipped(r.warnNow)
	ctx, span := s.Telemetry.StartBench(ctx, string(r.report.Workload))
	defer span.End()
	r.report.TraceID = span.SpanContext().TraceID().String()
	if plan.Power {
		// It outlives an interrupt, to cover the runs that are reported then.
		if r.second, err = powermetrics.Start(context.WithoutCancel(ctx), plan.PowerCommand...); err != nil {
			r.warnNow("powermetrics_failed", "--power has no second reading: %v.", err)
		} else {
			defer r.second.Stop()
		}
	}
	r.leavingAsFound(ctx, func() {
		if plan.mayFindCached() {
			r.emptyCaches(ctx)
		}
		if err := r.measureAll(ctx); errors.Is(err, errCached) {
			r.startAgainCold(ctx, err)
		}
	})
	r.finish(ctx)
	return r.report, nil
}

// measureAll takes every contender through the workload. It returns the reason if that was cut short.
func (r *runner) measureAll(ctx context.Context) error {
	ctx, r.abandon = context.WithCancelCause(ctx)
	defer r.abandon(nil)
	var work float64
	for _, point := range r.workload.points() {
		work += r.work(point)
	}
	r.progress.expect(float64(len(r.contenders))*work, time.Duration(len(r.contenders)-1)*r.Cooldown)
	r.inTurn(ctx, func(c *contender) { r.sweep(ctx, c) })
	return context.Cause(ctx)
}

// work guesses a trial's length in output tokens, for the time left. Prompts are read about ten times as fast.
func (r *runner) work(point Point) float64 {
	return float64(r.workload.tokens(point) + r.Runs*point.ContextSize/10)
}

// sweep takes one contender through the points. Trouble at one point ends the sweep, since later ones ask for more.
func (r *runner) sweep(ctx context.Context, c *contender) {
	var err error
	for i, point := range r.workload.points() {
		if err != nil {
			r.progress.skip(r.work(point))
			continue
		}
		t := &trial{runner: r, contender: c, Result: &Result{Subject: Subject{c.Contender, point}, Forced: r.forced && c.local}}
		if !c.local {
			t.EngineHost = c.engine.URL.Hostname()
		}
		r.report.Results = append(r.report.Results, t.Result)
		err = t.run(ctx, i == 0 || point.ContextSize > 0)
		r.progress.skip(r.work(point) - t.workFor(int(t.tokensDone.Load())))
		if err != nil && ctx.Err() == nil {
			t.Error = err.Error()
		}
		r.store(func(db *store.Store) error { return db.UpdateBenchmark(r.key(), r.report.withoutRuns()) })
	}
}

func (r *runner) finish(ctx context.Context) {
	report := r.report
	if report.State = Complete; ctx.Err() != nil {
		report.State = Interrupted
		report.Results = keep(report.Results, func(x *Result) bool { return len(x.all()) > 0 || x.Error != "" })
		r.warn("interrupted", "The benchmark was interrupted; these are the runs that had finished. Run it again for the rest.")
	}
	report.conclude()
	report.review()
	r.catchUp()
	for _, result := range report.Results {
		r.checkHistory(result)
		err := r.stack.Telemetry.RecordBench(context.WithoutCancel(ctx), r.subjectOf(result), telemetry.BenchFigures{
			TokPerSec: result.MedianTokPerSec, TTFTMs: result.MedianTTFTClientMs, Watts: result.GPUWatts,
			TokPerSecPerWatt: result.TokPerSecPerWatt, CVPercent: result.CVPercent,
		})
		if err != nil {
			r.stack.Log.Warn("Exporting the results: " + err.Error())
		}
	}
	r.store(func(db *store.Store) error { return db.UpdateBenchmark(r.key(), report.withoutRuns()) })
	if r.storeErr != nil {
		r.warn("not_stored", "This benchmark is not stored in full: %v. Keep it with --export, and see `asiai-proxy doctor`.", r.storeErr)
	}
}

func (r *runner) subjectOf(result *Result) telemetry.BenchSubject {
	return telemetry.BenchSubject{Workload: string(r.report.Workload), Engine: result.Engine, Model: result.Model, Point: result.Point.String()}
}

// checkHistory looks for regressions, and then makes the result part of history.
func (r *runner) checkHistory(result *Result) {
	now, series, checked := r.report.baselineOf(result), r.report.series(result), false
	r.store(func(db *store.Store) error {
		if now == nil {
			return nil
		}
		var history []*baseline
		for earlier, err := range store.Baselines[baseline](db, series, r.plan.BaselineFrom) {
			if err != nil {
				return err
			}
			history = append(history, earlier)
		}
		var found []Regression
		found, checked = r.report.Workload.regressions(result.Subject, now, history)
		r.report.Regressions = append(r.report.Regressions, found...)
		return db.AddBaseline(r.key(), series, now)
	})
	if r.plan.NeedBaseline && !checked {
		r.warn("no_baseline", "%s was not checked for a regression. That takes an earlier benchmark of the same kind with --runs 2 or more (in a replay, 2 requests), and unthrottled runs in both.", result.Subject)
	}
}

// A trial is one contender at one point: the making of one result.
type trial struct {
	*Result
	runner    *runner
	contender *contender

	recording  sync.WaitGroup // runs whose records have yet to come
	recorded   func(*Run)     // if set, is told of each run once it is kept
	tokensDone atomic.Int64
	unanswered atomic.Int32 // requests in a row
}

func (t *trial) run(ctx context.Context, warmUp bool) error {
	r := t.runner
	if warmUp {
		loading, err := r.warmUp(ctx, t.contender, max(t.ContextSize, r.plan.Recording.contextLength()))
		if err != nil {
			return err
		}
		if loading != nil {
			t.LoadMs, t.LoadSource = &loading.Ms, loading.Source
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	measure, err := r.workload.prepare(ctx, t)
	if err != nil {
		return err
	}
	defer t.recording.Wait()
	if t.contender.local {
		defer t.watchPower()(context.WithoutCancel(ctx))
	}
	r.progress.resume()
	return measure(ctx)
}

// watchPower opens the result's one window on the machine's power. The runs follow each other
// without waiting for their records, so no idle time dilutes it.
func (t *trial) watchPower() (stop func(context.Context)) {
	r := t.runner
	watch, began := r.stack.Sampler.Watch(), time.Now()
	return func(ctx context.Context) {
		ended := time.Now()
		power := watch.Stop(ctx)
		t.recording.Wait()
		if t.Power = power; r.second == nil {
			return
		}
		watts, err := r.second.Mean(ctx, began, ended)
		if err != nil {
			r.warn("powermetrics_failed", "--power has no second reading for %s: %v. Run `sudo -v` and try again.", t.Subject, err)
			return
		}
		t.PowerMetrics = &PowerCheck{WattsByRail: watts}
		if gpu, known := watts[sensor.GPU]; known {
			t.PowerMetrics.PowerWatts = &gpu
			if times := ratio(t.GPUWatts, &gpu); times != nil {
				t.PowerMetrics.DifferencePercent = new(100 * (*times - 1))
			}
		}
	}
}

func (t *trial) workFor(tokens int) float64 {
	return t.runner.work(t.Point) * float64(tokens) / float64(t.runner.workload.tokens(t.Point))
}

// chat is the contender's, in the trial's context length.
func (t *trial) chat(maxTokens int, messages ...message) call {
	return t.contender.chat(maxTokens, t.ContextSize, messages...)
}

// mostUnanswered requests in a row mean that the engine is gone.
const mostUnanswered = 3

// measure makes one run, whose Prompt, PromptDigest, Run and MaxTokens are set, and returns when
// its reply has ended. cold says that no cache can know the prompt. An error ends the trial;
// a request that merely failed is a dropped run.
func (t *trial) measure(ctx context.Context, run *Run, what call, cold bool) error {
	r := t.runner
	r.progress.showRequest(fmt.Sprintf("%s: %s, run %d of %d", t.Subject, run.Prompt, run.Run, r.Runs))
	traced, span := r.stack.Telemetry.StartBenchRun(ctx, r.subjectOf(t.Result), run.Prompt, run.Run)
	sent := r.send(traced, t.contender, what, r.patience(t.ContextSize))
	span.End()
	if sent.err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t.tokensDone.Add(int64(run.MaxTokens))
	r.progress.advance(t.workFor(run.MaxTokens))
	t.recording.Go(func() {
		run.Record = sent.record()
		if cold && run.CachedTokens == nil && run.Outcome == record.OK && t.contender.dwarfsTemplate(run) {
			run.SetPrefillRate(0)
		}
		run.Dropped = r.workload.kind().reasonToDrop(run)
		if r.keep(t.Result, run); t.recorded != nil {
			t.recorded(run)
		}
	})
	switch {
	case errors.Is(sent.err, errSilent):
		return sent.err
	case sent.status != http.StatusBadGateway:
		t.unanswered.Store(0)
	case t.unanswered.Add(1) >= mostUnanswered:
		return errors.New("it stopped answering")
	}
	return nil
}
