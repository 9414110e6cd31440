package binlog

import (
	"context"
	"slices"
	"time"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
)

// findExtras notes the ids, which nothing has written since the comparison began, that have no row.
func (c *comparison) findExtras(ctx context.Context, plans []*plan, ids []string) error {
	var keys, suspects []string
	for _, id := range ids {
		if key, known := change.KeyOf(id); known {
			keys = append(keys, key)
		} else if !c.hashed[id] && len(c.hashed) < maxRemembered {
			suspects = append(suspects, id)
		}
	}
	size := keysPerRead
	if c.limiter != nil {
		size = c.limiter.Burst()
	}
	for chunk := range slices.Chunk(keys, size) {
		if err := c.admit(ctx, len(chunk)); err != nil {
			return err
		}
		pg := newPage()
		if err := c.db.pool.With(ctx, func(conn *wire.Conn) error { return pg.readKeys(ctx, conn, plans, chunk, true) }); err != nil {
			return err
		}
		suspects = append(suspects, pg.absent(chunk)...)
		pg.release()
	}
	var extras []change.Difference
	if c.inRun {
		for _, key := range suspects {
			extras = append(extras, change.Difference{Key: key, ID: string(change.ID([]byte(key))), Kind: change.Extra})
		}
	} else {
		var err error
		if extras, err = c.prove(ctx, suspects); err != nil {
			return err
		}
		extras = slices.DeleteFunc(extras, func(d change.Difference) bool { return d.Kind != change.Extra })
	}
	c.count(extras)
	c.rowless += len(extras)
	for _, extra := range extras[:min(len(extras), maxRemembered-len(c.extras))] {
		c.extras = append(c.extras, extra.ID)
	}
	return nil
}

// removeExtras deletes what findExtras noted. Where that is much, it leaves it to a copy, which can hold a mass removal.
func (c *comparison) removeExtras(ctx context.Context) error {
	had, err := c.mirror.Count(ctx)
	if err != nil {
		return err
	}
	owed := debt{Reason: "a comparison found many documents without a row", Since: time.Now(), Stale: true, All: true, Unordered: c.guarded}
	if len(c.extras) == maxRemembered || !owed.allows(len(c.extras), had) {
		if err := c.charge(ctx, c.mirror, owed); err != nil || c.inRun {
			return err
		}
		err := c.awaitDebts(ctx)
		if _, held := c.Jobs(c.mirror.name); held == 0 {
			c.report.Repaired += c.rowless
		}
		return err
	}
	for chunk := range slices.Chunk(c.extras, maxPageRows) {
		if err := c.removeOlder(ctx, c.mirror, chunk, c.version); err != nil {
			return err
		}
	}
	if c.inRun {
		return nil
	}
	left, err := c.prove(ctx, c.extras)
	c.report.Repaired += len(c.extras) - len(left)
	return err
}
