package pipeline

import (
	"sync"
	"sync/atomic"
)

// Enough for some seconds of the heaviest traffic, or a day of ordinary use with the disk full.
const queueLimit = 20_000

// A queue passes items to one reader in batches. Unlike a channel it wakes the reader only for
// the first item of a batch. It never blocks a writer: what does not fit is counted and dropped.
type queue[T any] struct {
	mu      sync.Mutex
	items   []T
	filled  chan struct{}
	dropped atomic.Int64
}

func newQueue[T any]() *queue[T] { return &queue[T]{filled: make(chan struct{}, 1)} }

func (q *queue[T]) push(items ...T) (dropped []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fit := min(len(items), queueLimit-len(q.items))
	q.dropped.Add(int64(len(items) - fit))
	if len(q.items) == 0 {
		select {
		case q.filled <- struct{}{}:
		default:
		}
	}
	q.items = append(q.items, items[:fit]...)
	return items[fit:]
}

func (q *queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}
