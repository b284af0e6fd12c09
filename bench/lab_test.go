package bench

import (
	"context"
	"flag"
	"log/slog"
	"strings"
	"testing"
	"time"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/wording"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/launch"
	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/recording"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/store"
	"asiai-proxy/probes"
)

// These tests mostly wait for the pipeline's next batch, so more of them can run at once than there are cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the flag exists, and -parallel still overrides this
	m.Run()
}

// A lab is a machine with known readings and one database.
type lab struct {
	*testing.T
	machine  *probetest.Fake
	options  stack.Options
	variants []session.Variant
	said     launch.Output
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	l := &lab{T: t, machine: probetest.NewFake()}
	l.options = stack.Options{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler), Sensors: l.machine.Config()}
	l.options.Sensors.Patience = probes.FullPatience
	return l
}

func (l *lab) db() *store.Store {
	db := l.options.NewStore()
	l.Cleanup(func() { db.Close() })
	return db
}

// plan returns a short plan with the default runs.
func (l *lab) plan(prompts ...string) plan.Plan {
	chosen, err := plan.ChoosePrompts(prompts, nil)
	want.NoError(l, err)
	return plan.Plan{Prompts: chosen, Runs: result.LeastRounds, MaxTokens: 12, Timeout: time.Minute, Patience: 50 * time.Millisecond}
}

func (l *lab) replayPlan(lines ...string) plan.Plan {
	traffic, err := recording.Parse([]byte(strings.Join(lines, "\n")))
	want.NoError(l, err)
	p := l.plan()
	p.Recording, p.Runs = traffic, 1
	return p
}

func (l *lab) try(ctx context.Context, p plan.Plan, engines ...*fakeengine.Engine) (*result.Report, error) {
	want.NoError(l, p.Check())
	options := l.options
	for _, e := range engines {
		upstream, err := engine.ParseUpstream(e.Start(l))
		want.NoError(l, err)
		options.Engines.Upstreams = append(options.Engines.Upstreams, upstream)
	}
	parts, err := stack.Open(options)
	want.NoError(l, err)
	defer parts.Close(ctx)
	return Execute(ctx, parts, p, session.Hooks{Tell: wording.Progress(report.Terminal{Writer: &l.said}), Variants: l.variants})
}

func (l *lab) run(p plan.Plan, engines ...*fakeengine.Engine) *result.Report {
	l.Helper()
	r, err := l.try(l.Context(), p, engines...)
	want.NoError(l, err)
	benchtest.WellFormed(l, r.Warnings)
	return r
}

func isWarmUp(q fakeengine.Request) bool { return strings.HasPrefix(q.Prompt, "Count") }
