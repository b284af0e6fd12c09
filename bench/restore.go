package bench

import (
	"context"
	"time"

	"asiai-proxy/internal/engine"
)

// outlasting returns a context for work that an interrupt must not leave half done. Only Abandon ends it early.
func (s *session) outlasting(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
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

// isUsersOwn reports whether LM Studio still holds the model as the user loaded it, with settings that no call can give.
func (c *contender) isUsersOwn() bool {
	return c.kind == engine.LMStudio && c.found.Holds(c.Model) && c.engine.State().HoldsAs(c.found.Find(c.Model))
}

// leavingAsFound runs work, and then gives each engine back the models that it held, also after an interrupt.
func (s *session) leavingAsFound(ctx context.Context, work func()) {
	defer s.progress.close()
	defer context.AfterFunc(ctx, func() {
		s.progress.say("Stopping, and leaving the engines as they were; Ctrl-C again skips that.")
	})()
	work()
	for _, sharing := range groupBy(s.contenders, func(c *contender) *engine.Engine { return c.engine }) {
		var used []string
		for _, c := range sharing {
			used = append(used, c.Model)
		}
		c := sharing[0]
		limited, cancel := s.outlasting(ctx, s.Timeout)
		err := c.engine.Restore(limited, c.found, used, func(model string) { s.progress.show("Putting back " + c.Engine + " " + model) })
		cancel()
		if err != nil {
			s.warn("not_restored", "%s is not as it was found: %v. Load what you need again.", c.Engine, err)
		}
	}
}
