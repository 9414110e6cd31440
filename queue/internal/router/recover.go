package router

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"maps"
	"slices"

	"tailrace/queue/internal/record"
)

// recover completes a batch that the last source had stored in part.
func (a *appender) recover(ctx context.Context) error {
	table := a.directory.table.Load()
	own, _, err := readMark(ctx, table.primary)
	a.owner, a.sequence = own.Owner, own.Sequence
	if err != nil {
		return err
	}
	marks := map[string]int64{"": own.Sequence}
	for id, other := range table.remotes {
		m, found, err := readMark(ctx, other)
		if err := cmp.Or(err, a.requireOurs(ctx, other.Cluster)); err != nil {
			return err
		}
		if found {
			marks[id], a.sequence = m.Sequence, max(a.sequence, m.Sequence)
		}
	}
	for id := range table.remotes {
		_, marked := marks[id]
		if err := a.restoreTopics(ctx, table, id, !marked); err != nil {
			return err
		}
	}
	for carrier := range marks {
		if err := a.handOut(ctx, table, carrier, marks); err != nil {
			return err
		}
	}
	return nil
}

// restoreTopics makes a cluster's topics exist. One that has lost its mark has lost their messages too.
func (a *appender) restoreTopics(ctx context.Context, table *Table, id string, lost bool) error {
	other := table.remotes[id]
	for topic, p := range table.placements {
		for _, at := range []*place{&p.Now, p.From} {
			if at == nil || at.Cluster != id {
				continue
			}
			err := other.EnsureTopic(ctx, topic, len(at.Shift))
			if err == nil && lost {
				err = other.MarkLost(ctx, topic, at.Since)
			}
			if err != nil {
				return err
			}
		}
	}
	if !lost {
		return nil
	}
	return other.Append(ctx, a.marked(new(record.Batch), a.sequence))
}

// handOut gives each broker the part that a carrier holds for it, unless its mark says that it has it.
func (a *appender) handOut(ctx context.Context, table *Table, carrier string, marks map[string]int64) error {
	rest, err := a.readRedo(ctx, carrier, table.backend(carrier))
	for id, p := range rest.Parts {
		if had, known := marks[id]; err == nil && known && had < rest.Sequence {
			err = cmp.Or(table.backend(id).Append(ctx, a.marked(p.batch(), rest.Sequence)), table.backend(id).Flush(ctx), a.afterStep())
		}
	}
	return err
}

func (a *appender) readRedo(ctx context.Context, id string, q Backend) (rest redo, err error) {
	chunks, err := q.State(ctx, redoPrefix)
	a.chunks[id] = len(chunks)
	if err != nil || len(chunks) == 0 {
		return rest, err
	}
	var encoded bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(chunks)) {
		encoded.Write(chunks[key])
	}
	if err := gob.NewDecoder(&encoded).Decode(&rest); err != nil {
		return rest, fmt.Errorf("reading the last split batch: %w", err)
	}
	if rest.Format > format {
		return rest, record.Newer("split batch", byte(rest.Format), format)
	}
	return rest, nil
}
