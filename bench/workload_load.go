package bench

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// loadWorkload keeps several requests with the engine: a fixed number at once, or as many as a
// schedule of arrivals brings.
type loadWorkload struct{ *Plan }

const (
	loadTokens = 128
	// A run at a given rate lasts this long unless --requests says otherwise.
	rateSeconds = 10
)

func (loadWorkload) kind() Workload { return Concurrency }

func (w loadWorkload) points() (points []Point) {
	for _, streams := range w.Concurrency {
		points = append(points, Point{Concurrency: streams})
	}
	for _, rate := range w.Rates {
		points = append(points, Point{Rate: rate})
	}
	return points
}

// requests returns how many make one run. With the default runs, the least gives a p90.
func (w loadWorkload) requests(p Point) int {
	if w.Requests > 0 {
		return w.Requests
	}
	return max(4, 2*p.Concurrency, int(p.Rate*rateSeconds))
}

func (w loadWorkload) prompts() []Prompt { return w.promptsOr(standardPrompts(), loadTokens) }

func (w loadWorkload) tokens(p Point) (tokens int) {
	prompts := w.prompts()
	for i := range w.requests(p) {
		tokens += w.Runs * prompts[i%len(prompts)].MaxTokens
	}
	return tokens
}

func (w loadWorkload) prepare(_ context.Context, t *trial) (func(context.Context) error, error) {
	prompts, requests := w.prompts(), w.requests(t.Point)
	mix := digest(prompts, requests) // a run's total speed depends on all of it
	due := func(int) time.Duration { return 0 }
	if t.Rate > 0 {
		due = func(i int) time.Duration { return time.Duration(float64(i) / t.Rate * float64(time.Second)) }
	}
	return func(ctx context.Context) error {
		for number := 1; number <= w.Runs; number++ {
			err := dispatch(ctx, requests, t.Concurrency, due, func(ctx context.Context, i int) error {
				prompt := prompts[i%len(prompts)]
				run := prompt.run(number)
				run.PromptDigest = mix
				return t.measure(ctx, run, t.chat(prompt.MaxTokens, user(fresh()+prompt.Text)), true)
			})
			if err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// dispatch starts request i when it is due and one of the streams is free, and waits for them all.
// With 0 streams nothing holds a request back: a slow engine cannot delay the schedule, and one
// that falls hopelessly behind ends it.
func dispatch(ctx context.Context, requests, streams int, due func(i int) time.Duration, send func(ctx context.Context, i int) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var all sync.WaitGroup
	scheduled := streams == 0
	if scheduled {
		streams = maxConcurrency
	}
	busy, began := make(chan struct{}, streams), time.Now()
	for i := 0; i < requests && sleep(ctx, due(i)-time.Since(began)); i++ {
		if scheduled && len(busy) == streams {
			stop(fmt.Errorf("it fell %d requests behind", streams))
			break
		}
		busy <- struct{}{}
		all.Go(func() {
			defer func() { <-busy }()
			if err := send(ctx, i); err != nil {
				stop(err)
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}
