// Package notify holds the three ways in which the broker's goroutines wake each other.
package notify

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Bell wakes one goroutine. A ring while it is busy is kept, and further rings merge with that one.
type Bell chan struct{}

// NewBell returns a bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// A Signal wakes everyone who waits for a change. Take Next before checking the condition, or a change can be missed.
// The zero value is ready for use.
type Signal struct{ next atomic.Pointer[chan struct{}] }

// Next returns a channel that the next Fire closes.
func (s *Signal) Next() <-chan struct{} {
	for {
		if next := s.next.Load(); next != nil {
			return *next
		}
		if fresh := make(chan struct{}); s.next.CompareAndSwap(nil, &fresh) {
			return fresh
		}
	}
}

// Fire costs one load when nobody waits.
func (s *Signal) Fire() {
	if s.next.Load() == nil {
		return
	}
	if next := s.next.Swap(nil); next != nil {
		close(*next)
	}
}

// Until waits for the condition, which it checks after each Fire.
func (s *Signal) Until(ctx context.Context, fault *Fault, condition func() bool) error {
	for !condition() {
		next := s.Next()
		if condition() {
			break
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		case <-fault.Done():
			return fault.Err()
		}
	}
	return nil
}

// A Fault keeps the first error that it is given.
type Fault struct {
	once sync.Once
	err  atomic.Pointer[error]
	done chan struct{}
}

// NewFault returns a fault that has not happened.
func NewFault() *Fault { return &Fault{done: make(chan struct{})} }

// Set records err unless an earlier error was set, and returns err.
func (f *Fault) Set(err error) error {
	f.once.Do(func() {
		f.err.Store(&err)
		close(f.done)
	})
	return err
}

// Done is closed by the first Set.
func (f *Fault) Done() <-chan struct{} { return f.done }

// Err is nil before the first Set.
func (f *Fault) Err() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}
