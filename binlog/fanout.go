package binlog

import (
	"context"
	"fmt"
	"slices"

	"tailrace/binlog/internal/reverse"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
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
	tuples := make([][]string, len(keys))
	for i, key := range keys {
		tuples[i] = change.Split(key, len(f.Taps[tap].Key))
	}
	for _, root := range plans[0] {
		upper := root
		if at := f.Taps[tap].Upper; at > 0 && len(plans[at]) == 0 {
			return false, nil
		} else if at > 0 {
			upper = plans[at][0]
		}
		join, err := s.db.describeJoin(ctx, &f.Taps[tap], upper.table, plans[tap][0])
		if err != nil {
			return false, err
		}
		for chunk := range slices.Chunk(tuples, keysPerRead) {
			r := reading{plan: root, joins: f.Taps[tap].Joins, filter: reverse.Condition(join, chunk), limit: quickFanOutKeys}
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

// describeJoin gives the comparisons by which a tap's table is joined to the one above it.
func (d *Database) describeJoin(ctx context.Context, tap *change.Tap, upper *schema.Table, changed *plan) ([]reverse.Equality, error) {
	join := make([]reverse.Equality, len(changed.key))
	for i, column := range changed.key {
		at := upper.Find(tap.UpperKey[i])
		if at < 0 {
			return nil, &schema.MissingColumnError{Table: upper.Name, Column: tap.UpperKey[i]}
		}
		e := &join[i]
		*e = reverse.Equality{SQL: tap.Match[i], Searched: &upper.Columns[at], Changed: &changed.table.Columns[column], Codec: changed.codecs[column]}
		if !e.NeedsCollation() {
			continue
		}
		// CONCAT chooses between two collations as a comparison does, and MAX gives a row although none is read.
		sql := fmt.Sprintf("SELECT CHARSET(%[1]s), COLLATION(%[1]s) FROM %s AS a, %s AS b WHERE FALSE",
			fmt.Sprintf("MAX(CONCAT(a.%s, b.%s))", schema.Quote(e.Searched.Name), schema.Quote(e.Changed.Name)), upper.Name.SQL(), changed.table.Name.SQL())
		err := d.pool.With(ctx, func(conn *wire.Conn) error {
			return conn.Query(ctx, sql, func(values [][]byte) error {
				e.Charset, e.Collation = string(values[0]), string(values[1])
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return join, nil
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
