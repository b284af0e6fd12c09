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
	wake       chan struct{}
	jobs       chan func()
	ready      chan struct{} // closed after the first reading
	stopped    chan struct{}
}

func newPoller(busy, rest time.Duration) *poller {
	return &poller{
		busy: busy, rest: rest,
		wake: make(chan struct{}, 1), jobs: make(chan func()),
		ready: make(chan struct{}), stopped: make(chan struct{}),
	}
}

// nudge asks for a reading now, without waiting.
func (p *poller) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// do runs job on the poller's goroutine and waits for it, unless the poller or ctx ends first.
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
	opened := 0
	for _, slot := range p.slots {
		device, err := slot.Open()
		if err != nil {
			s.keep(slot, sensor.State{}, err)
			continue
		}
		defer device.Close()
		slot.sensor = device
		opened++
		if slot.Energy {
			s.metered.Store(true)
		}
	}
	if p == s.energy {
		s.sampled.Store(opened > 0)
	}
	s.read(p, true)
	close(p.ready)

	timer := time.NewTimer(s.pause(p))
	defer timer.Stop()
	for {
		if opened == 0 {
			timer.Stop()
		}
		select {
		case <-s.quit:
			return
		case job := <-p.jobs:
			job()
			continue
		case <-p.wake:
		case <-timer.C:
		}
		s.read(p, false)
		timer.Reset(s.pause(p))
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
	if s.engage(p) {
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
