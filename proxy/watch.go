package proxy

import (
	"slices"
	"sync"
	"time"
)

// How soon a client's leaving is noticed while nothing is being written to it, as during a prefill.
const sweepInterval = 50 * time.Millisecond

// A watch knows the exchanges under way. One goroutine looks at all their clients in turn, which
// costs a request nothing, where a goroutine each would cost a wake-up at both ends.
type watch struct {
	pool *pool

	mu       sync.Mutex
	live     []*exchange
	sweeping bool
	closed   bool
	running  sync.WaitGroup
}

// add starts watching x, and reports false once the server has shut down.
func (w *watch) add(x *exchange) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return false
	}
	w.live = append(w.live, x)
	w.running.Add(1)
	if !w.sweeping {
		w.sweeping = true
		go w.sweep()
	}
	return true
}

// countIn raises the concurrency of x, and of the others that its engine is working on.
func (w *watch) countIn(x *exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	x.generating.Store(true)
	var together int32
	for _, other := range w.live {
		if other.generating.Load() && other.engine == x.engine {
			together++
		}
	}
	for _, other := range w.live {
		if other.generating.Load() && other.engine == x.engine && other.concurrency.Load() < together {
			other.concurrency.Store(together)
		}
	}
}

// remove returns once no sweep can touch x any more.
func (w *watch) remove(x *exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	at, last := slices.Index(w.live, x), len(w.live)-1
	w.live[at], w.live[last] = w.live[last], nil
	w.live = w.live[:last]
	w.running.Done()
}

// sweep runs while there is anything to look after, so an idle proxy has no timer.
func (w *watch) sweep() {
	for {
		time.Sleep(sweepInterval)
		idle := w.pool.closeIdle(maxEngineIdle)
		w.mu.Lock()
		for _, x := range w.live {
			x.checkClient()
		}
		// A connection returns to the pool before its exchange is removed, so the count is looked at again.
		w.sweeping = len(w.live) > 0 || idle > 0 || w.pool.closeIdle(maxEngineIdle) > 0
		again := w.sweeping
		w.mu.Unlock()
		if !again {
			return
		}
	}
}

// cutAll ends every exchange and waits for their records.
func (w *watch) cutAll() {
	w.mu.Lock()
	w.closed = true
	for _, x := range w.live {
		x.abort(errShutdown)
		x.client.reset()
	}
	w.mu.Unlock()
	w.running.Wait()
}
