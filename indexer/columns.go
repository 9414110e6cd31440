package indexer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// openHistory readies an entry's history of columns for the rules that it now has, before any row is read under them.
// last are the rules of the previous run, if there was one.
func (x *index) openHistory(ctx context.Context, e *entry, last []target) error {
	return pace.Retry(ctx, func() error {
		history, err := x.inheritedHistory(ctx, e.Columns, last)
		if err != nil {
			return err
		}
		layouts := []*document.Layout{x.layout}
		for _, t := range e.fed() {
			layout, err := document.NewLayout(t.Rule)
			if err != nil {
				return err
			}
			layouts = append(layouts, layout)
		}
		for _, layout := range layouts {
			if history.Covers(layout) {
				continue
			}
			found, err := layout.Describe(ctx, x.options.Database)
			if err != nil {
				return err
			}
			history = history.Observe(layout, found)
		}
		e.Columns = history.Only(layouts)
		x.warnOfWithheld(nil, e.Columns)
		return nil
	}, func(err error) { x.logger.Warn("waiting for MySQL", zap.Error(err)) })
}

// inheritedHistory gives the history that the previous run has left. An older Tailrace kept none, so it is then made
// from the definitions that the source has stored: a column that went after that run ended is not excused.
func (x *index) inheritedHistory(ctx context.Context, stored *document.History, last []target) (*document.History, error) {
	if stored != nil {
		history := *stored
		if len(last) > 0 && documentRule(last[len(last)-1].Rule) != documentRule(x.layout.Rule) {
			history.Excused = nil
		}
		return &history, nil
	}
	history := new(document.History)
	for _, t := range last {
		layout, err := document.NewLayout(t.Rule)
		if err != nil {
			return nil, err
		}
		found := layout.Among(x.options.LastTables)
		if len(found) == 0 {
			found, err = layout.Describe(ctx, x.options.Database)
		}
		if err != nil {
			return nil, err
		}
		history = history.Observe(layout, found).Excuse(layout, found)
	}
	return history, nil
}

func (x *index) warnOfWithheld(before, after *document.History) {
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

// reviewColumns compares the target's rule with its tables, and gives the layout that documents have from now on.
// If the rule no longer fits, it blocks the target and fails. If it fits again, it lifts the block.
//
// It looks at the tables as they are now, and not as they were at the stream's position: those are what a copy reads,
// and the history must not go back in time.
func (m *mirror) reviewColumns(ctx context.Context) (layout *document.Layout, err error) {
	var misfit string
	err = m.edit(ctx, func(e *entry) error {
		t := e.find(m.physical)
		if t == nil {
			return change.ErrSuperseded
		}
		found, err := m.shape.Describe(ctx, m.options.Database)
		if err != nil {
			return err
		}
		history := e.Columns.Observe(m.shape, found)
		if layout, err = m.shape.With(history); err != nil {
			return err
		}
		if misfit, err = layout.Misfit(ctx, m.options.Database, found); err != nil {
			return err
		}
		if misfit != "" && t.Blocked == "" {
			// This calls off the copy that may have led here, and so ends ctx.
			if err := m.source.Resync(context.WithoutCancel(ctx), t.Name, m.copyAfterBlock()); err != nil {
				return err
			}
			m.logger.Warn("the index is stalled, and keeps its last documents", zap.String("reason", misfit))
		} else if misfit == "" && t.Blocked != "" {
			m.logger.Info("the rule fits its tables again")
		}
		m.warnOfWithheld(e.Columns, history)
		t.Blocked, e.Columns = misfit, history
		return nil
	})
	if err == nil && misfit != "" {
		err = errors.New(misfit)
	}
	return layout, err
}

// copyAfterBlock asks for the copy that makes up for the changes which a blocked target discards.
func (m *mirror) copyAfterBlock() change.Request {
	jobs, _ := m.source.Jobs(m.physical)
	guarded := len(jobs) == 0 || slices.ContainsFunc(jobs, func(job change.Job) bool { return job.Guarded })
	return change.Request{Reason: "its rule did not fit its tables", Stale: true, AllowDeletes: !guarded}
}

// bindReviewed binds the target's rule to the tables of the stream's position, once it is known to fit today's.
func (m *mirror) bindReviewed(ctx context.Context, tables []*schema.Table) (*document.Bound, error) {
	layout, err := m.reviewColumns(ctx)
	if err != nil {
		return nil, err
	}
	bound, err := layout.BindTo(ctx, m.options.Database, tables)
	if missing, ok := errors.AsType[*schema.MissingColumnError](err); ok {
		return nil, fmt.Errorf("the binlog has yet to be read up to the change of the column %q in %s", missing.Column, missing.Table)
	}
	return bound, err
}

// blockIfUnfit reviews the built targets whose copy fails. Without a column of a join the source cannot even start the
// copy, so nothing else would, and their messages would fill the log.
func (x *index) blockIfUnfit(ctx context.Context) {
	for _, t := range x.entry.Load().fed() {
		jobs, _ := x.source.Jobs(t.Name)
		if t.Blocked != "" || len(jobs) == 0 || jobs[0].Problem == "" {
			continue
		}
		m, err := newMirror(x, t)
		if err == nil && m.shape.Built() {
			_, _ = m.reviewColumns(ctx) // the copy reports its own failure, and the next round tries again
		}
	}
}

// followHistory gives the job the layout for its messages. A copy that needs a newer history follows it in the log,
// so the history is read after the messages have arrived.
func (j *job) followHistory(ctx context.Context) error {
	j.narrowed = j.layout
	if !j.layout.NeedsHistory() {
		return nil
	}
	return j.persist(ctx, func() error {
		entries, _, err := j.all.entries.load(ctx)
		if err != nil {
			return err
		}
		e := entries[j.target.Rule.Name]
		if e == nil || e.find(j.target.Name) == nil || e.Columns != nil && !e.Columns.Covers(j.layout) {
			return queue.ErrLeaseLost // this writer is about to be stopped
		}
		if j.narrowed, err = j.builder.narrowed(e.Columns); err == nil {
			j.shaper.Follow(j.narrowed)
		}
		return err
	})
}
