package apple

import (
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/probes/dylib"
)

// gpuClients reads the IORegistry, where the GPU has a child for each connection that a process holds to it.
type gpuClients struct {
	cf       coreFoundation
	matching func(class string) ref
	services func(port uint32, matching ref, iterator *uint32) int32 // consumes matching
	children func(entry uint32, plane string, iterator *uint32) int32
	next     func(iterator uint32) uint32
	isValid  func(iterator uint32) int32
	release  func(object uint32) int32
	property func(entry uint32, key, allocator ref, options uint32) ref

	stringType, numberType func() uint64
	number                 func(number ref, kind int64, value *int64) bool
}

// WatchGPU begins a stretch. stop returns each process's share of the GPU's time, or nil if that is unknown.
// The time of a connection that was closed meanwhile is missing.
func WatchGPU(paths Paths) (stop func() map[int]float64) {
	g := &gpuClients{}
	if err := g.bind(paths.withDefaults()); err != nil {
		return func() map[int]float64 { return nil }
	}
	start, before := time.Now(), g.times()
	return func() map[int]float64 {
		after, elapsed := g.times(), time.Since(start)
		if before == nil || after == nil || elapsed <= 0 {
			return nil
		}
		return lo.MapValues(after, func(used time.Duration, pid int) float64 {
			return lo.Clamp(float64(used-before[pid])/float64(elapsed), 0, 1)
		})
	}
}

func (g *gpuClients) bind(p Paths) error {
	return errors.Join(g.cf.bind(p.CoreFoundation), dylib.Bind(p.CoreFoundation, dylib.Symbols{
		"CFStringGetTypeID": &g.stringType, "CFNumberGetTypeID": &g.numberType, "CFNumberGetValue": &g.number,
	}), dylib.Bind(p.IOKit, dylib.Symbols{
		"IOServiceMatching": &g.matching, "IOServiceGetMatchingServices": &g.services,
		"IORegistryEntryGetChildIterator": &g.children, "IORegistryEntryCreateCFProperty": &g.property,
		"IOIteratorNext": &g.next, "IOIteratorIsValid": &g.isValid, "IOObjectRelease": &g.release,
	}))
}

// times returns what each process has used so far. It gives nil for a partial list, since
// all the past of a process that was missed would count for the stretch.
func (g *gpuClients) times() map[int]time.Duration {
	var gpus uint32
	if g.services(0, g.matching("AGXAccelerator"), &gpus) != 0 {
		return nil
	}
	times := map[int]time.Duration{}
	whole := g.each(gpus, func(gpu uint32) bool {
		var clients uint32
		if g.children(gpu, "IOService", &clients) != 0 {
			return false
		}
		return g.each(clients, func(client uint32) bool {
			g.add(times, client)
			return true
		})
	})
	if !whole || len(times) == 0 {
		return nil
	}
	return times
}

// each uses up an iterator, and reports whether it saw every entry: a change to the registry cuts it short.
func (g *gpuClients) each(iterator uint32, visit func(entry uint32) bool) bool {
	if iterator == 0 {
		return true
	}
	defer g.release(iterator)
	whole := true
	for entry := g.next(iterator); entry != 0; entry = g.next(iterator) {
		whole = visit(entry) && whole
		g.release(entry)
	}
	return whole && g.isValid(iterator) != 0
}

func (g *gpuClients) add(times map[int]time.Duration, client uint32) {
	const sInt64 = 4 // kCFNumberSInt64Type
	cf := &g.cf
	creatorKey, usageKey, timeKey := cf.create("IOUserClientCreator"), cf.create("AppUsage"), cf.create("accumulatedGPUTime")
	creator, usage := g.property(client, creatorKey, 0, 0), g.property(client, usageKey, 0, 0)
	defer cf.release(creatorKey, usageKey, timeKey, creator, usage)
	if !cf.is(creator, g.stringType) || !cf.is(usage, cf.arrayType) {
		return
	}
	var pid int
	if _, err := fmt.Sscanf(cf.text(creator), "pid %d,", &pid); err != nil {
		return
	}
	for i := range cf.arrayCount(usage) {
		var nanoseconds int64
		number, ok := cf.lookUp(cf.arrayValue(usage, i), timeKey, g.numberType)
		if ok && g.number(number, sInt64, &nanoseconds) {
			times[pid] += time.Duration(nanoseconds)
		}
	}
}
