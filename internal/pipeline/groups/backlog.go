package groups

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
)

// stuckFor is how long a failing index may keep the log full before its backlog is dropped.
const stuckFor = 5 * time.Second

// A Pipeline reports the state of the log, the indexes and the servers.
type Pipeline interface {
	Log() lagmon.Log
	Indexes() (indexes []lagmon.Index, ready bool)
	Dependencies() lagmon.Dependencies
}

// A Resetter can move a group of the embedded broker.
type Resetter interface {
	Reset(ctx context.Context, group, topic string, to time.Time) ([]int64, error)
}

// DropStuckBacklogs keeps one failing index from stopping the others, until ctx ends. All indexes share the log, and the
// binlog reader waits while it is full. So that index skips its backlog, and a copy makes up for it.
func (g *Guard) DropStuckBacklogs(ctx context.Context, pipeline Pipeline, indexes stages.IndexManager, broker Resetter) {
	var last blocker
	var since time.Time
	for pace.Sleep(ctx, time.Second) == nil {
		var err error
		switch now := findBlocker(pipeline); {
		case now == blocker{} || now != last:
			last, since = now, time.Now()
		case time.Since(since) >= stuckFor:
			err = g.dropBacklog(ctx, now, indexes, broker)
		}
		cause.Looped(ctx, "dropping the backlog of a failing index", err)
	}
}

// A blocker is a failing index whose backlog fills the log. It compares equal for as long as it writes nothing.
type blocker struct {
	name    string
	lane    lagmon.Lane
	written uint64
}

// findBlocker gives the zero value if there is none, or if no other index would gain. During an outage every backlog is kept.
func findBlocker(pipeline Pipeline) blocker {
	log := pipeline.Log()
	if log.Waiting != "cap" && log.Waiting != "disk" || log.HeldBy == "" {
		return blocker{}
	}
	indexes, _ := pipeline.Indexes()
	at := slices.IndexFunc(indexes, func(x lagmon.Index) bool { return x.Documents.Group == log.HeldBy })
	servers := pipeline.Dependencies()
	if at < 0 || isHealthy(indexes[at]) || !slices.ContainsFunc(indexes, isHealthy) || !servers.Engine.OK || !servers.MySQL.OK {
		return blocker{}
	}
	return blocker{indexes[at].Name, indexes[at].Documents, indexes[at].Written}
}

func isHealthy(x lagmon.Index) bool { return x.Problem == "" && x.Unusable == "" && x.Stopped == "" }

// dropBacklog schedules the copy first, or a crash would lose the changes. It does so again afterwards, since the copy may
// have appended rows that the reset has skipped.
func (g *Guard) dropBacklog(ctx context.Context, stuck blocker, indexes stages.IndexManager, broker Resetter) error {
	lanes := []lagmon.Lane{stuck.lane}
	if err := recopyLanes(ctx, indexes, lanes); err != nil {
		return err
	}
	const afterEveryMessage = 24 * time.Hour // also if the clock has been set back
	if _, err := broker.Reset(ctx, stuck.lane.Group, stuck.lane.Topic, time.Now().Add(afterEveryMessage)); err != nil {
		return err
	}
	g.logger.Warn("an index that cannot be written has filled the log; dropping its backlog so that the others go on, and copying it once it can be written",
		zap.String("index", stuck.name))
	return recopyLanes(ctx, indexes, lanes)
}
