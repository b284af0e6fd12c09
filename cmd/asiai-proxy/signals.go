package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// firstSignal returns a context that ends when the program is told to stop, or its terminal is closed.
func firstSignal() context.Context {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // under nohup it is
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, _ := signal.NotifyContext(context.Background(), stops...) // it lasts as long as the process
	return ctx
}

// untilNextSignal outlasts ctx, until the user insists. A closing terminal may hang up twice, so that does not count.
func untilNextSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
}

// secondSignal is closed at the signal after the one that ends ctx.
func secondSignal(ctx context.Context) <-chan struct{} {
	insisted := make(chan struct{})
	context.AfterFunc(ctx, func() {
		// Wrappers such as timeout signal the process and then its group, which is one wish.
		time.Sleep(250 * time.Millisecond)
		next, stop := untilNextSignal(ctx)
		defer stop()
		<-next.Done()
		close(insisted)
	})
	return insisted
}
