package backfill

import (
	"context"
	"slices"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/reverse"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// quickFanOutKeys is the most documents that a batch of changes may lead to before it counts as large.
const quickFanOutKeys = 2000

// FanOut finds the documents that these rows of a joined table belong to, and has them rebuilt. If there are many and
// whole is not set, it rebuilds none and reports that the fan-out is large.
func (r *Reader) FanOut(ctx context.Context, topic *sequencer.Topic, input int, keys []string, whole bool) (large bool, err error) {
	if len(keys) == 0 {
		return false, nil
	}
	plans, err := r.sequencer.Plans(ctx, topic)
	if err != nil || len(plans[input]) == 0 { // a table that is gone has a copy pending
		return false, err
	}
	tuples := make([][]string, len(keys))
	for i, key := range keys {
		tuples[i] = change.Split(key, len(topic.Spec.Inputs[input].Key))
	}
	for _, root := range plans[0] {
		upper := root
		if at := topic.Spec.Inputs[input].Upper; at > 0 && len(plans[at]) == 0 {
			return false, nil
		} else if at > 0 {
			upper = plans[at][0]
		}
		join, err := r.describeJoin(ctx, &topic.Spec.Inputs[input], upper.Table, plans[input][0])
		if err != nil {
			return false, err
		}
		for chunk := range slices.Chunk(tuples, page.KeysPerRead) {
			query := page.Query{Plan: root, Joins: topic.Spec.Inputs[input].Joins, Filter: reverse.Condition(join, chunk), Limit: quickFanOutKeys}
			err := r.scanKeys(ctx, query, func(found []string, more bool) (bool, error) {
				large = more && !whole
				if large {
					return false, nil
				}
				return true, r.rereadPaced(ctx, topic, found, whole)
			})
			if err != nil || large {
				return large, err
			}
		}
	}
	return false, nil
}

// describeJoin returns the comparisons by which a table is joined to the one above it.
func (r *Reader) describeJoin(ctx context.Context, input *change.Input, upper *schema.Table, changed *plan.Plan) ([]reverse.Equality, error) {
	join := make([]reverse.Equality, len(changed.Key))
	for i, column := range changed.Key {
		at := upper.Find(input.UpperKey[i])
		if at < 0 {
			return nil, &schema.MissingColumnError{Table: upper.Name, Column: input.UpperKey[i]}
		}
		e := &join[i]
		*e = reverse.Equality{SQL: input.Match[i], Searched: &upper.Columns[at], Changed: &changed.Table.Columns[column], Codec: changed.Codecs[column]}
		if !e.NeedsCollation() {
			continue
		}
		err := r.db.With(ctx, func(conn upstream.Conn) (err error) {
			e.Charset, e.Collation, err = conn.JoinCollation(ctx, upper.Name, e.Searched.Name, changed.Table.Name, e.Changed.Name)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return join, nil
}

// scanKeys visits, page by page, the keys that a query finds once the stream's changes are visible.
func (r *Reader) scanKeys(ctx context.Context, query page.Query, visit func(keys []string, more bool) (goOn bool, err error)) error {
	if query.Filter == "" {
		return nil
	}
	if err := r.waiter.AwaitVisible(ctx); err != nil {
		return err
	}
	for query.KeysOnly = true; ; {
		pg := page.New()
		err := r.db.With(ctx, func(conn upstream.Conn) error { return conn.ReadPage(ctx, pg, query) })
		keys, more := pg.Keys(), pg.More
		query.After = pg.Last
		pg.Release()
		if err != nil {
			return err
		}
		if goOn, err := visit(keys, more); err != nil || !goOn || !more {
			return err
		}
	}
}
