package stream

import (
	"context"
	"fmt"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// This file tells the indexes of the events that begin and extend a jobs.Grace.

// noteDropOrReturn looks at a DDL. It does not wait for the table's definition: by then the table may be back, and empty.
func (d *decoder) noteDropOrReturn(ctx context.Context, tx *sequencer.Tx, parsed statement.Statement) error {
	for _, touch := range parsed.Tables {
		t := d.tables.All(tx)[touch.Name]
		if t == nil {
			continue
		}
		for _, use := range t.Uses {
			var err error
			switch {
			case parsed.Truncates && use.Input > 0 && t.Definition != nil:
				job, roots := copyAfterGrace(use, t.Name, "emptied")
				err = use.Topic.Sinks.NoteTruncate(ctx, t.Name, roots, job)
			case !parsed.Drops:
				use.Topic.Sinks.NoteReturn(t.Name)
			case t.Definition != nil:
				job, roots := copyAfterGrace(use, t.Name, "dropped")
				err = use.Topic.Sinks.NoteDrop(ctx, t.Name, roots, job)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// copyAfterGrace also names the tenants that the grace is confined to, if it is.
func copyAfterGrace(use tables.Use, table schema.Name, event string) (job jobs.Job, roots schema.Name) {
	job = *jobs.CopyOf(use.Topic.Spec, use.Input, table, fmt.Sprintf("the table %s was %s", table, event))
	if use.Topic.Spec.Tenants && !job.All {
		return job, job.Tables[0]
	}
	if use.Topic.Spec.KeysOnly { // it has to make up for all that is withheld, whatever the table
		job.All, job.Tables = true, nil
	}
	return job, roots
}

// noteInsert looks at a rows event. t is nil if the stream does not follow its table.
func (d *decoder) noteInsert(event *wire.Event, name schema.Name, t *tables.Table) error {
	if !event.IsInsert() {
		return nil
	}
	checked, err := event.ChecksForeignKeys()
	if err != nil {
		return err
	}
	if !checked {
		for _, topic := range d.sequencer.Topics() {
			topic.Sinks.NoteInsert(name, false)
		}
	} else if t != nil {
		for _, use := range t.Uses {
			use.Topic.Sinks.NoteInsert(name, true)
		}
	}
	return nil
}
