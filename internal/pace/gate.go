package pace

import (
	"context"
	"sync/atomic"
)

// A Gate holds a stage while an operator has paused it. The zero value is open.
type Gate struct{ closed atomic.Pointer[chan struct{}] }

// Pause closes the gate.
func (g *Gate) Pause() {
	opened := make(chan struct{})
	g.closed.CompareAndSwap(nil, &opened)
}

// Resume opens the gate.
func (g *Gate) Resume() {
	if opened := g.closed.Swap(nil); opened != nil {
		close(*opened)
	}
}

// SetPaused closes or opens the gate.
func (g *Gate) SetPaused(paused bool) {
	if paused {
		g.Pause()
	} else {
		g.Resume()
	}
}

// Paused reports whether Pass would wait.
func (g *Gate) Paused() bool { return g.closed.Load() != nil }

// Pass waits until the gate is open.
func (g *Gate) Pass(ctx context.Context) error {
	if opened := g.closed.Load(); opened != nil {
		select {
		case <-*opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Slots bound how many goroutines do something at once, and serve them in order of arrival.
type Slots chan struct{}

// Take waits for a free slot.
func (s Slots) Take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release frees a slot that was taken.
func (s Slots) Release() { <-s }
