// Package sensor defines what a hardware sensor reports, whatever the platform.
package sensor

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"
)

// A Probe knows how to reach one sensor.
type Probe struct {
	Name string
	// Native marks a sensor that calls a C library, and so is tried in another process first.
	Native bool
	// Energy marks a sensor that gives Counters. Those are read often, and apart from the
	// others, so that a slow thermometer cannot delay them.
	Energy bool
	// Often has a sensor without Counters read along with those, since a request's figure needs a reading near each of its ends.
	Often bool
	// Standby names a rail that this sensor only estimates. It is not read until that rail has failed otherwise.
	Standby string
	// Every is the least time between two background readings of a costly sensor.
	Every time.Duration
	Open  func() (Sensor, error)
}

// A Sensor is opened, read, dumped and closed on a single goroutine.
type Sensor interface {
	Read() (Reading, error)
	// Dump prints the raw values behind a Reading.
	Dump(w *bytes.Buffer)
	Close()
}

// A Reading is what one sensor saw. It fills only the fields that it knows.
type Reading struct {
	Counters []Counter
	State
}

// The power rails. No rail contains another, so they add up.
const (
	GPU  = "gpu"
	CPU  = "cpu"
	ANE  = "ane"  // Apple's neural engine
	DRAM = "dram" // the memory chips
	DCS  = "dcs"  // Apple's memory controller
	SoC  = "soc"  // an AMD APU, whose one sensor covers CPU and GPU
)

// System is the Counter.Rail of the whole machine. It contains the others, and is kept apart from them.
const System = "system"

// A Counter is a running total of energy. A rail is the sum of its counters of one Rank.
type Counter struct {
	ID     string // unique within Source
	Source string
	Rail   string
	Rank   int       // where a rail is measured in several ways, the lowest that has a figure counts
	Joules float64   // a fall means that the counter was reset, and NaN that it has no value
	At     time.Time // when the hardware last updated Joules
	// Lag is how far At may be off, for hardware that moves in steps and does not date them.
	Lag time.Duration
}

// A Problem is an error that a user may be able to mend.
type Problem struct {
	Err error
	Fix string
	// Absent says that the machine has no such hardware, so nothing is broken.
	Absent bool
}

func (p *Problem) Error() string { return p.Err.Error() }
func (p *Problem) Unwrap() error { return p.Err }

// Absent reports hardware that this machine does not have.
func Absent(reason, fix string) error {
	return &Problem{Err: errors.New(reason), Fix: fix, Absent: true}
}

// An Integrator makes an energy counter of a sensor that gives only watts.
type Integrator struct {
	joules, watts float64
	at            time.Time
}

// IntegratorLag is the Counter.Lag of integrated watts, which drivers average before giving them.
const IntegratorLag = 500 * time.Millisecond

// Add takes a reading and returns the joules since the first, by the trapezoid rule.
func (i *Integrator) Add(at time.Time, watts float64) float64 {
	if !i.at.IsZero() {
		i.joules += (i.watts + watts) / 2 * at.Sub(i.at).Seconds()
	}
	i.at, i.watts = at, watts
	return i.joules
}

// Func makes a Sensor of a function that holds nothing and whose State is all there is to dump.
type Func func() (State, error)

// Read calls the function.
func (f Func) Read() (Reading, error) {
	state, err := f()
	return Reading{State: state}, err
}

// Dump prints the State as JSON.
func (f Func) Dump(w *bytes.Buffer) {
	if state, err := f(); err == nil {
		_ = json.NewEncoder(w).Encode(state) // a buffer takes everything
	}
}

// Close does nothing.
func (Func) Close() {}

// A Holding is a Func with something to release.
type Holding struct {
	Func
	Release func()
}

// Close releases it.
func (h Holding) Close() { h.Release() }
