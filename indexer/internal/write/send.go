package write

import (
	"context"
	"errors"
	"time"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/seal"
	"tailrace/internal/change"
	"tailrace/queue"
)

// send returns once each write is applied or rejected.
func (b *batch) send(ctx context.Context, items []*item) error {
	if len(items) > 0 && b.writer.index.IsRouted() {
		return b.sendRouted(ctx, items)
	}
	return b.sendBulks(ctx, items)
}

// sendBulks sends the items as they are, and retries in place.
func (b *batch) sendBulks(ctx context.Context, pending []*item) error {
	most := len(pending)
	return b.persist(ctx, func() error {
		for len(pending) > 0 {
			if err := b.bulkSlot.Take(ctx); err != nil {
				return err
			}
			if !b.hasLease() {
				return queue.ErrLeaseLost
			}
			count, err := b.fill(ctx, pending[:min(most, len(pending))])
			if err != nil {
				return err
			}
			again, err := b.post(ctx, pending[:count])
			if errors.Is(err, errSplit) {
				most = count / 2
				continue
			}
			pending = append(again, pending[count:]...)
			if err != nil {
				return err
			}
			most = min(2*most, len(pending))
		}
		return nil
	})
}

// fill writes as many items as one request should hold, and readies the index for them.
func (b *batch) fill(ctx context.Context, pending []*item) (count int, err error) {
	limit := b.writer.bulkLimit()
	var version uint64
	hasOwnField := b.writer.hasOwnField.Load()
	needsOwnField := false
	b.body = b.body[:0]
	for _, it := range pending {
		if count > 0 && len(b.body)+len(it.row) > limit {
			break
		}
		count, version = count+1, max(version, it.version)
		b.body = engine.Action{ID: it.id, Routing: it.routing, Version: it.version, Delete: it.op == change.Delete, OrEqual: it.orEqual}.Append(b.body)
		switch {
		case it.op == change.Delete:
			continue
		case it.built:
			b.body = b.sealer.AppendDocument(b.body, it.row)
			needsOwnField = needsOwnField || !hasOwnField && seal.ParentsOf(it.row) != nil
		default:
			b.parents = b.sealer.AppendList(b.parents[:0], it.parents)
			b.body = b.shaper.Append(b.body, it.row, b.parents, it.hashedKey)
			needsOwnField = needsOwnField || !hasOwnField && len(it.parents) > 0
		}
		b.body = append(b.body, '\n')
	}
	if err := b.writer.readyIndex(ctx, version, needsOwnField); err != nil {
		return 0, err
	}
	return count, nil
}

// post sends the body, and gives the items that have to be sent again with the reason.
func (b *batch) post(ctx context.Context, sent []*item) (again []*item, err error) {
	index, options, started := &b.writer.index, &b.writer.pool.options, time.Now()
	b.unconfirmed = true
	refusals, err := options.Client.Bulk(ctx, index.WriteTo, index.WriteTo != index.Name, b.body, len(sent), &b.reply)
	took := time.Since(started)

	result := judgeBulk(sent, len(b.body), refusals, err, b.writer.ceiling.Load())
	b.unanswered = result.unanswered
	for _, it := range result.aboveCeiling {
		ceiling, err := options.Meta.RaiseCeiling(ctx, index.Name, 0) // only reads it: another process may have raised it
		if err != nil {
			result.again, result.err = append(result.again, it), err
			continue
		}
		it.rejectIfAbove(ceiling)
	}
	b.writer.recordBulk(&result, len(b.body), took)
	b.writer.recordRejections(sent, len(b.body))
	return result.again, result.err
}
