package proxy

import (
	"cmp"
	"time"
)

const (
	maxHead     = 64 << 10 // of a request or a response, and of trailers
	dialTimeout = 10 * time.Second
)

// DefaultAllBodies is by far the most memory that clients can make the proxy hold.
const DefaultAllBodies = 512 << 20

// Limits bound what clients can make the proxy hold. A zero field takes its default.
// Nothing limits how long an engine may take.
type Limits struct {
	Body        int           // a request for tokens, which is held until it is sent; other bodies stream
	AllBodies   int64         // all those held at one time
	Connections int           // from clients
	Stall       time.Duration // a client that neither sends nor reads for this long is dropped
}

func (l *Limits) setDefaults() {
	*l = Limits{
		Body: cmp.Or(l.Body, 128<<20), AllBodies: cmp.Or(l.AllBodies, DefaultAllBodies),
		Connections: cmp.Or(l.Connections, 4096), Stall: cmp.Or(l.Stall, 5*time.Minute),
	}
}
