package warning

import (
	"errors"
	"fmt"
)

// A Cause is what is known of why an engine failed. It decides the advice.
type Cause uint8

// The causes.
const (
	Unknown Cause = iota
	Silence
	SmallContext
)

// Because gives a warning of a failure the advice that fits its cause.
func (k Kind) Because(c Cause) Kind {
	switch c {
	case Silence:
		return k.advising("If it is only slow, raise --timeout.")
	case SmallContext:
		return k.advising("Start the engine with a larger context, or ask for less.")
	default:
		return k
	}
}

type failure struct {
	error
	cause Cause
}

// Errorf returns an error whose cause CauseOf finds, however it is wrapped.
func (c Cause) Errorf(format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), c}
}

// CauseOf returns the cause that an error was given.
func CauseOf(err error) Cause {
	found, _ := errors.AsType[failure](err)
	return found.cause
}
