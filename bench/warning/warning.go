// Package warning holds every warning that a benchmark, a comparison or a validation can give.
package warning

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// A Warning says what was seen and what to do about it. Its code is stable.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// A List holds no warning twice.
type List []Warning

// Add appends a warning that is new.
func (l *List) Add(w Warning) {
	if !slices.Contains(*l, w) {
		*l = append(*l, w)
	}
}

// A Kind is one of the warnings in kinds.go. No other package can make one.
type Kind struct{ code, seen, advice string }

var titles = map[string]string{}

func define(code, title, seen, advice string) Kind {
	titles[code] = title
	return Kind{code, seen, advice}
}

// Titles returns every code, with its name in a few words.
func Titles() map[string]string { return maps.Clone(titles) }

// Code is the same for kinds that differ only in their words.
func (k Kind) Code() string { return k.code }

// With words the warning. The facts are those that its text in kinds.go asks for, in order.
func (k Kind) With(facts ...any) Warning {
	return Warning{k.code, fmt.Sprintf(k.seen+" "+k.advice, facts...)}
}

func (k Kind) seeing(seen string) Kind     { return Kind{k.code, seen, k.advice} }
func (k Kind) advising(advice string) Kind { return Kind{k.code, k.seen, advice} }

// Facts that are not worded as fmt would.
type (
	Runs     int
	Requests int
	Streams  int
	Percent  float64
	Share    float64 // from 0 to 1
	Rails    []record.Rails
)

func (n Runs) String() string     { return report.Count(int(n), "run") }
func (n Requests) String() string { return report.Count(int(n), "request") }
func (n Streams) String() string  { return report.Count(int(n), "stream") }
func (p Percent) String() string  { return report.Percent(float64(p)) }
func (s Share) String() string    { return report.Share(float64(s)) }

func (sets Rails) String() string {
	return strings.Join(lo.Map(sets, func(rails record.Rails, _ int) string { return report.Rails(rails) }), " and ")
}
