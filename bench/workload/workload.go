// Package workload holds the kinds of benchmark. Each has a file, with all that is its own: the
// requests that it makes, the rules by which its runs are judged, and its tables and charts.
package workload

import (
	"context"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
)

// A Workload is one kind of benchmark.
type Workload struct {
	Name result.Workload
	result.Rules

	Script func(plan.Plan) Script
	// Every workload but the standard one has these two.
	isFor func(plan.Plan) bool
	made  func(result.Point, *result.Run) bool // tells it from the others by a first run alone

	Title, PointTitle string // the first is empty for the standard one
	ShowsServerTTFT   bool
	Describe          func(*sheet.Sheet)
}

// Standard names the methodology's workload.
const Standard result.Workload = "standard"

// find returns the first workload that matches, or else the standard one. The more particular ones come first.
func find(matches func(Workload) bool) Workload {
	return lo.FindOrElse([]Workload{replay(), arrivals(), concurrency(), cache(), depth()}, standard(), matches)
}

// For returns the workload that a plan asks for.
func For(p plan.Plan) Workload { return find(func(w Workload) bool { return w.isFor(p) }) }

// Of returns the workload of a report.
func Of(r *result.Report) Workload {
	return find(func(w Workload) bool { return w.Name == r.Kind() })
}

// ThatMade returns the workload whose first run this is.
func ThatMade(at result.Point, first *result.Run) Workload {
	return find(func(w Workload) bool { return w.made(at, first) })
}

// A Script is the requests that a workload makes under one plan.
type Script struct {
	Points []result.Point
	// Tokens returns the most output that a trial at the point asks for.
	Tokens func(result.Point) int
	// Prepare makes any requests that are not measured, once for each contender and point, and returns what makes the measured ones.
	Prepare func(context.Context, Trial) (Measure, error)

	// These are for prompts that the workload did not make up.
	Model         string // that they were meant for
	ContextLength int    // for the warm-up, or the first request would be timed with a reload
	Warnings      warning.List
	// ReadBy is set if an engine may have the prompts in its cache. It reports whether a model is known to have read them.
	ReadBy func(model string) bool
}

// A Measure makes the runs of a trial.
type Measure func(context.Context, Trial) error

// A Trial is one contender at one point in one round.
type Trial struct {
	result.Subject
	Kind     engine.Kind
	Round    int    // from 1
	IsRepeat bool   // of a trial that was disturbed
	Seed     uint64 // of its wording: new in each round, and the same for every contender
	Runner
}

// A Runner makes the requests of a trial.
type Runner interface {
	// Measure makes one run, whose Prompt, PromptDigest, Run and MaxTokens are set, and returns when its
	// reply has ended. An error ends the trial; a request that merely failed is a dropped run.
	Measure(context.Context, *result.Run, Request) error
	// BeginSizing returns the context length that the model is loaded with, or 0 if that is not known.
	BeginSizing(context.Context) int
	// Count makes a request that is no run, and returns the tokens of its prompt, or 0 if the engine gives none.
	Count(context.Context, dialect.Call) (int, error)
}

// A Request is the call of one run.
type Request struct {
	dialect.Call
	Cold  bool             // no cache can know the prompt
	Reply *strings.Builder // if set, gets the reply's text
}

func (t Trial) chat(maxTokens int, messages ...dialect.Message) dialect.Call {
	return t.Kind.Chat(t.Model, maxTokens, t.ContextSize, messages...)
}
