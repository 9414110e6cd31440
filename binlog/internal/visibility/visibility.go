// Package visibility orders reads from MySQL against the stream, in both directions: it waits until SELECT sees what
// the stream has received, and until the stream has received what SELECT saw.
package visibility

import (
	"context"
	"sync/atomic"

	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
)

// A Waiter does that waiting. None of its methods may be called with the append lock held.
type Waiter struct {
	DB        upstream.Server
	Sequencer *sequencer.Sequencer
	Progress  *progress.Tracker

	// seen is the last barrier that was visible. Without GTIDs, the test for it fails again while a replica's applier is
	// busy with a later transaction, and that would stop a copy which has nothing to wait for.
	seen atomic.Pointer[upstream.Barrier]
}

// ReadAfter reads once a barrier is visible, and returns the binlog's head as it stood after the read.
func (w *Waiter) ReadAfter(ctx context.Context, barrier upstream.Barrier, read func(upstream.Conn) error) (wire.Position, error) {
	var head wire.Head
	err := w.DB.With(ctx, func(conn upstream.Conn) (err error) {
		if err := w.awaitVisible(ctx, conn, barrier); err != nil {
			return err
		}
		if err := read(conn); err != nil {
			return err
		}
		head, err = conn.Head(ctx)
		return err
	})
	return head.Position, err
}

// AwaitVisible returns once SELECT sees all that the stream has received by now.
func (w *Waiter) AwaitVisible(ctx context.Context) error {
	tx, err := w.Sequencer.Lock(ctx)
	if err != nil {
		return err
	}
	barrier := tx.Barrier()
	tx.Unlock()
	return w.DB.With(ctx, func(conn upstream.Conn) error { return w.awaitVisible(ctx, conn, barrier) })
}

func (w *Waiter) awaitVisible(ctx context.Context, conn upstream.Conn, barrier upstream.Barrier) error {
	visible, err := conn.VisibilityTest(ctx, barrier, w.Sequencer.Transactions)
	if err != nil {
		return err
	}
	server := conn.Server().ID
	err = pace.Poll(ctx, func() (bool, error) {
		if err := w.Progress.CheckServer(server); err != nil {
			return false, err
		}
		// A barrier from another server, or from before the count began again, might never become visible.
		if barrier.Server != server || barrier.Transactions > w.Sequencer.Transactions() {
			return false, sequencer.ErrInvalidated
		}
		if seen := w.seen.Load(); seen != nil && *seen == barrier {
			return true, nil
		}
		return visible()
	})
	if err == nil {
		w.seen.Store(&barrier)
	}
	return err
}

// AwaitHead returns once the stream has appended all that is committed now.
func (w *Waiter) AwaitHead(ctx context.Context) error {
	var head wire.Head
	err := w.DB.With(ctx, func(conn upstream.Conn) (err error) {
		head, err = conn.Head(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return w.Progress.Await(ctx, head.Position)
}
