package sinks

import (
	"context"
	"slices"
	"sync/atomic"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/progress"
)

// A Group is the sinks of one topic.
type Group struct {
	topic    string
	progress *progress.Tracker
	// members is replaced whole, under the registry's lock, so that the stream can read it for each row without one.
	members atomic.Pointer[[]*Sink]
}

func (g *Group) set(members []*Sink) { g.members.Store(&members) }

// All returns the present members. The caller must not change the slice.
func (g *Group) All() []*Sink {
	if members := g.members.Load(); members != nil {
		return *members
	}
	return nil
}

// Active reports whether anything consumes the topic.
func (g *Group) Active() bool { return len(g.All()) > 0 }

// Schedule adds a job to each sink, and stores it. The stream calls this before it stores a position past the job's
// cause. In the other order, a crash in between would lose the job.
func (g *Group) Schedule(ctx context.Context, job jobs.Job) error {
	job.Since = g.progress.CaughtUpAt()
	for _, sink := range g.All() {
		if err := sink.Schedule(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// Auditing reports whether an audit of the foreign key with this prefix is pending or running for any sink.
func (g *Group) Auditing(prefix string) bool {
	return slices.ContainsFunc(g.All(), func(sink *Sink) bool { return sink.auditing(prefix) })
}

// AwaitsFailingCopy reports whether every index is out of date, and waits for a full copy that cannot start.
// Reading single rows is then of no use, since the copy will read them all. Such reads mostly fail for the same reason,
// such as a column that is gone, and would pile up in the log.
func (g *Group) AwaitsFailingCopy() bool {
	return !slices.ContainsFunc(g.All(), func(sink *Sink) bool { return !sink.awaitsFailingCopy() })
}
