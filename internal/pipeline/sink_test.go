package pipeline

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/record"
)

func runLane(sink Sink, log *bytes.Buffer) (l *lane, stop func()) {
	closing, finish := context.WithCancel(context.Background())
	l = newLane(sink, logging.New(log))
	go l.run(closing.Done(), closing.Done())
	return l, func() {
		finish()
		<-l.done
	}
}

func TestAStuckSinkDropsAndCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		free := make(chan struct{})
		l, stop := runLane(Sink{Write: func([]*record.Record) error { <-free; return nil }}, new(bytes.Buffer))
		l.queue.push(entry{})
		synctest.Wait()
		l.queue.push(make([]entry, queueLimit+7)...)
		close(free)
		stop()
		if l.written.Load() != queueLimit+1 || l.queue.dropped.Load() != 7 {
			t.Errorf("%d written, %d dropped", l.written.Load(), l.queue.dropped.Load())
		}
	})
}

func TestAnOutageLosesNothingAndIsSaidOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			log    bytes.Buffer
			mended atomic.Bool
			got    []string
		)
		l, stop := runLane(Sink{Name: "database", Retry: true, Write: func(records []*record.Record) error {
			if !mended.Load() {
				return errors.New("disk full")
			}
			for _, r := range records {
				got = append(got, r.ID)
			}
			return nil
		}}, &log)
		for _, id := range []string{"a", "b", "c"} {
			l.queue.push(entry{rec: &record.Record{ID: id}})
			time.Sleep(time.Minute)
		}
		mended.Store(true)
		time.Sleep(time.Minute)
		stop()
		want := "warning: Writing records to the database fails: disk full. Traffic is not affected.\nWriting records to the database works again.\n"
		if strings.Join(got, "") != "abc" || log.String() != want {
			t.Errorf("wrote %v and logged:\n%s", got, &log)
		}
	})
}

func TestASinksPanicCostsItsBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, stop := runLane(Sink{Retry: true, Write: func(records []*record.Record) error { return errors.New(records[0].ID) }}, new(bytes.Buffer))
		l.queue.push(entry{})
		stop()
		if l.queue.dropped.Load() != 1 {
			t.Errorf("%d dropped", l.queue.dropped.Load())
		}
	})
}
