package copier

import (
	"context"
	"slices"
	"strings"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/change"
)

// sweep removes the orphans: the documents that were last written before the copy began.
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
		err := c.orphans(ctx, sink, run, func(ids []string) error {
			orphans += len(ids)
			return nil
		})
		if err != nil || orphans == 0 {
			return 0, err
		}
		if !run.AllowsRemoval(orphans, *sink.State().Had) {
			sink.WarnHeld(orphans)
			return orphans, nil
		}
	}
	return 0, c.orphans(ctx, sink, run, func(ids []string) error { return c.Reader.RemoveOlder(ctx, sink, ids, run.Version) })
}

// orphans visits their ids. After a copy of some tables of a pattern, it leaves out the other tables' documents.
func (c *Copier) orphans(ctx context.Context, sink *sinks.Sink, run *jobs.Run, visit func(ids []string) error) error {
	copied := map[string]bool{}
	for _, table := range run.Tables {
		copied[string(change.EscapePart([]byte(table.Table), 0))] = true
	}
	return sink.Index.Older(ctx, run.Version, func(ids []string) error {
		if run.All {
			return visit(ids)
		}
		if slices.ContainsFunc(ids, func(id string) bool { _, known := change.KeyOf(id); return !known }) {
			// A hashed id does not tell its table.
			if err := sink.Schedule(ctx, jobs.Job{Reason: run.Reason, Since: run.Since, Stale: true, All: true}); err != nil {
				return err
			}
		}
		return visit(slices.DeleteFunc(ids, func(id string) bool {
			table, _, _ := strings.Cut(strings.TrimPrefix(id, change.NullKeyPrefix), ":")
			return !copied[table]
		}))
	})
}
