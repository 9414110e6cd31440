package notify

import (
	"context"
	"sync"
)

// A Lock is a mutex for code that waits while it holds it. A waiter gives up when its context ends, and does not stop
// the clock of testing/synctest as one for a sync.Mutex does. The zero value is unlocked.
type Lock struct {
	once sync.Once
	held chan struct{}
}

// Lock waits for the lock. If nobody holds it, the call succeeds even with a context that has ended.
func (l *Lock) Lock(ctx context.Context) error {
	l.once.Do(func() { l.held = make(chan struct{}, 1) })
	select {
	case l.held <- struct{}{}:
		return nil
	default:
	}
	select {
	case l.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Unlock releases the lock after a call of Lock that succeeded.
func (l *Lock) Unlock() { <-l.held }
