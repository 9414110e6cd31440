// Package emit turns the row images of the binlog into records. A change that its images cannot express becomes a
// lookup on the work topic, or a job.
//
// This code runs for every row, so it reuses its memory. Put nothing here that allocates or blocks for an ordinary row.
package emit

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
)

// An Emitter adds records to the batch. One goroutine uses it at a time.
type Emitter struct {
	// Transaction describes the one that the next rows belong to. The caller keeps it up to date.
	Transaction Transaction

	tables   *tables.Set
	charsets *value.Charsets
	logger   *zap.Logger
	scratch  rowScratch
	// mapBudget is how many more entries of child maps the present rows event may read.
	mapBudget int
}

// A Transaction is what an Emitter needs to know of one.
type Transaction struct {
	CommittedAt int64 // microseconds, on the server's clock; 0 if unknown
	// XA collects the effects of an XA transaction, whose rows are logged before it is known whether it commits.
	XA *Prepared
	// Reread is set if later changes of its rows may have been appended already. Its row images would undo those
	// changes, so the rows are read from MySQL instead.
	Reread bool
}

// New makes an Emitter for the rows of these tables.
func New(set *tables.Set, charsets *value.Charsets, logger *zap.Logger) *Emitter {
	return &Emitter{tables: set, charsets: charsets, logger: logger}
}

// rowScratch is memory that each row reuses.
type rowScratch struct {
	before, after              []value.Cell
	oldKey, key, parents, json []byte
}

// keptScratchBytes is the most that stays allocated after a large row.
const keptScratchBytes = 1 << 20

// Rows turns a rows event into records. If the table's schema is pending, or turns out not to fit, it holds the rows.
func (e *Emitter) Rows(ctx context.Context, tx *sequencer.Tx, t *tables.Table, b *tables.Binding, rows wire.Rows) error {
	if !t.Pending() {
		e.mapBudget = mapEntriesPerEvent
		err := e.decodeRows(ctx, tx, t, b, rows)
		if err != nil { // some of the rows may be handled again
			t.ForgetChildMaps(tx)
		}
		mismatch, ok := errors.AsType[*mismatchError](err)
		if !ok {
			return err
		}
		if t.Definition == nil && t.Undecoded {
			return e.RecopyDependents(ctx, tx, t, "rows of %s changed, which the user may not SELECT")
		}
		e.logger.Warn("a table's rows do not fit its definition; reading it again", zap.Stringer("table", t.Name), zap.Error(mismatch.reason))
		t.Undecoded = t.Definition == nil
		e.tables.MarkRowsLost(tx, t)
	}
	if e.Transaction.XA != nil {
		return e.RecopyDependents(ctx, tx, t, "an XA transaction wrote to %s while its definition was being read")
	}
	e.tables.Hold(tx, t, b, rows)
	return nil
}

// A mismatchError says that the stored definition does not describe some rows, as after DDL that the binlog lacks.
type mismatchError struct{ reason error }

func (m *mismatchError) Error() string { return m.reason.Error() }

func (e *Emitter) decodeRows(ctx context.Context, tx *sequencer.Tx, t *tables.Table, b *tables.Binding, rows wire.Rows) error {
	if err := b.Bind(t.Definition, tx.Cursor.Server.MariaDB, e.charsets); err != nil {
		return &mismatchError{err}
	}
	scratch, width := &e.scratch, b.Layout.Width()
	scratch.before, scratch.after = slices.Grow(scratch.before[:0], width)[:width], slices.Grow(scratch.after[:0], width)[:width]
	if len(rows.Images) > keptScratchBytes {
		defer func() { *scratch = rowScratch{} }()
	}
	for images := rows.Images; len(images) > 0; {
		var before, after []value.Cell
		var err error
		size := len(images)
		if rows.Before != nil {
			before = scratch.before
			images, err = b.Layout.Split(images, rows.Before, false, before)
		}
		if rows.After != nil && err == nil {
			after = scratch.after
			images, err = b.Layout.Split(images, rows.After, rows.PartialJSON, after)
		}
		if err == nil && len(images) == size {
			err = errors.New("an image without columns")
		}
		if err != nil {
			return &mismatchError{err}
		}
		if t.Definition.Versioned {
			before, after = current(b.Layout, before), current(b.Layout, after)
		}
		if err := e.applyRow(ctx, tx, t, plan.Image{Cells: before, Encoder: b.Layout}, plan.Image{Cells: after, Encoder: b.Layout}, rows.Cascades); err != nil {
			return err
		}
	}
	return nil
}

// current drops an image that is a history row of a system-versioned table.
func current(layout *value.Layout, cells []value.Cell) []value.Cell {
	if cells != nil && layout.Historic(cells) {
		return nil
	}
	return cells
}

// applyRow handles one changed row: for each topic that uses its table, and for each cascade that it may start.
func (e *Emitter) applyRow(ctx context.Context, tx *sequencer.Tx, t *tables.Table, before, after plan.Image, cascades bool) error {
	for _, output := range t.Outputs {
		// An XA transaction may commit after the copy that makes up for what is withheld.
		if output.Topic.WithholdsRowsOf(output.Plan) && e.Transaction.XA == nil {
			continue
		}
		if !output.Topic.Sinks.Active() || before.Exists() && after.Exists() && !plan.Changed(before, after, output.Plan.Used) {
			continue
		}
		if err := e.emitRow(ctx, tx, output, before, after); err != nil {
			return err
		}
	}
	for _, rule := range t.Rules {
		if err := e.applyRule(ctx, tx, rule, before, after, cascades); err != nil {
			return err
		}
	}
	for i := 0; cascades && i < len(t.MapRules); i++ {
		e.applyMapRule(t.MapRules[i], before, after)
	}
	for _, m := range t.ChildMaps {
		m.Note(before, after, e.certain())
	}
	return nil
}
