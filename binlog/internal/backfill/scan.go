package backfill

import (
	"context"
	"math"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
)

// A visitor takes one page of the keys that a query finds.
type visitor func(keys []string, more bool) (goOn bool, err error)

// lookUpKeys visits what the queries for some keys find, a bounded number of keys at a time.
//
// A query that is too much for the server is made smaller. If even the smallest is, or if a row makes it fail, then
// every row of the table is visited. Finding too many is safe, and it does not hold up the other changes for good.
func (r *Reader) lookUpKeys(ctx context.Context, keys []string, queryFor func(keys []string) (page.Query, error), visit visitor) error {
	for size, limit := page.KeysPerRead, math.MaxInt; len(keys) > 0; {
		some := keys[:min(size, len(keys))]
		query, err := queryFor(some)
		if err != nil {
			return err
		}
		query.Limit = min(query.Limit, limit)
		goOn, err := r.scanKeys(ctx, query, visit)
		switch exhausted := wire.IsExhausted(err); {
		case exhausted && (len(some) > 1 || query.Limit > 1):
			size, limit = max(1, len(some)/4), max(1, query.Limit/4)
		case exhausted || wire.MayDependOnRows(err):
			_, err := r.scanKeys(ctx, page.Query{Plan: query.Plan, Filter: "TRUE", Limit: quickFanOutKeys}, visit)
			return err
		case err != nil || !goOn:
			return err
		default:
			keys = keys[len(some):]
		}
	}
	return nil
}

// scanKeys visits, page by page, the keys that a query finds once the stream's changes are visible.
func (r *Reader) scanKeys(ctx context.Context, query page.Query, visit visitor) (goOn bool, err error) {
	if query.Filter == "" {
		return true, nil
	}
	if err := r.waiter.AwaitVisible(ctx); err != nil {
		return false, err
	}
	for query.KeysOnly = true; ; {
		pg := page.New()
		err := upstream.Read(ctx, r.db, func(conn upstream.Conn) error { return conn.ReadPage(ctx, pg, query) })
		keys, more := pg.Keys(), pg.More
		query.After = pg.Last
		pg.Release()
		if err != nil {
			return false, err
		}
		if goOn, err := visit(keys, more); err != nil || !goOn || !more {
			return goOn, err
		}
	}
}
