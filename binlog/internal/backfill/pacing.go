package backfill

import (
	"context"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

// backlogPages is how far a copy may run ahead of its index, and so how long a live change waits behind it.
const backlogPages = 12

// LimitRows shrinks the size of a page to what the copy rate allows at once.
func (r *Reader) LimitRows(rows int) int {
	if burst := r.copyRate.Burst(); burst > 0 {
		return min(rows, burst)
	}
	return rows
}

// AdmitPage waits until a copy may read that many rows: for the operator, for the rate, and for the index to keep up.
func (r *Reader) AdmitPage(ctx context.Context, sink *sinks.Sink, rows int) error {
	if err := r.admit(ctx, rows); err != nil {
		return err
	}
	return r.AwaitRoom(ctx, sink, rows)
}

// admit waits while copies are paused, and then until the copy rate allows that many rows.
func (r *Reader) admit(ctx context.Context, rows int) error {
	if err := r.gate.Pass(ctx); err != nil {
		return err
	}
	if burst := r.copyRate.Burst(); burst > 0 {
		for left := rows; left > 0; left -= burst {
			if err := r.copyRate.WaitN(ctx, min(left, burst)); err != nil {
				return err
			}
		}
	}
	return nil
}

// AwaitRoom waits until an index's backlog is at most a few pages of this size.
func (r *Reader) AwaitRoom(ctx context.Context, sink *sinks.Sink, pageRows int) error {
	defer cause.Await(ctx, cause.Queue)()
	room := int64(backlogPages * max(pageRows, page.FirstRows))
	if r.sequencer.Topic(sink.Topic).Spec.KeysOnly { // building a document takes far longer than writing one
		room = min(room, page.MaxRows)
	}
	return pace.Poll(ctx, func() (bool, error) {
		backlog, err := sink.Index.Backlog(ctx)
		return backlog <= room, err
	})
}

// RemoveOlder deletes documents under an old version, so that one which has been written since stays.
func (r *Reader) RemoveOlder(ctx context.Context, sink *sinks.Sink, ids []string, version uint64) error {
	if err := r.AwaitRoom(ctx, sink, page.MaxRows/4); err != nil {
		return err
	}
	return r.sequencer.AppendKeys(ctx, r.sequencer.Topic(sink.Topic), ids, change.Record{Op: change.Delete, Version: version, For: sink.Name})
}
