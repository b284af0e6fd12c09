package nvml

import (
	"sync"
	"time"

	"github.com/samber/lo"
)

// utilizationSample is nvmlProcessUtilizationSample_t.
type utilizationSample struct {
	pid, _  uint32
	_       uint64
	percent uint32 // of the time, on the cores that compute and draw
	_       [3]uint32
}

// The driver keeps only its recent samples, so a long stretch is read in pieces.
const utilizationInterval = time.Second

// A utilizationWatch adds up the time for which each process kept a GPU busy.
type utilizationWatch struct {
	*session
	list    func(d device, items *utilizationSample, count *uint32, afterMicros int64) code
	read    time.Time
	seconds map[int]float64
	failed  bool
}

// WatchProcesses begins a stretch. stop, which must be called once, returns each process's share of all
// the GPUs' time. That is nil if a reading failed, or if there was no sample: a driver that takes
// none cannot be told from an idle GPU.
func WatchProcesses(path string) (stop func() map[int]float64) {
	unknown := func() map[int]float64 { return nil }
	s, err := open(path)
	if err != nil {
		return unknown
	}
	start := time.Now()
	w := &utilizationWatch{session: s, read: start, seconds: map[int]float64{}}
	if !s.bind(&w.list, "nvmlDeviceGetProcessUtilization") {
		s.Close()
		return unknown
	}
	quit := make(chan struct{})
	var polling sync.WaitGroup
	polling.Go(func() { w.pollUntil(quit) })
	return func() map[int]float64 {
		defer s.Close()
		close(quit)
		polling.Wait()
		all := w.read.Sub(start).Seconds() * float64(len(s.devices))
		if w.failed || len(w.seconds) == 0 || all <= 0 {
			return nil
		}
		return lo.MapValues(w.seconds, func(seconds float64, _ int) float64 { return seconds / all })
	}
}

func (w *utilizationWatch) pollUntil(quit <-chan struct{}) {
	for last := false; !last && !w.failed; {
		select {
		case <-time.After(utilizationInterval):
		case <-quit:
			last = true
		}
		w.poll()
	}
}

// poll takes the mean of a process's samples to hold for the whole time since the last poll.
func (w *utilizationWatch) poll() {
	now := time.Now()
	for _, d := range w.devices {
		samples, c := fetch(func(items *utilizationSample, count *uint32) code { return w.list(d, items, count, w.read.UnixMicro()) })
		w.failed = w.failed || c != success && c != notFound
		for pid, own := range lo.GroupBy(samples, func(s utilizationSample) int { return int(s.pid) }) {
			percent := lo.MeanBy(own, func(s utilizationSample) float64 { return float64(s.percent) })
			w.failed = w.failed || percent > 100
			if pid != 0 { // an entry that was not filled in
				w.seconds[pid] += percent / 100 * now.Sub(w.read).Seconds()
			}
		}
	}
	w.read = now
}
