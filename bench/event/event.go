// Package event holds what a benchmark or a validation tells of itself while it runs.
package event

import (
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
)

// An Event is one of the types below.
type Event any

// A Listener may be called from several goroutines at once.
type Listener func(Event)

// The steps.
type (
	Chose          struct{ Model string } // since the user named none
	WarmingUp      struct{ result.Contender }
	Sizing         struct{ result.Subject }
	Unloaded       struct{ result.Contender }
	StaysLoaded    struct{ result.Contender }
	AwaitingMemory struct{}
	CoolingDown    struct{}
	AwaitingQuiet  result.Disturbance
	Restoring      struct{ result.Contender }
	CheckingTruth  struct{ Streams int }
	Stopping       struct{} // after an interrupt
	Idle           struct{} // no step is under way
)

// Running begins a run. In a validation it has no Prompt.
type Running struct {
	result.Subject
	Prompt  string
	Run, Of int
}

// Planned starts the count of the work to do, in units of roughly one output token.
type Planned struct {
	Work   float64
	Pauses time.Duration
}

// Extended adds to what was planned.
type Extended struct {
	Planned
	Why Reason
}

// A Reason says why there is more to do.
type Reason uint8

// The reasons.
const (
	Repeating  Reason = iota // a disturbed turn
	Undecided                // between the contenders
	Confirming               // a regression
)

// The course of the work.
type (
	Resumed struct{} // after a warm-up or a pause
	Worked  float64
	Skipped float64
	Paused  time.Duration
)

// Trouble that the user should know of while there is still time to stop and mend it.
type (
	Warned       warning.Warning // which is in the report as well
	StoringFails struct{ Err error }
)
