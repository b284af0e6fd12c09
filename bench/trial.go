package bench

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes/sensor"
)

// mostUnanswered requests in a row mean that the engine is gone.
const mostUnanswered = 3

// A trial makes one result. It is the workload.Runner of one contender at one point.
type trial struct {
	pass
	contender    *session.Contender
	result       *result.Result
	workPerToken float64

	recording  sync.WaitGroup // runs whose records have yet to come
	audit      cacheAudit
	tokensDone atomic.Int64
	unanswered atomic.Int32 // requests in a row
}

func (t *trial) run(ctx context.Context, warmUp bool) error {
	if warmUp {
		loading, err := t.WarmUp(ctx, t.contender, max(t.result.ContextSize, t.script.ContextLength))
		if err != nil {
			return err
		}
		if loading != nil {
			t.result.LoadMs, t.result.LoadSource = &loading.Ms, loading.Source
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	measure, err := t.script.Prepare(ctx, workload.Trial{Subject: t.result.Subject, Kind: t.contender.Found.Kind, Runner: t})
	if err != nil {
		return err
	}
	defer t.recording.Wait()
	if t.contender.Local {
		defer t.watchPower()(context.WithoutCancel(ctx))
	}
	t.Tell(event.Resumed{})
	return measure(ctx)
}

// watchPower opens the result's one window on the machine's power. The runs follow each other
// without waiting for their records, so no idle time dilutes it.
func (t *trial) watchPower() (stop func(context.Context)) {
	watch, began := t.Stack.Sampler.Watch(), time.Now()
	return func(ctx context.Context) {
		ended := time.Now()
		power := watch.Stop(ctx)
		t.recording.Wait()
		t.result.Power = power
		if t.second == nil {
			return
		}
		watts, err := t.second.Mean(ctx, began, ended)
		if err != nil {
			t.Warnings.Add(warning.NoPowermetricsFor.With(t.result.Subject, err))
			return
		}
		check := &result.PowerCheck{WattsByRail: watts}
		if gpu, known := watts[sensor.GPU]; known {
			check.PowerWatts, check.DifferencePercent = &gpu, result.PercentAbove(power.GPUWatts, &gpu)
		}
		t.result.PowerMetrics = check
	}
}

func (t *trial) BeginSizing(ctx context.Context) int {
	t.Tell(event.Sizing{Subject: t.result.Subject})
	return record.Or(t.contender.Server.Refresh(ctx, 0).Find(t.contender.Model), engine.Model{}).ContextLength
}

func (t *trial) Count(ctx context.Context, call dialect.Call) (int, error) {
	rec, err := t.Ask(ctx, t.contender, call, nil)
	return record.Or(rec.PromptTokens, 0), err
}

func (t *trial) Measure(ctx context.Context, run *result.Run, what workload.Request) error {
	t.Tell(event.Running{Subject: t.result.Subject, Prompt: run.Prompt, Run: run.Run, Of: t.Runs})
	audited := t.script.ReadBy != nil
	if audited {
		t.audit.expect(run)
	}
	traced, span := t.Stack.Telemetry.StartBenchRun(ctx, t.subjectOf(t.result), run.Prompt, run.Run)
	sent := t.Send(traced, t.contender, what, t.result.ContextSize, nil)
	span.End()
	if sent.Err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t.tokensDone.Add(int64(run.MaxTokens))
	t.Tell(event.Worked(t.workPerToken * float64(run.MaxTokens)))
	t.recording.Go(func() {
		run.Record, run.Cause = sent.Record()
		run.Dropped = t.workload.ReasonToDrop(run)
		t.keep(t.result, run)
		if audited {
			t.abandonIfCached(run)
		}
	})
	switch {
	case warning.CauseOf(sent.Err) == warning.Silence:
		return sent.Err
	case sent.Status != http.StatusBadGateway:
		t.unanswered.Store(0)
	case t.unanswered.Add(1) >= mostUnanswered:
		return errors.New("it stopped answering")
	}
	return nil
}
