package sinks

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/internal/schema"
)

// NoteDrop schedules the job that removes a dropped table's documents, and begins the grace that holds it back.
// As with Schedule, the stream calls it before it stores a position past the statement. roots is as in Grace.Confine.
func (g *Group) NoteDrop(ctx context.Context, table, roots schema.Name, job jobs.Job) error {
	return g.beginGrace(ctx, job, func(grace *jobs.Grace) {
		grace.Drop(table, time.Now())
		grace.Confine(table, roots)
	})
}

// NoteTruncate is NoteDrop for a table that was emptied.
func (g *Group) NoteTruncate(ctx context.Context, table, roots schema.Name, job jobs.Job) error {
	return g.beginGrace(ctx, job, func(grace *jobs.Grace) {
		grace.Empty(table, time.Now())
		grace.Confine(table, roots)
	})
}

func (g *Group) beginGrace(ctx context.Context, job jobs.Job, begin func(*jobs.Grace)) error {
	job.Since = g.progress.CaughtUpAt()
	for _, sink := range g.All() {
		sink.editGrace(func(grace *jobs.Grace) {
			begin(grace)
			// Under the same lock, so that the index is never in a grace without a job that is still to start.
			sink.state.Schedule(job)
			if !grace.IsZero() {
				sink.stopAttempt()
			}
		})
		sink.logger.Info("scheduled a copy", zap.String("index", sink.Name), zap.String("reason", job.Reason))
		if err := sink.wakeAndSave(ctx); err != nil {
			return err
		}
	}
	return nil
}

// NoteReturn notes that a table exists, which may have been dropped.
func (g *Group) NoteReturn(table schema.Name) {
	for _, sink := range g.All() {
		sink.editGrace(func(grace *jobs.Grace) { grace.Return(table, time.Now()) })
	}
}

// NoteInsert notes rows that may be part of a restore. checked says that foreign keys were being enforced.
func (g *Group) NoteInsert(table schema.Name, checked bool) {
	for _, sink := range g.All() {
		if sink.inGrace.Load() || sink.aside.Load() != nil {
			sink.Update(func() { sink.state.Grace.Insert(table, checked, time.Now()) })
		}
	}
}

// InGrace reports whether every index is in a grace that holds back all of it. It takes no lock.
func (g *Group) InGrace() bool {
	return !slices.ContainsFunc(g.All(), func(sink *Sink) bool { return !sink.inGrace.Load() })
}

// InGraceFor reports whether every index is in a grace for this table. It takes no lock unless they are in one.
func (g *Group) InGraceFor(table schema.Name) bool {
	return g.InGrace() && !slices.ContainsFunc(g.All(), func(sink *Sink) bool {
		sink.mu.Lock()
		defer sink.mu.Unlock()
		return !sink.state.Grace.Awaits(table)
	})
}

// EndGraceIfOver ends a grace whose time is up. awaited says that a call of wait is under way.
func (s *Sink) EndGraceIfOver(awaited bool) {
	// A stream that is behind or paused has not seen the latest signs, so the time counts only as far as it has read.
	now := s.progress.CaughtUpAt()
	s.editGrace(func(grace *jobs.Grace) {
		if grace.Left(now, awaited) == 0 {
			grace.End()
		}
	})
}

func (s *Sink) editGrace(edit func(*jobs.Grace)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.state.Grace)
	s.repeatState()
}
