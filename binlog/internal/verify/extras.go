package verify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/change"
)

// findExtras notes the ids, which nothing has written since the comparison began, that have no row.
func (c *comparison) findExtras(ctx context.Context, plans []*plan.Plan, ids []string) error {
	var keys, suspects []string
	for _, id := range ids {
		if key, known := change.KeyOf(id); known {
			keys = append(keys, key)
		} else if !c.hashed[id] && len(c.hashed) < maxRemembered {
			suspects = append(suspects, id)
		}
	}
	size := page.KeysPerRead
	if c.limiter != nil {
		size = c.limiter.Burst()
	}
	for chunk := range slices.Chunk(keys, size) {
		if err := c.admit(ctx, len(chunk)); err != nil {
			return err
		}
		pg := page.New()
		if err := upstream.Read(ctx, c.db, func(conn upstream.Conn) error { return conn.ReadKeys(ctx, pg, plans, chunk, true) }); err != nil {
			return err
		}
		suspects = append(suspects, pg.Absent(chunk)...)
		pg.Release()
	}
	var extras []change.Difference
	if c.inJob {
		for _, key := range suspects {
			extras = append(extras, change.Difference{Key: key, ID: string(change.ID([]byte(key))), Kind: change.Extra})
		}
	} else {
		var err error
		extras, err = c.prove(ctx, suspects)
		if err != nil {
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
	had, err := c.sink.Index.Count(ctx)
	if err != nil {
		return err
	}
	job := jobs.Job{
		Reason: "a comparison found many documents without a row", Since: cmp.Or(c.since, time.Now()),
		Stale: true, All: true, Heal: true, Unlogged: c.guarded,
	}
	if c.request.Database != "" {
		job.All, job.Tables = false, jobs.InDatabase(c.request.Database)
	}
	if len(c.extras) == maxRemembered || !job.AllowsRemoval(len(c.extras), had) {
		if err := c.sink.Schedule(ctx, job); err != nil || c.inJob {
			return err
		}
		err := c.awaitJobs(ctx)
		if _, held := c.sink.Jobs(); held == 0 {
			c.report.Repaired += c.rowless
		}
		return err
	}
	for chunk := range slices.Chunk(c.extras, page.MaxRows) {
		if err := c.reader.RemoveOlder(ctx, c.sink, chunk, c.version); err != nil {
			return err
		}
	}
	if c.inJob {
		return nil
	}
	left, err := c.prove(ctx, c.extras)
	c.report.Repaired += len(c.extras) - len(left)
	return err
}
