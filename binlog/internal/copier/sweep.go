package copier

import (
	"context"
	"slices"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/change"
)

// maxKeptOrphans is how many ids a sweep keeps while it counts. If it finds more, it searches again to remove them.
const maxKeptOrphans = 100_000

// sweep removes the orphans: the documents that were last written before the copy began, and that it has not skipped.
func (c *Copier) sweep(ctx context.Context, sink *sinks.Sink, run *jobs.Run) (held int, err error) {
	if err := sink.Index.MakeSearchable(ctx); err != nil {
		return 0, err
	}
	if err := ctx.Err(); err != nil { // a cancelled run may have no version, and no count of what the index had
		return 0, err
	}
	sink.Enter(run, change.Removing)
	if run.Unlogged && !run.Allowed {
		orphans := 0
		var few []string
		err := c.orphans(ctx, sink, run, func(ids []string) error {
			orphans += len(ids)
			if orphans <= maxKeptOrphans {
				few = append(few, ids...)
			}
			return nil
		})
		if err != nil || orphans == 0 {
			return 0, err
		}
		if !run.AllowsRemoval(orphans, *sink.State().Had) {
			sink.WarnHeld(orphans)
			return orphans, nil
		}
		if orphans <= maxKeptOrphans {
			return 0, c.remove(ctx, sink, run, few)
		}
	}
	return 0, c.orphans(ctx, sink, run, func(ids []string) error { return c.remove(ctx, sink, run, ids) })
}

func (c *Copier) remove(ctx context.Context, sink *sinks.Sink, run *jobs.Run, ids []string) error {
	for some := range slices.Chunk(ids, page.MaxRows) {
		if err := c.Reader.RemoveOlder(ctx, sink, some, run.Version); err != nil {
			return err
		}
	}
	return nil
}

// orphans visits their ids. After a copy of some tables of a pattern, it leaves out the other tables' documents.
func (c *Copier) orphans(ctx context.Context, sink *sinks.Sink, run *jobs.Run, visit func(ids []string) error) error {
	copied := run.Selection(c.Sequencer.Topic(sink.Topic).Spec)
	if run.Skips {
		visit = c.onlyRowless(ctx, sink, visit)
	}
	older := sink.Index.Older
	// If the binlog accounts for the copy, then Tailrace has written the orphans itself, and they show their database.
	if index, hasTenants := sink.Index.(change.TenantSink); hasTenants && copied.Databases() != nil && !run.Unlogged {
		older = func(ctx context.Context, version uint64, visit func(ids []string) error) error {
			return index.OlderIn(ctx, copied.Databases(), version, visit)
		}
	}
	return older(ctx, run.Version, func(ids []string) error {
		if !run.All && slices.ContainsFunc(ids, func(id string) bool { _, known := change.KeyOf(id); return !known }) {
			// A hashed id does not tell its table.
			if err := sink.Schedule(ctx, jobs.Job{Reason: run.Reason, Since: run.Since, Stale: true, All: true, Heal: run.Heal}); err != nil {
				return err
			}
		}
		return visit(copied.Keep(ids))
	})
}

// onlyRowless passes on the ids that MySQL has no row for. It need not ask about a hashed id, since no copy skips those.
func (c *Copier) onlyRowless(ctx context.Context, sink *sinks.Sink, visit func(ids []string) error) func(ids []string) error {
	return func(ids []string) error {
		var orphans, keys []string
		for _, id := range ids {
			if key, known := change.KeyOf(id); known && key == id {
				keys = append(keys, key)
			} else {
				orphans = append(orphans, id)
			}
		}
		for some := range slices.Chunk(keys, c.Reader.LimitRows(page.KeysPerRead)) {
			if err := c.Reader.AdmitPage(ctx, sink, len(some)); err != nil {
				return err
			}
			rowless, err := c.Reader.Rowless(ctx, sink, some)
			if err != nil {
				return err
			}
			orphans = append(orphans, rowless...)
		}
		if len(orphans) == 0 {
			return nil
		}
		return visit(orphans)
	}
}
