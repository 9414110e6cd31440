// Package resolver reads the definitions of the tables whose schemas are pending.
//
// The server only tells today's definition, and the stream may be far behind. So a definition is read, and applied
// once the stream has reached the head as it stood after the read without meeting another DDL on that table.
package resolver

import (
	"cmp"
	"context"
	"errors"

	"go.uber.org/zap"

	"tailrace/binlog/internal/emit"
	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/retry"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/visibility"
	"tailrace/internal/schema"
)

// A Resolver does the I/O for which package tables makes the decisions.
type Resolver struct {
	Sequencer *sequencer.Sequencer
	Tables    *tables.Set
	Waiter    *visibility.Waiter
	Progress  *progress.Tracker
	// Emitter decodes the held rows. It must not be the stream's, since they belong to earlier transactions than the
	// one that the stream may be in.
	Emitter *emit.Emitter
	Logger  *zap.Logger
}

// Run resolves schemas until the context ends.
func (r *Resolver) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.Tables.Wake():
		}
		if err := retry.Round(ctx, r.Logger, "reading table definitions", func() error { return r.resolve(ctx) }); err != nil {
			return err
		}
	}
}

func (r *Resolver) resolve(ctx context.Context) error {
	tx, err := r.Sequencer.Lock(ctx)
	if err != nil {
		return err
	}
	round, barrier := r.Tables.BeginRound(tx), tx.Barrier()
	tx.Unlock()
	if round.Empty() {
		return nil
	}
	var locked error
	// Without the barrier, the catalog could still show the table as it was before a DDL that the stream has met.
	head, err := r.Waiter.ReadAfter(ctx, barrier, func(conn upstream.Conn) (err error) {
		locked, err = read(ctx, conn, round)
		return err
	})
	if err != nil {
		return err
	}
	// Without this wait, a definition from after a later DDL could be used for rows from before it.
	if err := r.Progress.Await(ctx, head); err != nil {
		return err
	}
	return cmp.Or(r.apply(ctx, round, barrier), locked)
}

// read fills in a round. It takes each locked table out of it, so that the others need not wait, and gives the error of one.
func read(ctx context.Context, conn upstream.Conn, round *tables.Round) (locked, err error) {
	var answered []tables.Lookup
	for _, lookup := range round.Lookups {
		lookup.Definition, err = conn.Load(ctx, lookup.Table.Name)
		if upstream.IsIndescribable(err) { // the other tables must not wait for this one
			lookup.Denied, lookup.Exists, err = true, true, nil
		} else if err == nil && lookup.Definition == nil {
			lookup.Denied, err = conn.IsDenied(ctx, lookup.Table.Name)
		}
		switch {
		case errors.Is(err, schema.ErrLocked):
			locked = err
		case err != nil:
			return nil, err
		default:
			round.Share(lookup.Definition)
			answered = append(answered, lookup)
		}
	}
	round.Lookups = answered
	round.Listed, err = upstream.ExpandAll(ctx, conn, round.Patterns)
	return locked, err
}

func (r *Resolver) apply(ctx context.Context, round *tables.Round, barrier upstream.Barrier) error {
	tx, err := r.Sequencer.Lock(ctx)
	if err != nil {
		return err
	}
	defer tx.Unlock()
	if tx.Reconnected(barrier) { // the definitions may be another server's
		return sequencer.ErrInvalidated
	}
	resolved, err := r.Tables.EndRound(ctx, tx, round)
	if err != nil {
		return err
	}
	for _, each := range resolved {
		for _, held := range each.Held {
			if err := r.Emitter.Rows(ctx, tx, each.Table, held.Binding, held.Rows); err != nil {
				r.Tables.MarkRowsLost(tx, each.Table)
				return err
			}
		}
		r.Tables.DropIfGone(tx, each.Table)
	}
	return tx.Flush(ctx)
}
