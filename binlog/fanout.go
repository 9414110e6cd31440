package binlog

import (
	"context"
	"slices"

	"tailrace/binlog/internal/wire"
)

// quickFanOutKeys is the most documents that a batch of changes may lead to before it counts as large.
const quickFanOutKeys = 2000

// fanOut has the documents rebuilt that rows of a further tap, with these keys, are joined to. Unless whole is set,
// it stops at once where they are many, and reports that.
func (s *Source) fanOut(ctx context.Context, f *feed, tap int, keys []string, whole bool) (large bool, err error) {
	if len(keys) == 0 {
		return false, nil
	}
	plans, err := s.settledPlans(ctx, f)
	if err != nil || len(plans[tap]) == 0 { // a table that is gone has a copy owed
		return false, err
	}
	for chunk := range slices.Chunk(keys, keysPerRead) {
		filter := plans[tap][0].locate(f.Taps[tap].Match, chunk)
		for _, root := range plans[0] {
			r := reading{plan: root, joins: f.Taps[tap].Joins, filter: filter, limit: quickFanOutKeys}
			err := s.scanKeys(ctx, r, func(found []string, more bool) (bool, error) {
				if large = more && !whole; large {
					return false, nil
				}
				return true, s.refreshPaced(ctx, f, found, whole)
			})
			if err != nil || large {
				return large, err
			}
		}
	}
	return false, nil
}

// scanKeys visits, page by page, the keys that a reading finds once the stream's changes are visible.
func (s *Source) scanKeys(ctx context.Context, r reading, visit func(keys []string, more bool) (goOn bool, err error)) error {
	if r.filter == "" {
		return nil
	}
	if err := s.awaitStreamVisible(ctx); err != nil {
		return err
	}
	for r.keysOnly = true; ; {
		pg := newPage()
		err := s.db.pool.With(ctx, func(conn *wire.Conn) error { return pg.read(ctx, conn, r) })
		keys, more := pg.keys(), pg.more
		r.after = pg.last
		pg.release()
		if err != nil {
			return err
		}
		if goOn, err := visit(keys, more); err != nil || !goOn || !more {
			return err
		}
	}
}

// refreshPaced is refresh for work that may be large. When paced, it leaves room in the queues for live changes.
func (s *Source) refreshPaced(ctx context.Context, f *feed, keys []string, paced bool) error {
	for _, m := range s.mirrorsOf(f) {
		if !paced || len(keys) < firstPageRows {
			break
		}
		if err := awaitRoom(ctx, m, keysPerRead); err != nil {
			return err
		}
	}
	return s.refresh(ctx, f, keys)
}
