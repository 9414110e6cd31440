package binlog

import (
	"context"
	"errors"
	"slices"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
)

// prove gives the keys that differ although the mirror had applied everything before, and nothing came for them after.
func (c *comparison) prove(ctx context.Context, keys []string) ([]change.Difference, error) {
	return inPages(keys, func(some []string) ([]change.Difference, error) { return c.proveOnce(ctx, some) })
}

func (c *comparison) proveOnce(ctx context.Context, keys []string) ([]change.Difference, error) {
	w, err := c.watchKeys(ctx, c.mirror.feed, keys)
	if err != nil {
		return nil, err
	}
	defer w.closed.Store(true)
	differences, err := c.observe(ctx, w, keys)
	if err != nil || len(differences) == 0 {
		return nil, err
	}
	// An audit or a copy may be on its way to these keys. What a copy removes passes no watch, hence the second look.
	if err := c.awaitDebts(ctx); err != nil {
		return nil, err
	}
	again, err := c.observe(ctx, w, keysOf(differences))
	return slices.DeleteFunc(again, func(d change.Difference) bool {
		return !slices.ContainsFunc(differences, func(first change.Difference) bool { return first.Key == d.Key && first.Kind == d.Kind })
	}), err
}

// observe compares the watched keys, and gives those differences that no change committed before it has led to a write for.
func (c *comparison) observe(ctx context.Context, w *watch, keys []string) ([]change.Difference, error) {
	if err := c.awaitStreamVisible(ctx); err != nil {
		return nil, err
	}
	if err := c.mirror.Drain(ctx); err != nil {
		return nil, err
	}
	differences, err := c.compareKeys(ctx, w.plans[0], keys)
	if err != nil || len(differences) == 0 {
		return nil, err
	}
	if err := c.awaitWork(ctx, c.mirror.feed); err != nil {
		return nil, err
	}
	if err := c.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer c.turn.Release()
	if w.spoiled {
		return nil, errSpoiled
	}
	return slices.DeleteFunc(differences, func(d change.Difference) bool { return w.touched[d.Key] != untouched || !w.only[d.Key] }), nil
}

// compareKeys compares these keys' entries with their rows, as both are now.
func (c *comparison) compareKeys(ctx context.Context, plans []*plan, keys []string) ([]change.Difference, error) {
	pg := newPage()
	defer pg.release()
	if err := c.db.pool.With(ctx, func(conn *wire.Conn) error { return pg.readKeys(ctx, conn, plans, keys, false) }); err != nil {
		return nil, err
	} else if pg.more && len(keys) > 1 {
		return nil, errTooWide
	}
	rows := pg.asRows()
	for _, key := range pg.absent(keys) {
		rows = append(rows, change.Row{Key: key})
	}
	return c.mirror.Compare(ctx, rows)
}

// inPages hands over the keys in lists, which it shortens while their rows do not fit one page.
func inPages(keys []string, compare func([]string) ([]change.Difference, error)) (all []change.Difference, err error) {
	for size := keysPerRead; len(keys) > 0; {
		some := keys[:min(size, len(keys))]
		found, err := compare(some)
		switch {
		case errors.Is(err, errTooWide):
			size = max(1, len(some)/4)
		case errors.Is(err, errSpoiled):
		case err != nil:
			return nil, err
		default:
			all, keys = append(all, found...), keys[len(some):]
		}
	}
	return all, nil
}
