package bench

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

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

	tallies       map[result.Subject]*tally
	histories     map[string][]*result.Baseline // by series
	confirmedFrom int                           // the first round that was made because of a suspected regression

	mu     sync.Mutex // guards these while requests are under way
	report *result.Report
	keeper history.Keeper
}

// A pass takes every contender through one script, round after round.
type pass struct {
	*runner
	script  workload.Script
	abandon context.CancelCauseFunc
	seed    uint64 // of the wording, which must be new to an engine that has been benchmarked before
	round   int
	// failedAt ends a contender's sweep from a point on, since later ones ask for more.
	failedAt map[result.Contender]result.Point
}

// measureAll makes a pass, and returns the reason if that was cut short.
func (r *runner) measureAll(ctx context.Context, script workload.Script) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	defer r.Tell(event.Idle{})
	p := &pass{runner: r, script: script, abandon: abandon, seed: uint64(rand.Uint32()), failedAt: map[result.Contender]result.Point{}}
	r.tallies, r.report.RunsPerPrompt = map[result.Subject]*tally{}, r.Runs
	if r.workload.IsLong && len(r.Contenders) == 1 && r.MostRuns > 0 { // there is no verdict for more rounds to serve
		r.report.RunsPerPrompt = 1
	}
	planned := p.cost(r.report.RunsPerPrompt, script.Points)
	planned.Pauses -= r.Cooldown
	r.Tell(planned)
	p.play(ctx, script.Points)
	for undecided := p.undecided(); len(undecided) > 0 && p.round < r.MostRuns && ctx.Err() == nil; undecided = p.undecided() {
		p.extend(ctx, 1, undecided, event.Undecided)
	}
	if suspects := p.suspects(); len(suspects) > 0 && ctx.Err() == nil {
		r.confirmedFrom = p.round + 1
		p.extend(ctx, result.LeastRounds, suspects, event.Confirming)
	}
	return context.Cause(ctx)
}

func (p *pass) undecided() []result.Point { return p.workload.Undecided(p.report, p.goesOn) }

// suspects returns the points at which a result may have regressed. All contenders are measured again, to keep the rounds even.
func (p *pass) suspects() []result.Point {
	p.keeper.CatchUp()
	return lo.Filter(p.script.Points, func(at result.Point, _ int) bool {
		return slices.ContainsFunc(p.report.Results, func(x *result.Result) bool {
			now := p.workload.BaselineOf(p.report, x)
			return x.Point == at && now != nil && p.goesOn(x.Subject) && p.workload.Suspects(now, p.historyOf(x))
		})
	})
}

func (p *pass) goesOn(s result.Subject) bool {
	at, failed := p.failedAt[s.Contender]
	return !failed || s.Size() < at.Size()
}

func (p *pass) extend(ctx context.Context, rounds int, points []result.Point, why event.Reason) {
	p.report.RunsPerPrompt += rounds
	p.Tell(event.Extended{Planned: p.cost(rounds, points), Why: why})
	p.play(ctx, points)
}

func (p *pass) cost(rounds int, points []result.Point) event.Planned {
	turns := rounds * len(p.Contenders)
	return event.Planned{Work: float64(turns) * lo.SumBy(points, p.work), Pauses: time.Duration(turns) * p.Cooldown}
}

// work guesses a trial's length in output tokens.
func (p *pass) work(at result.Point) float64 {
	return float64(p.script.Tokens(at) + at.ContextSize/readPerWritten)
}

// play makes the rounds that are still to be made.
func (p *pass) play(ctx context.Context, points []result.Point) {
	for p.round < p.report.RunsPerPrompt && ctx.Err() == nil {
		p.round++
		playing, out := lo.FilterReject(p.Contenders, func(c *session.Contender, _ int) bool {
			return p.goesOn(result.Subject{Contender: c.Contender, Point: points[0]})
		})
		p.Tell(event.Skipped(float64(len(out)) * lo.SumBy(points, p.work)))
		p.Tell(event.Paused(time.Duration(len(out)) * p.Cooldown))
		p.Round(ctx, p.round, playing, func(c *session.Contender) { p.sweep(ctx, c, points) })
		p.conclude()
	}
}

// sweep is one contender's turn.
func (p *pass) sweep(ctx context.Context, c *session.Contender, points []result.Point) {
	for i, point := range points {
		subject := result.Subject{Contender: c.Contender, Point: point}
		if !p.goesOn(subject) || ctx.Err() != nil {
			p.Tell(event.Skipped(p.work(point)))
			continue
		}
		x := p.tallyOf(c, subject)
		if err := p.try(ctx, c, x, i == 0 || point.ContextSize > 0); err != nil && ctx.Err() == nil {
			x.Error, x.Cause, p.failedAt[c.Contender] = err.Error(), warning.CauseOf(err), point
		}
		p.keeper.Update()
	}
}
