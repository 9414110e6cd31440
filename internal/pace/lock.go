package pace

import (
	"context"
	"sync"
)

// A Lock is a mutex for code that waits for I/O while it holds it. The zero value is unlocked.
//
// Use it in place of a sync.Mutex there, for two reasons. A waiter gives up when its context ends. And testing/synctest
// stops its clock while any goroutine waits for a sync.Mutex, so a holder that waits for a timer would never wake.
type Lock struct {
	once sync.Once
	slot Slots
}

// Lock waits for the lock. If nobody holds it, the call succeeds even with a context that has ended.
func (l *Lock) Lock(ctx context.Context) error {
	l.once.Do(func() { l.slot = make(Slots, 1) })
	select {
	case l.slot <- struct{}{}:
		return nil
	default:
		return l.slot.Take(ctx)
	}
}

// Unlock releases the lock after a call of Lock that succeeded.
func (l *Lock) Unlock() { l.slot.Release() }
