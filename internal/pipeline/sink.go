package pipeline

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/record"
)

// A Sink reads finished records. Each has a queue and a goroutine of its own, so none holds up another.
type Sink struct {
	Name string
	// Write gets records in the order they were finished. They are shared, so it must not change them.
	Write func([]*record.Record) error
	// Retry keeps a batch that failed, to be written again; otherwise it counts as dropped.
	Retry bool
}

const retryInterval = 500 * time.Millisecond

// An entry is a finished request. It has its body only on the way to the recording.
type entry struct {
	rec  *record.Record
	body []byte
}

// A lane runs one sink, or the recording.
type lane struct {
	Sink
	writeBodies func([]entry) error // in place of Write
	queue       *queue[entry]
	outage      logging.Outage
	pushed      atomic.Int64
	written     atomic.Int64
	done        chan struct{}
}

func newLane(sink Sink, log *slog.Logger) *lane {
	return &lane{
		Sink: sink, queue: newQueue[entry](), done: make(chan struct{}),
		outage: logging.Outage{Log: log, What: "Writing records to the " + sink.Name},
	}
}

// run writes batches until closing is closed and the queue is empty. While closing, a failed batch
// is tried until abandon is closed.
func (l *lane) run(closing, abandon <-chan struct{}) {
	defer close(l.done)
	for last := false; !last; {
		select {
		case <-l.queue.filled:
		case <-closing:
			last = true
		}
		if batch := l.queue.take(); len(batch) > 0 && !l.deliver(batch, abandon) {
			return
		}
	}
}

func (l *lane) deliver(batch []entry, abandon <-chan struct{}) (goOn bool) {
	for {
		retry, err := l.write(batch)
		l.outage.Report(err)
		switch {
		case err == nil:
			l.written.Add(int64(len(batch)))
			return true
		case !retry:
			l.queue.dropped.Add(int64(len(batch)))
			return true
		}
		select {
		case <-time.After(retryInterval):
		case <-abandon:
			return false
		}
	}
}

func (l *lane) write(batch []entry) (retry bool, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			retry, err = false, fmt.Errorf("a bug: %v", fault)
		}
	}()
	if l.writeBodies != nil {
		return false, l.writeBodies(batch)
	}
	return l.Retry, l.Write(lo.Map(batch, func(e entry, _ int) *record.Record { return e.rec }))
}
