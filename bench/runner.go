package bench

import (
	"context"
	"sync"

	"github.com/samber/lo"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/history"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/probes/powermetrics"
)

// An engine reads about this many tokens in the time that it writes one. It only serves to guess the time left.
const readPerWritten = 10

// A runner makes the runs of one plan.
type runner struct {
	*session.Session
	plan     plan.Plan
	workload workload.Workload
	second   *powermetrics.Run

	mu     sync.Mutex // guards these while requests are under way
	report *result.Report
	keeper history.Keeper
}

// A pass takes every contender through one script.
type pass struct {
	*runner
	script  workload.Script
	abandon context.CancelCauseFunc
}

// measureAll makes a pass, and returns the reason if that was cut short.
func (r *runner) measureAll(ctx context.Context, script workload.Script) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	p := pass{r, script, abandon}
	r.InTurn(ctx, lo.SumBy(script.Points, p.work), func(c *session.Contender) { p.sweep(ctx, c) })
	return context.Cause(ctx)
}

// work guesses a trial's length in output tokens.
func (p pass) work(at result.Point) float64 {
	return float64(p.script.Tokens(at) + p.Runs*at.ContextSize/readPerWritten)
}

// sweep takes one contender through the points. Trouble at one point ends the sweep, since later ones ask for more.
func (p pass) sweep(ctx context.Context, c *session.Contender) {
	var err error
	for i, point := range p.script.Points {
		work := p.work(point)
		if err != nil {
			p.Tell(event.Skipped(work))
			continue
		}
		x := &result.Result{Subject: result.Subject{Contender: c.Contender, Point: point}, Forced: p.Forced && c.Local}
		if !c.Local {
			x.EngineHost = c.Server.URL.Hostname()
		}
		p.report.Results = append(p.report.Results, x)
		t := &trial{pass: p, contender: c, result: x, workPerToken: work / float64(p.script.Tokens(point))}
		err = t.run(ctx, i == 0 || point.ContextSize > 0)
		p.Tell(event.Skipped(work - t.workPerToken*float64(t.tokensDone.Load())))
		if err != nil && ctx.Err() == nil {
			x.Error, x.Cause = err.Error(), warning.CauseOf(err)
		}
		p.keeper.Update()
	}
}

func (r *runner) keep(x *result.Result, run *result.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	x.Add(run)
	r.keeper.AddRun(x.Subject, run)
}
