package backfill

import (
	"context"
	"errors"
	"time"

	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/cause"
	"tailrace/internal/pace"
)

const forgetLargeEvery = time.Minute

// ForgetLarge keeps the topics' lists of large rows short, until the context ends.
func (r *Reader) ForgetLarge(ctx context.Context) error {
	for pace.Sleep(ctx, forgetLargeEvery) == nil {
		var err error
		for _, topic := range r.sequencer.Topics() {
			err = errors.Join(err, r.forgetLargeOf(ctx, topic))
		}
		// The next round is soon enough, since a key that stays listed only costs a query for each change.
		cause.Looped(ctx, "shortening the list of large rows", err)
	}
	return ctx.Err()
}

// forgetLargeOf takes keys off a topic's list of large rows, so that their changes carry row images again. It first
// waits until the writers have read those rows from MySQL, and the stream has passed all that they may have seen.
// Otherwise an older image could overwrite what a writer has read.
func (r *Reader) forgetLargeOf(ctx context.Context, topic *sequencer.Topic) error {
	sent, listed, err := r.sequencer.FlushLarge(ctx, topic)
	if !listed || err != nil {
		return err
	}
	for _, sink := range topic.Sinks.All() {
		err = errors.Join(err, sink.Index.MakeSearchable(ctx))
	}
	if err := errors.Join(err, r.waiter.AwaitHead(ctx)); err != nil {
		return err
	}
	return r.sequencer.ForgetLarge(ctx, topic, sent)
}
