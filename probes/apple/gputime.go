package apple

import (
	"fmt"
	"time"

	"github.com/samber/lo"
)

// WatchGPU begins a stretch. stop returns each process's share of the GPU's time, or nil if that is unknown.
// The time of a connection that was closed meanwhile is missing.
func WatchGPU(paths Paths) (stop func() map[int]float64) {
	r, err := openRegistry(paths.withDefaults())
	if err != nil {
		return func() map[int]float64 { return nil }
	}
	start, before := time.Now(), r.gpuTimes()
	return func() map[int]float64 {
		after, elapsed := r.gpuTimes(), time.Since(start)
		if before == nil || after == nil || elapsed <= 0 {
			return nil
		}
		return lo.MapValues(after, func(used time.Duration, pid int) float64 {
			return lo.Clamp(float64(used-before[pid])/float64(elapsed), 0, 1)
		})
	}
}

// gpuTimes returns what each process has used so far: the GPU has a child for each connection to it. It gives nil for
// a partial list, since all the past of a process that was missed would count for the stretch.
func (r *registry) gpuTimes() map[int]time.Duration {
	times := map[int]time.Duration{}
	allClients := true
	allGPUs := r.services("AGXAccelerator", func(gpu uint32) {
		allClients = r.childrenOf(gpu, func(client uint32) { r.addGPUTime(times, client) }) && allClients
	})
	if !allGPUs || !allClients || len(times) == 0 {
		return nil
	}
	return times
}

func (r *registry) addGPUTime(times map[int]time.Duration, client uint32) {
	const sInt64 = 4 // kCFNumberSInt64Type
	cf := &r.cf
	creator, usage, timeKey := r.property(client, "IOUserClientCreator"), r.property(client, "AppUsage"), cf.create("accumulatedGPUTime")
	defer cf.release(creator, usage, timeKey)
	if !cf.is(creator, cf.stringType) || !cf.is(usage, cf.arrayType) {
		return
	}
	var pid int
	if _, err := fmt.Sscanf(cf.text(creator), "pid %d,", &pid); err != nil {
		return
	}
	for i := range cf.arrayCount(usage) {
		var nanoseconds int64
		number, ok := cf.lookUp(cf.arrayValue(usage, i), timeKey, cf.numberType)
		if ok && cf.number(number, sInt64, &nanoseconds) {
			times[pid] += time.Duration(nanoseconds)
		}
	}
}
