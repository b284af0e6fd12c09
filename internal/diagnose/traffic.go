package diagnose

import (
	"sync"
	"time"

	"asiai-proxy/internal/record"
)

// Enough for the requests that overlap one another, or come between two turns, in all but load tests.
const maxVisits = 256

// A visit is the time that a request spent at an engine.
type visit struct {
	engine, model, client string
	sent                  time.Time
	firstToken, ended     time.Time // zero while it runs; the first also if no token was seen
}

// traffic holds the latest visits, finished or not.
type traffic struct {
	mu     sync.Mutex
	visits [maxVisits]*visit
	next   int
}

func (t *traffic) arrive(rec *record.Record) *visit {
	v := &visit{engine: rec.Engine, model: rec.Model, client: rec.Client, sent: rec.Time}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.visits[t.next], t.next = v, (t.next+1)%maxVisits
	return v
}

func (t *traffic) leave(v *visit, rec *record.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	v.ended = rec.Ended()
	if rec.TTFTClientMs != nil {
		v.firstToken = rec.At(*rec.TTFTClientMs)
	}
	if rec.Outcome == record.Unreachable || rec.Outcome == record.EngineError && rec.TTFTClientMs == nil {
		v.engine = "" // refused, so it neither held the engine up nor touched its cache
	}
}

// others shows see the other visits to v's engine, the latest first.
func (t *traffic) others(v *visit, see func(*visit)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for age := 1; age <= maxVisits; age++ {
		other := t.visits[(t.next+maxVisits-age)%maxVisits]
		if other == nil {
			return
		}
		if other != v && other.engine == v.engine {
			see(other)
		}
	}
}

// from words whose request it was, if its client has a name.
func (v *visit) from() string {
	if v.client == "" {
		return ""
	}
	return " from " + v.client
}
