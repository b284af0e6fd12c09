package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// Options are what every benchmark, and a validation, is told.
type Options struct {
	Engines   []string // names or kinds; empty for all
	Models    []string // each NAME or NAME@ENGINE; empty to choose one
	Runs      int
	MaxTokens int // caps every reply; 0 for each prompt's own limit
	Cooldown  time.Duration
	Timeout   time.Duration // the longest silence of an engine
	Force     bool
	Abandon   <-chan struct{} // if closed, the engines are not waited for to be as they were
	Progress  report.Terminal
	Warned    func(message string) // if set, hears of each warning that Progress has shown
}

// A Plan is one benchmark. The fields that are set decide its workload.
type Plan struct {
	Options
	Prompts []Prompt // empty for the workload's own

	ContextSizes []int
	Cache        bool

	Concurrency []int
	Rates       []float64
	Requests    int // in one run under load; 0 to suit the load
	SLO         SLO

	Recording *Recording
	Paced     bool
	MaxGap    time.Duration // the longest pause of a paced replay
	Cold      bool          // start each replayed prompt with one fresh string

	Power        bool
	PowerCommand []string // in place of sudo powermetrics
	BaselineFrom int64    // the first benchmark that counts as history
	NeedBaseline bool     // warn of a result that could not be checked against history
}

// The limits of a plan.
const (
	minContext     = 1 * kilo
	maxContext     = 128 * kilo
	maxConcurrency = 512
	minRate        = 0.01
	maxRate        = 100
	maxRequests    = 100_000
)

// A BadChoice is a mistake in what the user asked for.
type BadChoice struct{ error }

func badChoice(format string, args ...any) error { return BadChoice{fmt.Errorf(format, args...)} }

// ErrRefused is the cause of an error from the pre-flight check.
var ErrRefused = errors.New("not started")

// Check finds the user's mistakes.
func (o *Options) Check() error {
	switch {
	case o.Runs < 1 || o.Runs > MaxRuns:
		return badChoice("--runs is %d; give 1 to %d", o.Runs, MaxRuns)
	case o.MaxTokens < 0 || o.MaxTokens == 1 || o.MaxTokens > maxContext:
		return badChoice("--max-tokens is %d; give 2 to %d, since one token has no rate", o.MaxTokens, maxContext)
	case o.Timeout <= 0:
		return badChoice("--timeout must be more than 0")
	}
	return nil
}

// Check finds the user's mistakes, and puts the steps of a sweep in order.
func (p *Plan) Check() error {
	p.ContextSizes, p.Concurrency, p.Rates = ascending(p.ContextSizes), ascending(p.Concurrency), ascending(p.Rates)
	switch load := p.underLoad(); {
	case len(p.Concurrency) > 0 && len(p.Rates) > 0:
		return badChoice("--concurrency and --rate are two ways to load an engine; give one")
	case load && (p.Cache || len(p.ContextSizes) > 0):
		return badChoice("--concurrency and --rate do not go with --cache or --context-size; run them one after the other")
	case !load && (p.SLO != SLO{} || p.Requests != 0):
		return badChoice("--slo and --requests need --concurrency or --rate")
	case p.Cache && len(p.Prompts) > 0:
		return badChoice("--cache has a conversation of its own, and takes no --prompts")
	case slices.ContainsFunc(p.Concurrency, func(n int) bool { return n < 1 || n > maxConcurrency }):
		return badChoice("--concurrency takes counts from 1 to %d, such as 1,2,4,8", maxConcurrency)
	case slices.ContainsFunc(p.Rates, func(r float64) bool { return !(r >= minRate && r <= maxRate) }):
		return badChoice("--rate takes requests a second from %v to %v, such as 0.5,1,2", minRate, maxRate)
	case p.Requests < 0 || p.Requests > maxRequests:
		return badChoice("--requests is %d; give 1 to %d", p.Requests, maxRequests)
	case p.Requests > 0 && slices.ContainsFunc(p.Concurrency, func(n int) bool { return n > p.Requests }):
		return badChoice("--requests is %d, too few for the highest --concurrency", p.Requests)
	}
	return p.Options.Check()
}

func (p *Plan) underLoad() bool { return len(p.Concurrency)+len(p.Rates) > 0 }

func ascending[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// limit returns a reply's token limit under --max-tokens.
func (o *Options) limit(tokens int) int { return min(tokens, cmp.Or(o.MaxTokens, tokens)) }

// ParseContextSizes reads sizes such as 4096, 4k and 32K.
func ParseContextSizes(texts []string) (sizes []int, err error) {
	for _, given := range texts {
		digits, inKilo := strings.CutSuffix(strings.ToLower(strings.TrimSpace(given)), "k")
		size, err := strconv.ParseFloat(digits, 64)
		if inKilo {
			size *= kilo
		}
		if err != nil || size < minContext || size > maxContext || size != math.Trunc(size) {
			return nil, badChoice("--context-size %q: give tokens from 1k to 128k, such as 4k or 1k,8k,32k", given)
		}
		sizes = append(sizes, int(size))
	}
	return sizes, nil
}

// ParseSLO reads terms such as ttft=2s and tps=20.
func ParseSLO(terms []string) (slo SLO, err error) {
	for _, term := range terms {
		key, value, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(term, " ", "")), "=")
		wait, _ := time.ParseDuration(value) // what does not parse is 0, and refused
		speed, _ := strconv.ParseFloat(value, 64)
		switch {
		case key == "ttft" && wait >= time.Microsecond:
			slo.TTFTMs = record.Millis(wait)
		case key == "tps" && speed > 0 && !math.IsInf(speed, 0):
			slo.TokPerSec = speed
		default:
			return slo, badChoice("--slo %q: give ttft=TIME, tps=SPEED or both, such as ttft=2s,tps=20", term)
		}
	}
	return slo, nil
}
