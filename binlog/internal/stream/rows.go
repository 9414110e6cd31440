package stream

import (
	"bytes"
	"context"
	"slices"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/wire"
)

// applyTableMap notes which table the next rows events with an id belong to.
func (d *decoder) applyTableMap(tx *sequencer.Tx, event *wire.Event) error {
	if err := event.Load(); err != nil {
		return err
	}
	id, err := event.TableID()
	if err != nil {
		return err
	}
	if known := d.bindings[id]; known != nil && bytes.Equal(known.TableMap, event.Body) {
		return nil
	}
	name, err := event.TableName()
	if err != nil {
		return err
	}
	b := &tables.Binding{TableMap: bytes.Clone(event.Body), Name: plan.Fold(d.spelling, name)}
	d.bindings[id] = b
	d.tables.Follow(tx, b.Name)
	return nil
}

// applyRowsEvent hands the rows of a followed table to the emitter.
func (d *decoder) applyRowsEvent(ctx context.Context, tx *sequencer.Tx, event *wire.Event) error {
	id, err := event.TableID()
	if err != nil {
		return err
	}
	var t *tables.Table
	b := d.bindings[id]
	if b != nil {
		t = d.tables.All(tx)[b.Name]
		if err := d.noteInsert(event, b.Name, t); err != nil {
			return err
		}
	}
	if t != nil && !slices.Contains(d.transaction.wrote, t) {
		d.transaction.wrote = append(d.transaction.wrote, t)
		d.inspector.NoteTableID(tx, t, id)
		if len(d.transaction.wrote) == 1 {
			d.setup.NoteWrite(event.ServerID == d.serverID)
		}
	}
	d.transaction.events++
	if d.transaction.events <= tx.Cursor.Checkpoint.Events { // appended before the last connection ended
		return nil
	}
	if t != nil {
		if err := event.Load(); err != nil {
			return err
		}
		rows, err := event.Rows()
		if err != nil {
			return err
		}
		d.midEvent = true
		if err := d.emitter.Rows(ctx, tx, t, b, rows); err != nil {
			return err
		}
		d.midEvent = false
	} else if b != nil && len(d.tables.HiddenParents(tx)) > 0 && event.IsDelete() {
		if err := d.emitter.UnfollowedDelete(ctx, tx, b.Name); err != nil {
			return err
		}
	}
	if d.emitter.Transaction.XA == nil { // an XA transaction appends nothing until its end, so it is read again whole
		tx.Cursor.Checkpoint.Events = d.transaction.events
	}
	return nil
}
