// Package budget bounds the memory that requests take while they arrive and are decoded.
package budget

import (
	"context"
	"sync"
)

// Budget is a number of bytes that requests share.
//
// A request reserves as it grows, so many may each hold a part and wait for more. To keep that
// from being a deadlock, one at a time may overdraw. So the bound is the budget plus one request.
type Budget struct {
	// overdraft holds a value while a lease may exceed the budget.
	overdraft chan struct{}

	mu    sync.Mutex
	free  int
	freed chan struct{} // closed and replaced when bytes come back
}

// New returns a budget of that many bytes.
func New(bytes int) *Budget {
	return &Budget{free: bytes, overdraft: make(chan struct{}, 1), freed: make(chan struct{})}
}

// Lease is one request's share. It is not safe for concurrent use.
type Lease struct {
	budget    *Budget
	held      int
	overdrawn bool
}

// Lease returns an empty share. The caller must release it.
func (b *Budget) Lease() Lease { return Lease{budget: b} }

// Grow waits for room for more bytes.
func (l *Lease) Grow(ctx context.Context, bytes int) error {
	b := l.budget
	for !l.overdrawn {
		b.mu.Lock()
		freed, fits := b.freed, bytes <= b.free
		if fits {
			b.free -= bytes
		}
		b.mu.Unlock()
		if fits {
			l.held += bytes
			return nil
		}
		select {
		case <-freed:
		case b.overdraft <- struct{}{}:
			l.overdrawn = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Release gives back all that the lease holds. It may then grow again.
func (l *Lease) Release() {
	b := l.budget
	if l.held > 0 {
		b.mu.Lock()
		b.free += l.held
		close(b.freed)
		b.freed = make(chan struct{})
		b.mu.Unlock()
	}
	if l.overdrawn {
		<-b.overdraft
	}
	l.held, l.overdrawn = 0, false
}
