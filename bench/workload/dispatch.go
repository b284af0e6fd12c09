package workload

import (
	"context"
	"fmt"
	"sync"
	"time"

	"asiai-proxy/bench/plan"
)

// Dispatch starts request i when it is due and one of the streams is free, and waits for them all.
// With 0 streams nothing holds a request back: a slow engine cannot delay the schedule, and one
// that falls hopelessly behind ends it.
func Dispatch(ctx context.Context, requests, streams int, due func(i int) time.Duration, send func(ctx context.Context, i int) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var all sync.WaitGroup
	scheduled := streams == 0
	if scheduled {
		streams = plan.MaxConcurrency
	}
	busy, began := make(chan struct{}, streams), time.Now()
	for i := 0; i < requests && Sleep(ctx, due(i)-time.Since(began)); i++ {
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

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
