package result

import (
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// A Contender is one model on one engine.
type Contender struct {
	Engine  string `json:"engine"`
	Model   string `json:"model"`
	Variant string `json:"variant,omitempty"` // tells apart the ways in which one engine was started
}

func (c Contender) String() string {
	return strings.Join(lo.Compact([]string{c.Engine, c.Model, c.Variant}), " ")
}

// Kilo is the k of a context size.
const Kilo = 1024

// A Point is one step of a sweep. It is zero in a workload that sweeps nothing.
type Point struct {
	ContextSize int     `json:"context_size,omitempty"` // tokens, prompt and reply together
	Concurrency int     `json:"concurrency,omitempty"`
	Rate        float64 `json:"rate,omitempty"` // arrivals a second
}

// Size returns the point's place on an axis.
func (p Point) Size() float64 { return float64(p.ContextSize+p.Concurrency) + p.Rate }

// Amount is String without a unit.
func (p Point) Amount() string {
	switch {
	case p == Point{}:
		return ""
	case p.ContextSize > 0 && p.ContextSize%Kilo == 0:
		return strconv.Itoa(p.ContextSize/Kilo) + "k"
	}
	return strconv.FormatFloat(p.Size(), 'f', -1, 64)
}

func (p Point) String() string {
	switch {
	case p.Concurrency > 0:
		return p.Amount() + " at once"
	case p.Rate > 0:
		return p.Amount() + " req/s"
	}
	return p.Amount()
}

// A Subject is what one result is about.
type Subject struct {
	Contender
	Point
}

func (s Subject) String() string {
	if s.Point == (Point{}) {
		return s.Contender.String()
	}
	return s.Contender.String() + " (" + s.Point.String() + ")"
}
