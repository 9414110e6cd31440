package verify

import (
	"context"
	"errors"
	"slices"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/change"
)

// prove returns the keys that differ although the index had applied all earlier records, and no later one came for them.
func (c *comparison) prove(ctx context.Context, keys []string) ([]change.Difference, error) {
	return inPages(keys, func(some []string) ([]change.Difference, error) { return c.proveOnce(ctx, some) })
}

func (c *comparison) proveOnce(ctx context.Context, keys []string) ([]change.Difference, error) {
	window, err := c.sequencer.OpenKeyWindow(ctx, c.topic, keys)
	if err != nil {
		return nil, err
	}
	defer window.Close()
	differences, err := c.observe(ctx, window, keys)
	if err != nil || len(differences) == 0 {
		return nil, err
	}
	// An audit or a copy may be on its way to these keys. The window does not see what a copy removes, so the keys
	// are compared again once those jobs have ended.
	if err := c.awaitJobs(ctx); err != nil {
		return nil, err
	}
	again, err := c.observe(ctx, window, keysOf(differences))
	// One of those jobs may have set a tenant aside, whose changes are withheld on purpose.
	selected := c.selection().Keep(keysOf(again))
	return slices.DeleteFunc(again, func(d change.Difference) bool {
		return !slices.Contains(selected, d.Key) ||
			!slices.ContainsFunc(differences, func(first change.Difference) bool { return first.Key == d.Key && first.Kind == d.Kind })
	}), err
}

// observe compares the keys of a window. It leaves out each key that was written because of a change committed by now,
// since that change may explain the difference.
func (c *comparison) observe(ctx context.Context, window *sequencer.Window, keys []string) ([]change.Difference, error) {
	if err := c.waiter.AwaitVisible(ctx); err != nil {
		return nil, err
	}
	if err := c.sink.Index.Drain(ctx); err != nil {
		return nil, err
	}
	differences, err := c.compareKeys(ctx, window.Plans[0], keys)
	if err != nil || len(differences) == 0 {
		return nil, err
	}
	if err := c.reader.AwaitLookups(ctx, c.topic); err != nil {
		return nil, err
	}
	tx, err := c.sequencer.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Unlock()
	if window.Invalidated(tx) {
		return nil, sequencer.ErrInvalidated
	}
	return slices.DeleteFunc(differences, func(d change.Difference) bool { return !window.Unchanged(tx, d.Key) }), nil
}

// compareKeys compares these keys' documents with their rows, as both are now.
func (c *comparison) compareKeys(ctx context.Context, plans []*plan.Plan, keys []string) ([]change.Difference, error) {
	pg := page.New()
	defer pg.Release()
	if err := upstream.Read(ctx, c.db, func(conn upstream.Conn) error { return conn.ReadKeys(ctx, pg, plans, keys, false) }); err != nil {
		return nil, err
	} else if pg.More && len(keys) > 1 {
		return nil, page.ErrTooWide
	}
	rows := pg.AsRows()
	for _, key := range pg.Absent(keys) {
		rows = append(rows, change.Row{Key: key})
	}
	return c.sink.Index.Compare(ctx, rows)
}

// inPages hands over the keys in lists, which it shortens while their rows do not fit one page.
func inPages(keys []string, compare func([]string) ([]change.Difference, error)) (all []change.Difference, err error) {
	for size := page.KeysPerRead; len(keys) > 0; {
		some := keys[:min(size, len(keys))]
		found, err := compare(some)
		switch {
		case errors.Is(err, page.ErrTooWide):
			size = max(1, len(some)/4)
		case errors.Is(err, sequencer.ErrInvalidated):
		case err != nil:
			return nil, err
		default:
			all, keys = append(all, found...), keys[len(some):]
		}
	}
	return all, nil
}
