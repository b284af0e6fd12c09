package session

import (
	"context"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/warning"
)

// outlasting returns a context for work that an interrupt must not leave half done. Only Abandon ends it early.
func (s *Session) outlasting(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	go func() {
		select {
		case <-s.Abandon:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// LeavingAsFound runs work, and then gives each engine back the models that it held, also after an interrupt.
func (s *Session) LeavingAsFound(ctx context.Context, work func()) {
	defer s.Tell(event.Idle{})
	defer context.AfterFunc(ctx, func() { s.Tell(event.Stopping{}) })()
	work()
	s.endLastTurn(ctx)
	for _, sharing := range lo.PartitionBy(s.Standing(), (*Contender).server) {
		c, used := sharing[0], lo.Map(sharing, func(c *Contender, _ int) string { return c.Model })
		limited, cancel := s.outlasting(ctx, s.Timeout)
		err := c.Server.Restore(limited, c.Found, used, func(model string) {
			s.Tell(event.Restoring{Engine: c.Engine, Model: model})
		})
		cancel()
		if err != nil {
			s.Warnings.Add(warning.NotRestored.With(c.Engine, err))
		}
	}
}
