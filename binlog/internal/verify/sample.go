package verify

import (
	"context"
	"math/rand/v2"
	"slices"

	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

// A spotCursor is where one index's spot checks go on from. It is not stored: after a restart they begin again.
type spotCursor struct {
	sink *sinks.Sink

	lock pace.Lock
	// plan and after give the last row of the walk through the tables.
	plan  *plan.Plan
	after []string
	// thinning is how many rows the last stretch of the walk read for each one that met the rule's where.
	thinning int
	// recent collects a few of the keys that are written until the next spot check.
	recent *sequencer.Window
}

// spotCheck compares a sample. Each difference in the report is proven, unless it is marked InFlight.
func (c *comparison) spotCheck(ctx context.Context, cursor *spotCursor) (report change.Report, err error) {
	plans, err := c.sequencer.Plans(ctx, c.topic)
	if err != nil {
		return report, err
	}
	selected := c.selection()
	chosen, err := c.chooseRows(ctx, cursor, selectPlans(plans[0], selected))
	if err != nil {
		return report, err
	}
	keys := selected.Keep(lists.Distinct(slices.Concat(c.request.Sample.Keys, chosen)))
	if c.request.Sample.Rewrite {
		if err := c.reader.Reread(ctx, c.topic, keys); err != nil {
			return report, err
		}
		if err := c.sink.Index.Drain(ctx); err != nil {
			return report, err
		}
	}
	suspects, err := inPages(keys, func(some []string) ([]change.Difference, error) { return c.compareKeys(ctx, plans[0], some) })
	if err != nil {
		return report, err
	}
	proven, err := c.prove(ctx, keysOf(suspects))
	report = change.Report{Checked: int64(len(keys)), Examples: proven}
	for _, suspect := range suspects {
		if !slices.ContainsFunc(proven, func(d change.Difference) bool { return d.Key == suspect.Key }) {
			suspect.InFlight = true
			report.Examples = append(report.Examples, suspect)
		}
	}
	return report, err
}

// chooseRows picks three kinds of keys. Recently written ones reveal a write that the engine has lost. The table's last
// key reveals inserts that never arrive. A walk through the table reaches every other row in time.
func (c *comparison) chooseRows(ctx context.Context, cursor *spotCursor, plans []*plan.Plan) ([]string, error) {
	count := c.request.Sample.Rows
	if count == 0 || len(plans) == 0 {
		return nil, nil
	}
	if err := cursor.lock.Lock(ctx); err != nil {
		return nil, err
	}
	defer cursor.lock.Unlock()
	keys, err := c.takeRecentKeys(ctx, cursor, count/3)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(plans, cursor.plan) { // the first walk, or the table was altered
		cursor.plan, cursor.after = plans[rand.N(len(plans))], nil
	}
	last, walked := page.New(), page.New()
	defer last.Release()
	defer walked.Release()
	picks := max(1, count-len(keys)-1)
	limit := min(picks*c.request.Sample.Stride*max(1, cursor.thinning), page.MaxRows)
	err = upstream.Read(ctx, c.db, func(conn upstream.Conn) error {
		return conn.ReadPage(ctx, last, page.Query{Plan: cursor.plan, KeysOnly: true, Backwards: true, Limit: 1})
	})
	if err != nil {
		return nil, err
	}
	err = upstream.Read(ctx, c.db, func(conn upstream.Conn) error {
		return conn.ReadPage(ctx, walked, page.Query{Plan: cursor.plan, KeysOnly: true, After: cursor.after, Limit: limit})
	})
	if err != nil {
		return nil, err
	}
	cursor.after, cursor.thinning = walked.Last, 1+walked.Excluded/max(1, len(walked.Rows))
	if !walked.More {
		cursor.plan = plans[(slices.Index(plans, cursor.plan)+1)%len(plans)]
	}
	return slices.Concat(keys, last.Keys(), change.Spread(walked.Keys(), picks)), nil
}

// takeRecentKeys gives the first keys that were written since its last call, and starts to collect the next.
func (c *comparison) takeRecentKeys(ctx context.Context, cursor *spotCursor, count int) (keys []string, err error) {
	tx, err := c.sequencer.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Unlock()
	if cursor.recent != nil {
		cursor.recent.Close()
		keys = cursor.recent.WrittenKeys(tx)
	}
	if count > 0 {
		cursor.recent = c.topic.CollectKeys(tx, count)
	}
	return keys, nil
}
