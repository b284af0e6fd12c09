package bench

import (
	"context"
	"strconv"
	"time"
)

// linePrefix and its line number name a request's run.
const linePrefix = "line "

// replayWorkload sends a recording's requests once each: one after another, or at their recorded times.
type replayWorkload struct{ *Plan }

func (replayWorkload) kind() Workload  { return Replay }
func (replayWorkload) points() []Point { return []Point{{}} }

func (w replayWorkload) tokens(Point) (tokens int) {
	for _, request := range w.Recording.requests {
		tokens += w.limit(request.maxTokens)
	}
	return tokens
}

func (w replayWorkload) prepare(_ context.Context, t *trial) (func(context.Context) error, error) {
	requests := w.Recording.requests
	streams, due := 1, make([]time.Duration, len(requests))
	if w.Paced {
		streams = 0
		for i := 1; i < len(requests); i++ {
			due[i] = due[i-1] + min(requests[i].Time.Sub(requests[i-1].Time), w.MaxGap)
		}
	}
	// One opening for the whole pass: requests share prefixes with each other as they did, and with nothing older.
	var opening string
	if w.Cold {
		opening = fresh()
	}
	runs := make([]*Run, len(requests))
	for i, request := range requests {
		runs[i] = Prompt{linePrefix + strconv.Itoa(request.line), request.digest, w.limit(request.maxTokens)}.run(1)
		runs[i].ExpectedPromptTokens = request.PromptTokens
	}
	if w.mayFindCached() {
		t.abandonIfCached(runs)
	}
	return func(ctx context.Context) error {
		return dispatch(ctx, len(requests), streams, func(i int) time.Duration { return due[i] }, func(ctx context.Context, i int) error {
			return t.measure(ctx, runs[i], requests[i].callTo(t.contender, runs[i].MaxTokens, opening), false)
		})
	}, nil
}
