// Package plan holds what a benchmark is asked to do, as plain data, and checks it.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"asiai-proxy/internal/text"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/recording"
)

// Options are what every benchmark, and a validation, is told.
type Options struct {
	Engines    []string // names or kinds; empty for all
	Models     []string // each NAME or NAME@ENGINE; empty to choose one
	Runs       int      // rounds
	MostRuns   int      // rounds are added up to this while a verdict is undecided
	MaxTokens  int      // caps every reply; 0 for each prompt's own limit
	Cooldown   time.Duration
	Timeout    time.Duration // the longest silence of an engine
	Patience   time.Duration // the longest wait for other work on the machine to end
	Force      bool
	IgnoreLoad bool // of other programs
}

// A Plan is one benchmark. The fields that are set decide its workload. Nothing changes it once it runs.
type Plan struct {
	Options
	Prompts []Prompt // empty for the workload's own

	ContextSizes []int
	Cache        bool

	Concurrency []int
	Rates       []float64
	Requests    int // in one run under load; 0 to suit the load
	SLO         result.SLO

	Recording *recording.Recording
	Paced     bool
	MaxGap    time.Duration // the longest pause of a paced replay
	Cold      bool          // start each replayed prompt with one fresh string

	Label        string
	Power        bool
	PowerCommand []string // in place of sudo powermetrics
	BaselineFrom int64    // the first benchmark that counts as history
	NeedBaseline bool     // warn of a result that could not be checked against history
}

// The limits of a plan.
const (
	minContext     = 1 * result.Kilo
	MaxContext     = 128 * result.Kilo
	MaxConcurrency = 512
	minRate        = 0.01
	maxRate        = 100
	maxRequests    = 100_000
)

// A BadChoice is a mistake in what the user asked for.
type BadChoice struct{ error }

func BadChoicef(format string, args ...any) error { return BadChoice{fmt.Errorf(format, args...)} }

// Check finds the user's mistakes.
func (o Options) Check() error {
	switch {
	case o.Runs < 1 || o.Runs > result.MaxRuns:
		return BadChoicef("--runs is %d; give 1 to %d", o.Runs, result.MaxRuns)
	case o.MaxTokens < 0 || o.MaxTokens == 1 || o.MaxTokens > MaxContext:
		return BadChoicef("--max-tokens is %d; give 2 to %d, since one token has no rate", o.MaxTokens, MaxContext)
	case o.Timeout <= 0:
		return BadChoicef("--timeout must be more than 0")
	}
	return nil
}

// Check finds the user's mistakes.
func (p Plan) Check() error {
	switch load := p.UnderLoad(); {
	case len(p.Concurrency) > 0 && len(p.Rates) > 0:
		return BadChoicef("--concurrency and --rate are two ways to load an engine; give one")
	case load && (p.Cache || len(p.ContextSizes) > 0):
		return BadChoicef("--concurrency and --rate do not go with --cache or --context-size; run them one after the other")
	case !load && (p.SLO != result.SLO{} || p.Requests != 0):
		return BadChoicef("--slo and --requests need --concurrency or --rate")
	case p.Cache && len(p.Prompts) > 0:
		return BadChoicef("--cache has a conversation of its own, and takes no --prompts")
	case slices.ContainsFunc(p.Concurrency, func(n int) bool { return n < 1 || n > MaxConcurrency }):
		return BadChoicef("--concurrency takes counts from 1 to %d, such as 1,2,4,8", MaxConcurrency)
	case slices.ContainsFunc(p.Rates, func(r float64) bool { return !(r >= minRate && r <= maxRate) }):
		return BadChoicef("--rate takes requests a second from %v to %v, such as 0.5,1,2", minRate, maxRate)
	case p.Paced && !p.Recording.IsTimed():
		return BadChoicef(`--pace needs a "time" on every line, as ` + "`serve --record` writes it")
	case text.Name(p.Label) != p.Label:
		return BadChoicef("--label takes one short line of text")
	case p.Requests < 0 || p.Requests > maxRequests:
		return BadChoicef("--requests is %d; give 1 to %d", p.Requests, maxRequests)
	case p.Requests > 0 && slices.ContainsFunc(p.Concurrency, func(n int) bool { return n > p.Requests }):
		return BadChoicef("--requests is %d, too few for the highest --concurrency", p.Requests)
	}
	return p.Options.Check()
}

// UnderLoad reports whether requests are to overlap.
func (p Plan) UnderLoad() bool { return len(p.Concurrency)+len(p.Rates) > 0 }

// Limit returns a reply's token limit under --max-tokens.
func (o Options) Limit(tokens int) int { return min(tokens, cmp.Or(o.MaxTokens, tokens)) }
