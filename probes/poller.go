package probes

import (
	"context"
	"runtime"
	"time"

	"asiai-proxy/probes/sensor"
)

// A slot is one probe with its last result. Its poller alone writes to it.
type slot struct {
	sensor.Probe
	decided bool          // it has been opened, or has failed its trial
	sensor  sensor.Sensor // nil if it did not open
	readAt  time.Time
	engaged bool // a standby that has been needed

	// Guarded by Sampler.mu.
	state sensor.State
	err   error
}

// A poller reads a group of sensors on one goroutine.
type poller struct {
	slots      []*slot
	busy, rest time.Duration // time between readings
	opened     int
	gathered   bool // no more sensors are waited for
	wake       chan struct{}
	judged     chan struct{} // a trial has ended
	jobs       chan func()
	ready      chan struct{} // closed after the first reading of all that came through their trials in time
	stopped    chan struct{}
}

func newPoller(busy, rest time.Duration) *poller {
	return &poller{
		busy: busy, rest: rest,
		wake: make(chan struct{}, 1), judged: make(chan struct{}, 1), jobs: make(chan func()),
		ready: make(chan struct{}), stopped: make(chan struct{}),
	}
}

// nudge asks for a reading now, without waiting.
func (p *poller) nudge() { signal(p.wake) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// do runs job on the poller's goroutine once that is ready, and waits for it, unless the poller or ctx ends first.
func (p *poller) do(ctx context.Context, job func()) {
	done := make(chan struct{})
	select {
	case p.jobs <- func() { defer close(done); job() }:
	case <-p.stopped:
		return
	case <-ctx.Done():
		return
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (s *Sampler) run(p *poller) {
	defer close(p.stopped)
	if s.config.isMac() {
		runtime.LockOSThread() // Apple does not say that its private interfaces may change thread
		defer runtime.UnlockOSThread()
	}
	defer p.closeSensors()
	s.admit(p, false)

	timer, overdue := time.NewTimer(s.pause(p)), time.NewTimer(refreshPatience-time.Since(s.start))
	defer timer.Stop()
	defer overdue.Stop()
	for {
		if p.opened == 0 {
			timer.Stop()
		}
		var jobs chan func()
		if p.gathered {
			jobs = p.jobs
			overdue.Stop()
		}
		select {
		case <-s.quit:
			return
		case job := <-jobs:
			job()
			continue
		case <-p.judged:
			s.admit(p, false)
		case <-overdue.C:
			s.admit(p, true)
		case <-p.wake:
			s.read(p, false)
		case <-timer.C:
			s.read(p, false)
		}
		timer.Reset(s.pause(p))
	}
}

// admit opens the sensors that have come through their trials, and takes a reading.
func (s *Sampler) admit(p *poller, overdue bool) {
	waiting := false
	for _, slot := range p.slots {
		if slot.decided {
			continue
		}
		var err error
		slot.decided, err = s.verdicts[slot.Name].check()
		if err == nil {
			err = s.open(p, slot)
		}
		s.keep(slot, sensor.State{}, err)
		waiting = waiting || !slot.decided
	}
	p.gathered = p.gathered || !waiting || overdue
	s.read(p, false)
	if p.gathered && !isClosed(p.ready) {
		close(p.ready)
	}
}

func (s *Sampler) open(p *poller, slot *slot) error {
	device, err := slot.Open()
	if err != nil {
		return err
	}
	slot.sensor = device
	p.opened++
	if slot.Energy {
		s.metered.Store(true)
	}
	if p == s.energy {
		s.sampled.Store(true)
	}
	return nil
}

func (p *poller) closeSensors() {
	for _, slot := range p.slots {
		if slot.sensor != nil {
			slot.sensor.Close()
		}
	}
}

// pause returns the time until the poller's next reading.
func (s *Sampler) pause(p *poller) time.Duration {
	if s.watchers.Load() > 0 || s.ledger.Clock.Idle(time.Since(s.start)) < s.linger {
		return p.busy
	}
	return p.rest
}

// read takes one reading of each sensor that is due, or of all.
func (s *Sampler) read(p *poller, all bool) {
	var counters []sensor.Counter
	for _, slot := range p.slots {
		if slot.sensor == nil || slot.Standby != "" && !slot.engaged || !all && time.Since(slot.readAt) < slot.Every {
			continue
		}
		slot.readAt = time.Now()
		reading, err := slot.sensor.Read()
		s.keep(slot, reading.State, err)
		counters = append(counters, reading.Counters...)
	}
	if p == s.energy {
		s.observe(counters)
	}
	s.publish(p == s.state)
	if p.gathered && s.engage(p) {
		s.read(p, false)
	}
}

// engage calls on the standbys of rails that have failed. They stay on, since a frozen rail thaws only now and then.
func (s *Sampler) engage(p *poller) (engaged bool) {
	for _, slot := range p.slots {
		if slot.Standby != "" && slot.sensor != nil && !slot.engaged && !s.ledger.Works(slot.Standby) {
			slot.engaged, engaged = true, true
		}
	}
	return engaged
}
