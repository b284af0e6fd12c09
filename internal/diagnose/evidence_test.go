package diagnose

import (
	"testing"

	"asiai-proxy/internal/record"
)

func clocked(mhz float64) tweak { return func(rec *record.Record) { rec.GPUClockMHz = &mhz } }

func swapped(inMiB, outMiB int64) tweak {
	return func(rec *record.Record) { rec.SwapInBytes, rec.SwapOutBytes = new(inMiB<<20), new(outMiB<<20) }
}

// settled returns a scene whose model usually writes 50 tok/s at 1,400 MHz, and now writes at the given rate.
func settled(t *testing.T, tokPerSec float64) *scene {
	s := newScene(t, llamaChat).warm()
	for range minSamples {
		s.send(hello, clocked(1400)).has()
	}
	s.tokPerSec = tokPerSec
	return s
}

func TestReadingsAccuseNoHealthyRequest(t *testing.T) {
	settled(t, 50).send(hello, clocked(400), swapped(4096, 4096)).has()
	settled(t, 40).send(hello, clocked(400), swapped(4096, 4096)).has()
	newScene(t, llamaChat).send(hello, clocked(400), swapped(4096, 4096)).has()

	noisy := newScene(t, llamaChat)
	for _, noisy.tokPerSec = range []float64{50, 90, 30, 70, 40, 80, 60} {
		noisy.send(hello, clocked(1400)).has()
	}
	noisy.tokPerSec = 30
	noisy.send(hello, clocked(400), swapped(4096, 4096)).has()
}

func TestReadingsTooSmallForTheLossAreNotBlamed(t *testing.T) {
	settled(t, 25).send(hello, clocked(1300), swapped(8, 0)).has()
	settled(t, 5).send(hello, clocked(1000), swapped(100, 100)).has()                                  // 18 s were lost
	newScene(t, llamaChat).atRates(50, 50, 50, 50, 50, 50).atRates(25).send(hello, clocked(400)).has() // no usual clock
}

func TestSwappingExplainsASlowDecode(t *testing.T) {
	s := settled(t, 25)
	for range 2 * maxSamples { // it never becomes the usual speed
		s.send(hello, swapped(900, 0)).has(MemoryPressure).saying("swapped 900 MiB in, and the model wrote 25.0 tok/s against the usual 50.0").costing(2000)
	}
	s.send(hello, swapped(900, 2048), func(rec *record.Record) { rec.MemoryPressure = "warn" }).has(MemoryPressure).
		saying("at warn while the machine swapped 900 MiB in and 2.00 GiB out").costing(2000)
	// A GPU that waits for memory slows its clock.
	s.send(hello, swapped(0, 900), clocked(500)).has(MemoryPressure).saying("swapped 900 MiB out")
}

func TestSwappingExplainsAStall(t *testing.T) {
	settled(t, 50).send(hello, silent(5000), swapped(900, 0)).has(Stalled).saying("swapped 900 MiB in").costing(5000)
	settled(t, 50).send(hello, silent(5000), swapped(1, 0)).has(Stalled).saying("see its log")
}

func TestSwappingExplainsALateFirstToken(t *testing.T) {
	settled(t, 50).send(hello, delayed(4000), swapped(3072, 0)).has(MemoryPressure).saying("swapped 3.00 GiB in").costing(4000)
	settled(t, 50).send(hello, delayed(4000), swapped(3, 0)).has()
	// A long prompt takes long, and longer for each token than a short one.
	settled(t, 50).send(newTalk("task"), delayed(4000), swapped(3072, 0)).has()
}

func TestAFallenClockExplainsASlowDecode(t *testing.T) {
	const fallen = "the GPU ran at 700 MHz against its usual 1400 MHz"
	s := settled(t, 25)
	s.send(hello, clocked(700), func(rec *record.Record) { rec.ThermalLevel = "fair" }).has(Throttled).saying("fair while " + fallen).costing(2000)
	s.send(hello, clocked(700), func(rec *record.Record) { rec.PowerMode = "low" }).has(LowPower).saying(fallen)
	for range maxStreak {
		s.send(hello, clocked(700)).has(SlowerThanUsual).saying(fallen).costing(2000)
	}
	for range minSamples { // the new speed is the usual one, and so is its clock
		s.send(hello, clocked(700)).has()
	}
	s.tokPerSec = 12
	s.send(hello, clocked(700)).has()
}

func TestAChangeOfSetupComesBeforeTheClock(t *testing.T) {
	s := newScene(t, llamaChat)
	version := func(v string) tweak { return func(rec *record.Record) { rec.EngineVersion = v } }
	for range minSamples {
		s.Recall(s.record(hello, version("b1"), clocked(1400)))
	}
	s.tokPerSec = 25
	s.send(hello, version("b2"), clocked(700)).has(SlowerThanUsual)
	s.send(hello, version("b2"), clocked(700)).has(SlowerThanUsual).saying("from b1 to b2 while the GPU ran at 700 MHz")
}
