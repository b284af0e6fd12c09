package energy

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const (
	ms       = time.Millisecond
	interval = 250 * ms
)

func near(t *testing.T, what string, want, got, tolerance float64) {
	t.Helper()
	if !(math.Abs(want-got) <= tolerance*want) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// A meter is a counter that is published every batch, or continuously.
type meter struct {
	rail, id string
	batch    time.Duration
	joules   func(at time.Duration) float64
}

func steady(watts float64) func(time.Duration) float64 {
	return func(at time.Duration) float64 { return 1000 + watts*at.Seconds() }
}

// A bench feeds a ledger a reading every interval.
type bench struct {
	*Ledger
	meters []meter
	next   time.Duration
}

func newBench(meters ...meter) *bench { return &bench{Ledger: NewLedger(interval), meters: meters} }

func (b *bench) runTo(at time.Duration) {
	for ; b.next <= at; b.next += interval {
		var updates []Update
		for _, m := range b.meters {
			stamp := b.next.Truncate(m.batch)
			updates = append(updates, Update{ID: m.id, Rail: m.rail, Joules: m.joules(stamp), At: stamp})
		}
		b.Observe(b.next, updates)
	}
}

func (b *bench) begin(at time.Duration) Mark {
	b.runTo(at)
	m, _ := b.Clock.Begin(at)
	return m
}

func (b *bench) end(at time.Duration) Mark {
	b.runTo(at)
	m, _ := b.Clock.End(at)
	return m
}

// request returns the figures of a lone request, asked for after a wait.
func (b *bench) request(begin, end, wait time.Duration) ([]Use, bool) {
	from, to := b.begin(begin), b.end(end)
	b.runTo(end + wait)
	return b.Span(nil, from, to)
}

// The oracle walks through time a millisecond at a step, and deals its energy to whoever is open.
func TestSharesMatchAnOracleAndAddUpToTheCounter(t *testing.T) {
	const steps = 40_000
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // seeded on purpose
		batch := []int{250, 500, 2000}[seed%3]
		counted, watts := make([]float64, steps+1), 0.0
		for i := range steps {
			if i%batch == 0 {
				watts = random.Float64() * 300
			}
			counted[i+1] = counted[i] + watts/1e3
		}
		b := newBench(meter{rail: "gpu", batch: time.Duration(batch) * ms, joules: func(at time.Duration) float64 { return counted[at/ms] }})

		type request struct {
			begin, end int
			from, to   Mark
			want       float64
		}
		requests := make([]request, 1+random.IntN(20))
		for i := range requests {
			r := &requests[i]
			r.begin = random.IntN(25_000)
			r.end = r.begin + 2*batch + random.IntN(6000)
		}
		var seen float64
		var open []*request
		for step := range steps {
			open = open[:0]
			for i := range requests {
				r := &requests[i]
				switch step {
				case r.begin:
					r.from = b.begin(time.Duration(step) * ms)
				case r.end:
					r.to = b.end(time.Duration(step) * ms)
				}
				if r.begin <= step && step < r.end {
					open = append(open, r)
				}
			}
			for _, r := range open {
				r.want += (counted[step+1] - counted[step]) / float64(len(open))
			}
			if len(open) > 0 {
				seen += counted[step+1] - counted[step]
			}
		}
		b.runTo(steps * ms)

		var sum float64
		for _, r := range requests {
			uses, complete := b.Span(nil, r.from, r.to)
			if !complete {
				t.Fatalf("seed %d: no figure for %+v", seed, r)
			}
			near(t, "share", r.want, uses[0].Joules, 1e-9)
			near(t, "watts", (counted[r.end]-counted[r.begin])/float64(r.end-r.begin)*1e3, uses[0].Watts, 1e-9)
			sum += uses[0].Joules
		}
		near(t, "sum of shares", seen, sum, 1e-9)
	}
}

func TestBatchedRail(t *testing.T) {
	meters := []meter{{rail: "gpu", joules: steady(20)}, {rail: "cpu", batch: 2 * time.Second, joules: steady(5)}}

	b := newBench(meters...)
	uses, complete := b.request(3*time.Second, 9100*ms, 500*ms)
	if !complete || b.Reached(9100*ms) {
		t.Fatalf("before the last batch: %v, complete %v", uses, complete)
	}
	near(t, "extrapolated joules", 5*6.1, uses[1].Joules, 1e-9)
	b.runTo(10 * time.Second)
	if !b.Reached(9100 * ms) {
		t.Error("the batch is in, but not seen")
	}

	uses, complete = newBench(meters...).request(3*time.Second, 5500*ms, 3*time.Second)
	if complete || len(uses) != 1 {
		t.Errorf("a span without a whole batch gave %v, complete %v", uses, complete)
	}
}

