package bench

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

// mostUnanswered requests in a row mean that the engine is gone.
const mostUnanswered = 3

// A trial is one contender at one point in one round. It is the workload.Runner.
type trial struct {
	*pass
	contender *session.Contender
	tally     *tally
	isAudited bool
	pace      float64 // the machine's

	recording  sync.WaitGroup // runs whose records have yet to come
	runs       []*result.Run  // guarded by mu
	audit      cacheAudit
	tokensDone atomic.Int64
	unanswered atomic.Int32 // requests in a row
}

// try makes a trial, and another in its place if it was disturbed.
func (p *pass) try(ctx context.Context, c *session.Contender, x *tally, warmUp bool) error {
	t, pace := &trial{pass: p, contender: c, tally: x}, p.PaceFor(c)
	if err := t.prepare(ctx, warmUp); err != nil {
		p.Tell(event.Skipped(p.work(x.Point)))
		return err
	}
	attempt := func(again int) error {
		t = &trial{pass: p, contender: c, tally: x, pace: pace, isAudited: p.script.ReadBy != nil && p.round == 1 && again == 0}
		if c.Local {
			defer t.watchPower()(context.WithoutCancel(ctx))
		}
		p.Tell(event.Resumed{})
		return x.measure(ctx, t.describe(again))
	}
	return p.Undisturbed(ctx, c, attempt, func(by result.Disturbance, repeated bool) { t.settle(by, repeated) })
}

func (t *trial) prepare(ctx context.Context, warmUp bool) (err error) {
	x := t.tally
	if warmUp {
		loading, err := t.WarmUp(ctx, t.contender, max(x.ContextSize, t.script.ContextLength))
		if err != nil {
			return err
		}
		if loading != nil && x.LoadMs == nil {
			x.LoadMs, x.LoadSource = &loading.Ms, loading.Source
		}
	}
	if ctx.Err() != nil || x.measure != nil {
		return context.Cause(ctx)
	}
	x.Settings = t.SettingsOf(ctx, t.contender)
	x.measure, err = t.script.Prepare(ctx, t.describe(0))
	return err
}

func (t *trial) describe(again int) workload.Trial {
	// A repeat must not use the words of a later round.
	const apart = 1 << 10
	seed := t.seed + uint64(t.round+apart*again)
	return workload.Trial{Subject: t.tally.Subject, Kind: t.contender.Found.Kind, Round: t.round, IsRepeat: again > 0, Seed: seed, Runner: t}
}

func (t *trial) workOf(tokens int) float64 {
	return t.work(t.tally.Point) * float64(tokens) / float64(t.script.Tokens(t.tally.Point))
}

// settle waits for the trial's records, and marks its runs.
func (t *trial) settle(by result.Disturbance, repeated bool) {
	t.recording.Wait()
	work := t.work(t.tally.Point)
	t.Tell(event.Skipped(work - t.workOf(int(t.tokensDone.Load()))))
	if by == "" {
		return
	}
	for _, run := range t.runs {
		run.Disturbed, run.Repeated = by, repeated
	}
	t.keeper.Replace()
	if repeated {
		t.Tell(event.Extended{Work: work, Why: event.Repeating})
	}
}

func (t *trial) keep(run *result.Run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	run.MachinePace = t.pace
	t.runs = append(t.runs, run)
	t.tally.Add(run)
	t.keeper.AddRun(t.tally.Subject, run)
}

func (t *trial) BeginSizing(context.Context) int {
	t.Tell(event.Sizing{Subject: t.tally.Subject})
	return t.tally.Settings.ContextLength
}

func (t *trial) Count(ctx context.Context, call dialect.Call) (int, error) {
	rec, err := t.Ask(ctx, t.contender, call, nil)
	return record.Or(rec.PromptTokens, 0), err
}

func (t *trial) Measure(ctx context.Context, run *result.Run, what workload.Request) error {
	t.Tell(event.Running{Subject: t.tally.Subject, Prompt: run.Prompt, Run: run.Run, Of: t.report.RunsPerPrompt})
	if t.isAudited {
		t.audit.expect(run)
	}
	traced, span := t.Stack.Telemetry.StartBenchRun(ctx, t.subjectOf(t.tally.Result), run.Prompt, run.Run)
	sent := t.Send(traced, t.contender, what, t.tally.ContextSize, nil)
	span.End()
	if sent.Err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t.tokensDone.Add(int64(run.MaxTokens))
	t.Tell(event.Worked(t.workOf(run.MaxTokens)))
	t.recording.Go(func() {
		run.Record, run.Cause = sent.Record()
		run.Dropped = t.workload.ReasonToDrop(run)
		t.keep(run)
		if t.isAudited {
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
