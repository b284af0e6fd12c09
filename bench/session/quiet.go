package session

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/live"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
)

const (
	// Other programs disturb a turn from these shares of the whole machine on. An idle desktop stays well under them.
	busyCPU, busyGPU = 0.2, 0.1
	mostRepeats      = 3
	// quietStretch is how long the machine must be quiet before a turn is taken again.
	quietStretch = time.Second
)

// A sighting is what disturbed a stretch of time. It is zero if nothing did.
type sighting struct {
	result.Disturbance
	warning.Warning
}

// Undisturbed makes an attempt, and if the machine had other work meanwhile, waits for quiet and makes it
// again. It tells settle of each what disturbed it, if anything, and whether another follows.
func (s *Session) Undisturbed(ctx context.Context, c *Contender, attempt func(again int) error, settle func(by result.Disturbance, repeated bool)) error {
	for again := 0; ; again++ {
		stop := s.watch(c)
		err := attempt(again)
		seen := stop()
		repeats := seen.Disturbance != "" && err == nil && !s.isResigned && again < mostRepeats && s.awaitQuiet(ctx, c, seen)
		settle(seen.Disturbance, repeats)
		if seen.Disturbance != "" && !slices.Contains(c.warnedOf, seen.Disturbance) {
			c.warnedOf = append(c.warnedOf, seen.Disturbance)
			s.WarnNow(seen.Warning)
		}
		if !repeats {
			s.isResigned = seen.Disturbance != ""
			return err
		}
	}
}

// awaitQuiet reports whether the machine became quiet within the patience.
func (s *Session) awaitQuiet(ctx context.Context, c *Contender, seen sighting) bool {
	s.Tell(event.AwaitingQuiet(seen.Disturbance))
	for deadline := time.Now().Add(s.Patience); time.Now().Before(deadline); {
		stop := s.watch(c)
		goesOn := workload.Sleep(ctx, min(quietStretch, s.Patience))
		if stop().Disturbance == "" || !goesOn {
			return goesOn
		}
	}
	return false
}

// PaceFor measures the machine's pace, or returns 0 where that says nothing of the contender.
func (s *Session) PaceFor(c *Contender) float64 {
	if !c.Local || s.IgnoreLoad || c.Found != nil && c.Found.Traits().Simulated { // a variant has yet to be started
		return 0
	}
	return s.Stack.Sampler.Pace()
}

func (s *Session) watch(c *Contender) (stop func() sighting) {
	if c.Found.Traits().Simulated { // its timings are its script's
		return func() sighting { return sighting{} }
	}
	began, stopOthers := time.Now(), func() probes.Others { return probes.Others{} }
	if c.Local && !s.IgnoreLoad {
		stopOthers = s.Stack.Sampler.WatchOthers(c.Found.Kind, c.Server.Address())
	}
	return func() sighting {
		others := stopOthers()
		client, isLive := live.Since(s.Stack.DataDir, began, c.Server.Address(), c.Local)
		busy := func(share float64, device string) sighting {
			busiest := lo.Ternary(others.Busiest == "", "", ", most of all "+others.Busiest)
			return sighting{result.OtherPrograms, warning.OtherPrograms.With(c, warning.Share(share), device, busiest)}
		}
		switch {
		case isLive:
			return sighting{result.LiveTraffic, warning.LiveTraffic.With(c, cmp.Or(client, "an app"))}
		case record.Or(others.GPU, 0) >= busyGPU:
			return busy(*others.GPU, "GPU")
		case record.Or(others.CPU, 0) >= busyCPU:
			return busy(*others.CPU, "CPU")
		}
		return sighting{}
	}
}
