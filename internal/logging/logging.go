// Package logging writes the program's messages for a person to read, each said once.
package logging

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"asiai-proxy/internal/localnet"
)

// New returns a logger that writes each message as a plain line. Messages are whole sentences,
// so attributes are not shown.
func New(w io.Writer) *slog.Logger { return slog.New(&plain{w: w}) }

type plain struct {
	mu sync.Mutex
	w  io.Writer
}

func (p *plain) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (p *plain) WithAttrs([]slog.Attr) slog.Handler               { return p }
func (p *plain) WithGroup(string) slog.Handler                    { return p }

func (p *plain) Handle(_ context.Context, r slog.Record) error {
	prefix := map[slog.Level]string{slog.LevelWarn: "warning: ", slog.LevelError: "error: "}[r.Level]
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := io.WriteString(p.w, prefix+r.Message+"\n")
	return err
}

// Sparse logs what clients can cause at any rate: each topic at most once in a quiet time.
// It writes from a goroutine of its own, so a blocked terminal holds up no request.
type Sparse struct {
	log  *slog.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

const quietTime = 10 * time.Minute

// NewSparse wraps a logger.
func NewSparse(log *slog.Logger) *Sparse { return &Sparse{log: log, last: map[string]time.Time{}} }

// Warn logs a warning. Topics must come from a fixed set.
func (s *Sparse) Warn(topic, message string) { s.say(slog.LevelWarn, topic, message) }

// Error logs an error. Topics must come from a fixed set.
func (s *Sparse) Error(topic, message string) { s.say(slog.LevelError, topic, message) }

func (s *Sparse) say(level slog.Level, topic, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last, said := s.last[topic]; !said || time.Since(last) > quietTime {
		s.last[topic] = time.Now()
		go s.log.Log(context.Background(), level, message)
	}
}

// An Outage logs a lasting fault once when it begins and once when it ends.
type Outage struct {
	Log  *slog.Logger
	What string // such as "Storing records"

	mu     sync.Mutex
	failed bool
}

// Report takes the result of the latest attempt.
func (o *Outage) Report(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case err != nil && !o.failed:
		o.Log.Warn(o.What + " fails: " + localnet.Explain(err.Error()) + ". Traffic is not affected.")
	case err == nil && o.failed:
		o.Log.Info(o.What + " works again.")
	}
	o.failed = err != nil
}
