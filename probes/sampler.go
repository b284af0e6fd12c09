// Package probes reads the machine's power, heat and memory in the background, and gives each
// request its part of them. It needs neither cgo nor root. docs/sensors.md has the formulas.
package probes

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"asiai-proxy/probes/energy"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sensor"
)

// Host identifies the machine.
type Host = sensor.Host

// A Sampler reads the sensors: often while requests run, seldom at rest. It is safe for
// concurrent use.
type Sampler struct {
	config  Config
	start   time.Time
	linger  time.Duration
	ledger  *energy.Ledger
	system  *energy.Ledger // of the whole machine's watts, which are no rail
	host    func() Host
	machine *process.Machine

	verdicts   map[string]*verdict // by the names of Config.native
	stopTrials func()

	slots         []*slot
	energy, state *poller
	metered       atomic.Bool  // an energy sensor opened
	sampled       atomic.Bool  // any sensor of the energy poller did
	watchers      atomic.Int32 // open Watches
	quit          chan struct{}
	closing       sync.Once

	mu         sync.RWMutex
	readAt     time.Time
	latest     sensor.State
	conditions conditionLog
	activity   activityLog
}

// Open starts a Sampler and returns at once; the sensors open in the background. One that is
// missing, broken or fails its trial costs its own readings only, and Health tells why.
func Open(config Config) *Sampler {
	config = config.withDefaults()
	s := &Sampler{
		config:   config,
		start:    time.Now(),
		linger:   lingerIntervals * config.Interval,
		ledger:   energy.NewLedger(config.Interval),
		system:   energy.NewLedger(config.Interval),
		activity: activityLog{gpus: map[string]*gpuLog{}},
		host:     sync.OnceValue(config.host),
		machine:  &process.Machine{Root: config.Root},
		energy:   newPoller(config.Interval, energyRestCadence*config.Interval),
		state:    newPoller(stateCadence*config.Interval, stateRestCadence*config.Interval),
		verdicts: map[string]*verdict{},
		quit:     make(chan struct{}),
	}
	for _, probe := range config.probes() {
		slot, p := &slot{Probe: probe}, s.state
		if probe.Energy || probe.Often {
			p = s.energy
		}
		s.slots, p.slots = append(s.slots, slot), append(p.slots, slot)
	}
	s.stopTrials = s.startTrials()
	go s.run(s.energy)
	go func() {
		s.host()
		s.run(s.state)
	}()
	return s
}

// Close stops the readings and releases the sensors. Windows can still be filled afterwards.
// A driver that hangs is given up on, so that it cannot keep the program from ending.
func (s *Sampler) Close() {
	s.closing.Do(func() { close(s.quit) })
	s.stopTrials()
	ctx, cancel := context.WithTimeout(context.Background(), FullPatience)
	defer cancel()
	for _, p := range s.pollers() {
		select {
		case <-p.stopped:
		case <-ctx.Done():
		}
	}
}

// Host identifies the machine.
func (s *Sampler) Host() Host { return s.host() }

func (s *Sampler) pollers() [2]*poller { return [2]*poller{s.energy, s.state} }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *Sampler) keep(slot *slot, state sensor.State, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot.state, slot.err = state, err
	s.activity.add(time.Since(s.start), state)
}

func (s *Sampler) observe(counters []sensor.Counter) {
	var rails, system []energy.Update
	for _, c := range counters {
		update := energy.Update{ID: c.ID, Source: c.Source, Rail: c.Rail, Rank: c.Rank, Joules: c.Joules, At: c.At.Sub(s.start), Lag: c.Lag}
		if c.Rail == sensor.System {
			system = append(system, update)
		} else {
			rails = append(rails, update)
		}
	}
	now := time.Since(s.start)
	s.system.Observe(now, system)
	s.ledger.Observe(now, rails) // last, since windows settle by it
}

// publish joins what the sensors last said.
func (s *Sampler) publish(conditionIsFresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var state sensor.State
	for _, slot := range s.slots {
		state.Add(slot.state)
	}
	slices.Sort(state.ThrottleReasons)
	state.ThrottleReasons = slices.Compact(state.ThrottleReasons)
	s.latest, s.readAt = state, time.Now()
	if conditionIsFresh {
		s.conditions.add(s.readAt.Sub(s.start), state.Condition)
	}
}
