package queue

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

// Recover connects to the clusters that hold topics, and completes a batch that the last source had stored in part.
func (r *Router) Recover(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	table := r.table.Load()
	own, _, err := readMark(ctx, r.home)
	if r.owner, r.sequence = own.Owner, own.Sequence; err != nil {
		return err
	}
	marks := map[string]int64{"": own.Sequence}
	for id, other := range table.away {
		m, found, err := readMark(ctx, other)
		if err := cmp.Or(err, r.requireOurs(ctx, other.Kafka)); err != nil {
			return err
		}
		if found {
			marks[id], r.sequence = m.Sequence, max(r.sequence, m.Sequence)
		}
	}
	for id := range table.away {
		_, marked := marks[id]
		if err := r.restoreTopics(ctx, table, id, !marked); err != nil {
			return err
		}
	}
	for carrier := range marks {
		if err := r.handOut(ctx, table, carrier, marks); err != nil {
			return err
		}
	}
	r.recovered.Store(true)
	return nil
}

// restoreTopics makes a cluster's topics exist. One that has lost its mark has lost their messages too.
func (r *Router) restoreTopics(ctx context.Context, table *routing, id string, lost bool) error {
	other := table.away[id]
	for topic, p := range table.placements {
		for _, at := range []*place{&p.Now, p.From} {
			if at == nil || at.Cluster != id {
				continue
			}
			err := other.EnsureTopic(ctx, topic, len(at.Shift))
			if err == nil && lost {
				err = other.appender.MarkOvertaken(ctx, topic, at.Since)
			}
			if err != nil {
				return err
			}
		}
	}
	if !lost {
		return nil
	}
	return other.Append(ctx, r.marked(new(Batch), r.sequence))
}

// handOut gives each broker the part that a carrier holds for it, unless its mark says that it has it.
func (r *Router) handOut(ctx context.Context, table *routing, carrier string, marks map[string]int64) error {
	rest, err := r.readRedo(ctx, carrier, r.broker(table, carrier))
	for id, p := range rest.Parts {
		if had, known := marks[id]; err == nil && known && had < rest.Sequence {
			err = cmp.Or(r.broker(table, id).Append(ctx, r.marked(p.batch(), rest.Sequence)), settle(ctx, r.broker(table, id)), r.between())
		}
	}
	return err
}

func (r *Router) readRedo(ctx context.Context, id string, q Queue) (rest redo, err error) {
	chunks, err := q.State(ctx, redoPrefix)
	if r.chunks[id] = len(chunks); err != nil || len(chunks) == 0 {
		return rest, err
	}
	var encoded bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(chunks)) {
		encoded.Write(chunks[key])
	}
	if err := gob.NewDecoder(&encoded).Decode(&rest); err != nil {
		return rest, fmt.Errorf("reading the last split batch: %w", err)
	}
	if rest.Format > routerFormat {
		return rest, record.Newer("split batch", byte(rest.Format), routerFormat)
	}
	return rest, nil
}
