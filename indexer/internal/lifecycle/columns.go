package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/sink"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

func (x *Index) warnOfWithheld(before, after *document.History) {
	var known []string
	if before != nil {
		known = before.Warnings(x.layout)
	}
	for _, warning := range after.Warnings(x.layout) {
		if !slices.Contains(known, warning) {
			x.logger.Warn(warning)
		}
	}
}

// blockIfMismatched reviews the columns of each index with joins whose copy is failing. If a column of a join is gone, the
// source cannot even start the copy, so Prepare never blocks the index, and its messages would fill the log.
func (x *Index) blockIfMismatched(ctx context.Context) {
	for _, p := range x.Entry().Active() {
		jobs, _ := x.deps.source.Jobs(p.Name)
		if p.Blocked != "" || len(jobs) == 0 || jobs[0].Problem == "" {
			continue
		}
		s, err := x.newSink(p)
		if err == nil && s.Layout.Built() && !s.Layout.IsolatesTenants() {
			_, _ = copySteps{deps: x.deps, index: x}.ReviewColumns(ctx, s) // the copy reports its own failure, and the next round tries again
		}
	}
}

// ReviewColumns compares the physical index's rule with its tables, and gives the layout that documents have from now on.
// If the rule no longer fits, it blocks the physical index and fails. If it fits again, it lifts the block.
//
// It looks at the tables as they are now, and not as they were at the stream's position: those are what a copy reads,
// and the history must not go back in time.
func (c copySteps) ReviewColumns(ctx context.Context, s *sink.Sink) (*document.Layout, error) {
	return c.review(ctx, s, func() (document.Definitions, error) { return s.Layout.Describe(ctx, c.deps.db) })
}

func (c copySteps) review(ctx context.Context, s *sink.Sink, describe func() (document.Definitions, error)) (layout *document.Layout, err error) {
	if c.index.misfit != nil {
		return nil, errors.New(c.index.misfit.Reason())
	}
	var mismatch string
	err = c.index.edit(ctx, func(e *catalog.Entry) error {
		p := e.Find(s.Name)
		if p == nil {
			return change.ErrSuperseded
		}
		found, err := describe()
		if err != nil {
			return err
		}
		history := e.Columns.Observe(s.Layout, found)
		if layout, err = s.Layout.With(history); err != nil {
			return err
		}
		if mismatch, err = layout.SchemaMismatch(ctx, c.deps.db, found); err != nil {
			return err
		}
		if mismatch == document.ChangedMessage {
			if mismatch, err = c.index.explainChange(ctx, s.Layout.Rule); err != nil {
				return err
			}
		}
		if mismatch != "" && p.Blocked == "" {
			if err := c.index.recopy(ctx, c.job, p, c.copyAfterBlock(s)); err != nil {
				return err
			}
			c.index.logger.Warn("the index is stalled, and keeps its last documents", zap.String("reason", mismatch))
		} else if mismatch == "" && p.Blocked != "" {
			c.index.logger.Info("the rule fits its tables again")
		}
		c.index.warnOfWithheld(e.Columns, history)
		p.Blocked, e.Columns = mismatch, history
		return nil
	})
	if err == nil && mismatch != "" {
		err = errors.New(mismatch)
	}
	return layout, err
}

// copyAfterBlock asks for the copy that makes up for the changes which a blocked physical index discards.
func (c copySteps) copyAfterBlock(s *sink.Sink) change.Request {
	jobs, _ := c.deps.source.Jobs(s.Name)
	guarded := len(jobs) == 0 || slices.ContainsFunc(jobs, func(job change.Job) bool { return job.Guarded })
	return change.Request{Reason: "its rule did not fit its tables", AllowDeletes: !guarded}
}

// bindReviewed binds the physical index's rule to the tables of the stream's position, once it is known to fit today's.
func (c copySteps) bindReviewed(ctx context.Context, s *sink.Sink, tables []*schema.Table) (*document.Bound, error) {
	layout, err := c.review(ctx, s, func() (document.Definitions, error) {
		if s.Layout.HasTenants() { // they may be thousands, and each of them that changes has a job of its own
			return s.Layout.DescribeAmong(ctx, c.deps.db, tables)
		}
		return s.Layout.Describe(ctx, c.deps.db)
	})
	if err != nil {
		return nil, err
	}
	bound, err := layout.BindTo(ctx, c.deps.db, tables)
	if missing, ok := errors.AsType[*schema.MissingColumnError](err); ok {
		return nil, fmt.Errorf("the binlog has yet to be read up to the change of the column %q in %s", missing.Column, missing.Table)
	}
	return bound, err
}
