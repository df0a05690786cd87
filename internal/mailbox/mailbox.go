// Package mailbox is a queue whose senders never wait and whose receiver takes everything at
// once. It keeps event loops from blocking on each other, and makes batches under load.
package mailbox

import "sync"

// A Box has any number of senders and one receiver.
type Box[T any] struct {
	ready chan struct{}

	mu     sync.Mutex
	items  []T
	closed bool
}

// New returns an empty Box.
func New[T any]() *Box[T] { return &Box[T]{ready: make(chan struct{}, 1)} }

// Put adds items, and reports false if it is too late for that.
func (b *Box[T]) Put(items ...T) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	b.items = append(b.items, items...)
	b.signal()
	return true
}

// Close refuses further items. Those in the Box can still be taken.
func (b *Box[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.signal()
}

func (b *Box[T]) signal() {
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

// Ready yields a value when there may be something to take, or the Box has been closed.
func (b *Box[T]) Ready() <-chan struct{} { return b.ready }

// Take empties the Box without waiting. If open is false, these items are the last.
func (b *Box[T]) Take() (items []T, open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	items, b.items = b.items, nil
	return items, !b.closed
}

// Batches yields items as they come, until the Box is closed and empty.
func (b *Box[T]) Batches(yield func([]T) bool) {
	for open := true; open; {
		<-b.ready
		var items []T
		if items, open = b.Take(); len(items) > 0 && !yield(items) {
			return
		}
	}
}