func TestSpanWithoutAFigure(t *testing.T) {
	for name, joules := range map[string]func(time.Duration) float64{
		"reset":       func(at time.Duration) float64 { return math.Mod(10*at.Seconds(), 50) },
		"absurd jump": func(at time.Duration) float64 { return at.Seconds() + 1e9*math.Floor(at.Seconds()/5) },
	} {
		b := newBench(meter{rail: "gpu", joules: joules})
		if uses, _ := b.request(2*time.Second, 7*time.Second, 0); len(uses) > 0 {
			t.Errorf("across a %s: %v", name, uses)
		}
		if rails, _ := b.Rails(); rails[0].Joules < 6 || rails[0].Joules > 70 {
			t.Errorf("after a %s the total is %v", name, rails[0].Joules)
		}
		if _, complete := b.request(7*time.Second, 9*time.Second, 0); !complete {
			t.Errorf("no figure after a %s", name)
		}
	}

	coarse := NewLedger(interval)
	for at := time.Duration(0); at <= time.Second; at += interval {
		coarse.Observe(at, []Update{{Rail: "gpu", Joules: at.Seconds(), At: at, Lag: 500 * ms}})
	}
	if uses, _ := coarse.Span(nil, Mark{}, Mark{At: time.Second}); len(uses) > 0 {
		t.Errorf("a second on a counter that lags by half of one: %v", uses)
	}
}

func TestFrozenCounterAndItsLateJump(t *testing.T) {
	b := newBench(
		meter{rail: "gpu", joules: steady(20)},
		meter{rail: "cpu", id: "die0", joules: steady(5)},
		meter{rail: "cpu", id: "die1", batch: 5 * time.Minute, joules: steady(5)},
	)
	uses, complete := b.request(time.Minute, 70*time.Second, 0)
	_, stuck := b.Rails()
	if !complete || len(uses) != 1 || !b.Reached(70*time.Second) || !slices.Equal(stuck, []string{"cpu"}) {
		t.Errorf("while frozen: %v, complete %v, stuck %v", uses, complete, stuck)
	}
	uses, _ = b.request(298*time.Second, 302*time.Second, 0)
	if len(uses) != 1 {
		t.Errorf("the jump was charged to a request: %v", uses)
	}
}

func TestIdleBaselineIgnoresRequestsAndPassingLoad(t *testing.T) {
	b := newBench(meter{rail: "gpu", joules: func(at time.Duration) float64 {
		during := func(from, to float64) float64 { return min(max(at.Seconds(), from), to) - from }
		return 2*at.Seconds() + 50*during(5, 7) + 30*during(10, 61.5) // some other program, then a request and its tail
	}})
	uses, _ := b.request(10*time.Second, time.Minute, 4*time.Second)
	near(t, "idle joules", 100, uses[0].IdleJoules, 1e-9)

	uses, _ = newBench(meter{rail: "gpu", joules: steady(9)}).request(0, time.Minute, 0)
	if uses[0].HasIdle {
		t.Error("there is a baseline, though the machine was never idle")
	}
}

func TestLongRequestInBoundedMemory(t *testing.T) {
	const length = 12 * time.Hour
	joules := func(at time.Duration) float64 { return 30*at.Seconds() + 20*math.Sin(at.Seconds()) }
	b := newBench(meter{rail: "gpu", joules: joules})
	from := b.begin(time.Minute)
	for at := time.Minute; at < length; at += 2 * time.Second { // another is open half of the time
		b.begin(at)
		b.end(at + time.Second)
	}
	uses, _ := b.Span(nil, from, b.end(length))
	near(t, "share", 0.75*(joules(length)-joules(time.Minute)), uses[0].Joules, 1e-3)
	if points, marks := len(b.rails[0].feeds[0].counters[0].points.items), len(b.shares.items); points+marks > 25_000 {
		t.Errorf("kept %d points and %d marks", points, marks)
	}
}

func TestClockIsBoundedAndNeverRunsBackwards(t *testing.T) {
	var c Clock
	for at := range time.Duration(3 * maxUnread) {
		c.Begin(at)
	}
	latest, _ := c.Begin(time.Second)
	if late, _ := c.End(time.Millisecond); late != latest || len(c.unread) > maxUnread {
		t.Errorf("%v after %v, with %d marks", late, latest, len(c.unread))
	}
}
