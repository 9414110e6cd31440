package binlog

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
)

// A spotCursor is where one index's spot checks go on from. It is not stored: after a restart they begin again.
type spotCursor struct {
	mu sync.Mutex
	// plan and after give the last row of the walk through the tables.
	plan  *plan
	after []string
	// thinning is how many rows the last stretch of the walk read for each one that met the rule's where.
	thinning int
	// recent collects a few of the keys that are written until the next spot check.
	recent *watch
}

// spotCheck compares a sample. Each difference in the report is proven, unless it is marked InFlight.
func (c *comparison) spotCheck(ctx context.Context) (report change.Report, err error) {
	plans, err := c.settledPlans(ctx, c.mirror.feed)
	if err != nil {
		return report, err
	}
	chosen, err := c.chooseRows(ctx, plans[0])
	if err != nil {
		return report, err
	}
	keys := distinct(slices.Concat(c.Verification.Sample.Keys, chosen))
	if c.Verification.Sample.Rewrite {
		if err := c.refresh(ctx, c.mirror.feed, keys); err != nil {
			return report, err
		}
		if err := c.mirror.Drain(ctx); err != nil {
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

// chooseRows mixes three kinds of keys. Those written lately show a write that did not count, the table's last shows
// inserts that never arrive, and the walk reaches every other row in time.
func (c *comparison) chooseRows(ctx context.Context, plans []*plan) ([]string, error) {
	count, cursor := c.Verification.Sample.Rows, &c.mirror.spot
	if count == 0 || len(plans) == 0 {
		return nil, nil
	}
	cursor.mu.Lock()
	defer cursor.mu.Unlock()
	keys, err := c.takeRecentKeys(ctx, cursor, count/3)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(plans, cursor.plan) { // the first walk, or the table was altered
		cursor.plan, cursor.after = plans[rand.N(len(plans))], nil
	}
	last, walked := newPage(), newPage()
	defer last.release()
	defer walked.release()
	picks := max(1, count-len(keys)-1)
	limit := min(picks*c.Verification.Sample.Stride*max(1, cursor.thinning), maxPageRows)
	err = c.db.pool.With(ctx, func(conn *wire.Conn) error {
		if err := last.read(ctx, conn, reading{plan: cursor.plan, keysOnly: true, backwards: true, limit: 1}); err != nil {
			return err
		}
		return walked.read(ctx, conn, reading{plan: cursor.plan, keysOnly: true, after: cursor.after, limit: limit})
	})
	if err != nil {
		return nil, err
	}
	cursor.after, cursor.thinning = walked.last, 1+walked.excluded/max(1, len(walked.rows))
	if !walked.more {
		cursor.plan = plans[(slices.Index(plans, cursor.plan)+1)%len(plans)]
	}
	return slices.Concat(keys, last.keys(), change.Spread(walked.keys(), picks)), nil
}

// takeRecentKeys gives the first keys that were written since its last call, and starts to collect the next.
func (c *comparison) takeRecentKeys(ctx context.Context, cursor *spotCursor, count int) (keys []string, err error) {
	if err := c.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer c.turn.Release()
	if cursor.recent != nil {
		cursor.recent.closed.Store(true)
		keys = slices.Collect(maps.Keys(cursor.recent.touched))
	}
	if count > 0 {
		f := c.mirror.feed
		cursor.recent = &watch{collects: count, touched: map[string]touch{}}
		f.watches = append(f.openWatches(), cursor.recent)
	}
	return keys, nil
}
