package backfill

import (
	"context"
	"errors"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/upstream"
)

// Send reads the rows of these keys into one sink, as a page of a copy does. It ignores a key that has no row.
func (r *Reader) Send(ctx context.Context, sink *sinks.Sink, keys []string) error {
	return r.deliverKeys(ctx, sink, keys, func(conn upstream.Conn, plans []*plan.Plan, some []string, into *page.Page) error {
		err := conn.ReadKeys(ctx, into, plans, some, false)
		if err == nil && into.More && len(some) > 1 {
			return page.ErrTooWide
		}
		return err
	}, func() {})
}

// Rowless gives those of the keys that have no row. It returns once the stream has passed the moment at which they had
// none. Otherwise a change that the stream has yet to read could bring a removed document back, or a dropped table could
// lose its documents before the stream has begun the grace.
func (r *Reader) Rowless(ctx context.Context, sink *sinks.Sink, keys []string) (rowless []string, err error) {
	var absent []string
	err = r.deliverKeys(ctx, sink, keys, func(conn upstream.Conn, plans []*plan.Plan, some []string, _ *page.Page) error {
		pg := page.New()
		defer pg.Release()
		err := conn.ReadKeys(ctx, pg, plans, some, true)
		if err == nil && pg.More && len(some) > 1 {
			return page.ErrTooWide
		}
		absent = pg.Absent(some)
		return err
	}, func() { rowless = append(rowless, absent...) })
	return rowless, err
}

// A keyReader reads the rows of some keys from the root tables. It fails with page.ErrTooWide to be given fewer.
type keyReader func(conn upstream.Conn, plans []*plan.Plan, keys []string, into *page.Page) error

// deliverKeys delivers a page to one sink for each part of the keys, and calls delivered after each.
func (r *Reader) deliverKeys(ctx context.Context, sink *sinks.Sink, keys []string, read keyReader, delivered func()) error {
	topic := r.sequencer.Topic(sink.Topic)
	for size := page.KeysPerRead; len(keys) > 0; {
		some := keys[:min(size, len(keys))]
		again, err := r.Deliver(ctx, Delivery{
			Topic: topic, Sink: sink.Name, Database: topic.DatabaseOfKeys(0, some),
			Read: func(conn upstream.Conn, plans [][]*plan.Plan, into *page.Page) error {
				return read(conn, plans[0], some, into)
			},
		})
		switch {
		case errors.Is(err, page.ErrTooWide):
			size = max(1, len(some)/4)
		case errors.Is(err, sequencer.ErrInvalidated):
		case err != nil:
			return err
		default:
			if err := r.Reread(ctx, topic, again); err != nil {
				return err
			}
			delivered()
			keys = keys[len(some):]
		}
	}
	return nil
}
