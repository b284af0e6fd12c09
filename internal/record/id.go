package record

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"time"
)

// An id is the request's time in microseconds, followed by bits that tell processes apart.
// Ids therefore sort by time, and the store needs no index besides its key.
const processBits = 10

var ids struct {
	sync.Mutex
	last    int64
	process int64
}

// NewID returns the id of a request sent at t.
func NewID(t time.Time) string {
	micros := t.UnixMicro()
	ids.Lock()
	if ids.last == 0 {
		ids.process = rand.Int64N(1 << processBits)
	}
	// Step past an id just given out, but follow a clock that was set back.
	if behind := ids.last - micros; behind >= 0 && behind < time.Minute.Microseconds() {
		micros = ids.last + 1
	}
	ids.last = micros
	key := micros<<processBits | ids.process
	ids.Unlock()
	return strconv.FormatInt(key, 16)
}

// Key returns an id as the number it spells.
func Key(id string) (int64, error) { return strconv.ParseInt(id, 16, 64) }

// FirstKey returns the lowest key of a request sent at t or later.
func FirstKey(t time.Time) int64 { return max(t.UnixMicro(), 0) << processBits }
