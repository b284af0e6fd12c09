package bench

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
)

// A reading is the machine's power during one trial.
type reading struct {
	trial   *trial
	seconds float64
	probes.Power
	second map[string]float64 // by powermetrics
}

// watchPower opens a window on the machine's power. The runs follow each other
// without waiting for their records, so no idle time dilutes it.
func (t *trial) watchPower() (stop func(context.Context)) {
	watch, began := t.Stack.Sampler.Watch(), time.Now()
	return func(ctx context.Context) {
		ended := time.Now()
		read := reading{trial: t, seconds: ended.Sub(began).Seconds(), Power: watch.Stop(ctx)}
		if t.second != nil {
			read.second, t.tally.noSecond = t.second.Mean(ctx, began, ended)
		}
		t.tally.readings = append(t.tally.readings, read)
	}
}

// fillPower takes the mean over the trials that have a run which counts.
func (x *tally) fillPower() {
	counted := lo.Filter(x.readings, func(r reading, _ int) bool {
		return slices.ContainsFunc(r.trial.runs, func(run *result.Run) bool { return !run.IsAside })
	})
	x.Power, x.PowerMetrics = probes.Power{WattsByRail: meanWatts(counted, func(r reading) map[string]float64 { return r.WattsByRail })}, nil
	x.GPUWatts = gpuWatts(x.WattsByRail)
	for _, r := range counted {
		x.Source = cmp.Or(x.Source, r.Source)
	}
	if watts := meanWatts(counted, func(r reading) map[string]float64 { return r.second }); watts != nil {
		x.PowerMetrics = &result.PowerCheck{WattsByRail: watts, PowerWatts: gpuWatts(watts), DifferencePercent: result.PercentAbove(x.GPUWatts, gpuWatts(watts))}
	}
}

func gpuWatts(byRail map[string]float64) *float64 {
	return lo.Ternary(lo.HasKey(byRail, sensor.GPU), new(byRail[sensor.GPU]), nil)
}

// meanWatts weighs each reading by its length. It is nil if none has any rail.
func meanWatts(readings []reading, byRail func(reading) map[string]float64) map[string]float64 {
	joules, seconds := map[string]float64{}, map[string]float64{}
	for _, r := range readings {
		for rail, watts := range byRail(r) {
			joules[rail], seconds[rail] = joules[rail]+watts*r.seconds, seconds[rail]+r.seconds
		}
	}
	if len(joules) == 0 {
		return nil
	}
	return lo.MapValues(joules, func(j float64, rail string) float64 { return j / seconds[rail] })
}
