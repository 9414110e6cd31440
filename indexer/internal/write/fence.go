package write

import (
	"context"
	"slices"

	"tailrace/internal/change"
)

// fenceDeletes makes sure that no earlier write of a key can be delivered again before its delete is sent. The engine
// forgets a delete after a minute, and a replayed write would then bring the document back.
func (b *batch) fenceDeletes(ctx context.Context) error {
	if !slices.ContainsFunc(b.items, func(it item) bool { return it.op == change.Delete }) {
		return nil
	}
	undone := b.undoneWrites()
	// Lag and wait take all that precedes a queue's first unfinished message as written. Finishing writes at the front of
	// a queue would therefore claim progress while the index still holds something older, so those are written first.
	leading, err := b.leadingWrites(undone)
	if err != nil {
		return err
	}
	if err := b.send(ctx, leading); err != nil {
		return err
	}
	for at := range undone {
		b.deliveries[at.delivery].Finish(int(at.message))
	}
	return b.persist(ctx, func() error { return b.writer.consumer.Commit(ctx) })
}

// undoneWrites returns the messages that carry a row which a delete in this batch removes.
func (b *batch) undoneWrites() map[position]bool {
	undone := map[position]bool{}
	for _, row := range b.superseded {
		if b.items[row.item].op == change.Delete {
			undone[row.position] = true
		}
	}
	return undone
}

// leadingWrites returns those of the undone writes that no other message precedes in their queue.
func (b *batch) leadingWrites(undone map[position]bool) (leading []*item, err error) {
	behindOthers := map[int]bool{} // by queue
	for d, delivery := range b.deliveries {
		for m := 0; m < len(delivery.Messages()) && !behindOthers[delivery.Queue()]; m++ {
			at := position{int32(d), int32(m)}
			if !undone[at] {
				behindOthers[delivery.Queue()] = true
				break
			}
			var record change.Record
			message := delivery.Messages()[m]
			if err := record.Parse(message.Body); err != nil {
				return nil, err
			}
			if b.shaper.Fits(record.Row) {
				leading = append(leading, new(newItem(message.Key, &record, at)))
			}
		}
	}
	return leading, nil
}
