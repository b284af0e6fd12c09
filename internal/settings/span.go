package settings

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Span is a flag for a length of time that also takes days: 90m, 24h, 7d.
type Span time.Duration

const (
	day      = 24 * time.Hour
	mostDays = 1e5 // a Duration holds little more
)

// Set implements pflag.Value.
func (s *Span) Set(text string) error {
	text = strings.ToLower(text)
	length, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days float64
		days, err = strconv.ParseFloat(number, 64)
		length = time.Duration(min(days, mostDays) * float64(day))
	}
	if err != nil || length <= 0 {
		return fmt.Errorf("%q is no length of time; give one such as 90m, 24h or 7d", text)
	}
	*s = Span(length)
	return nil
}

func (s *Span) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

// Type implements pflag.Value.
func (*Span) Type() string { return "span" }

// Start returns the instant that lies the span before now, or the zero time if it is not set.
func (s *Span) Start() time.Time {
	if *s == 0 {
		return time.Time{}
	}
	return time.Now().Add(-time.Duration(*s))
}
