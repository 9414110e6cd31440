// Package progress counts the documents that have reached each index, for the monitor and for long operations.
package progress

import (
	"context"
	"time"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
	"tailrace/queue"
)

// offsetsTimeout keeps a status from waiting for Kafka, which is asked only the first time.
const offsetsTimeout = 20 * time.Millisecond

// A Queue reports how far its consumer groups are.
type Queue interface {
	Offsets(ctx context.Context, group, topic string) ([]queue.Offsets, error)
}

// A Counter works out each index's progress from the queue's offsets and the writers' counts.
type Counter struct {
	log     Queue
	writers stages.Writers
	shared  bool
	tally   *tally
}

// NewCounter makes a Counter. writers may be nil. shared says that other processes write to the indexes too.
func NewCounter(log Queue, writers stages.Writers, shared bool) *Counter {
	return &Counter{log: log, writers: writers, shared: shared, tally: newTally()}
}

// queued counts a lane's records that have been written, and those that have not. known is false without an answer.
func (c *Counter) queued(lane lagmon.Lane) (finished, backlog int64, known bool) {
	ctx, cancel := context.WithTimeout(context.Background(), offsetsTimeout)
	defer cancel()
	offsets, err := c.log.Offsets(ctx, lane.Group, lane.Topic)
	for _, queue := range offsets {
		finished, backlog = finished+queue.Finished, backlog+queue.Appended-queue.Finished
	}
	return finished, backlog, err == nil
}

func lanesOf(status *indexer.Status) (live, next lagmon.Lane) {
	return lagmon.Lane{Group: status.Group, Topic: status.Topic}, lagmon.Lane{Group: status.NextGroup, Topic: status.NextTopic}
}

// Jobs gives an index's jobs, with their progress in documents that have been written rather than queued.
func (c *Counter) Jobs(status *indexer.Status) (jobs []lagmon.Job) {
	live, next := lanesOf(status)
	for _, job := range status.Jobs {
		lane := live
		if job.Next {
			lane = next
		}
		if job.Phase == change.Copying {
			_, backlog, known := c.queued(lane)
			if !known {
				backlog = job.Done
			}
			job.Done = c.tally.copied(lane, job, backlog)
		}
		if job.Next && job.Problem == "" && c.writers != nil { // nothing else shows the new index's writer
			writer, _ := c.writers.Status(lane.Group)
			job.Problem = writer.Problem
		}
		jobs = append(jobs, lagmon.Job{
			Kind: job.Kind, Reason: job.Reason, Since: job.Since, Stale: job.Stale, Done: job.Done, Total: job.Total, Problem: job.Problem,
			Phase: job.Phase, Ahead: job.Ahead, WaitsFor: job.WaitsFor, Unlogged: job.Unlogged,
		})
	}
	return jobs
}

// Written counts the documents written for an index since the start, including those for an index that replaces it.
func (c *Counter) Written(status *indexer.Status) uint64 {
	counts := map[lagmon.Lane]uint64{}
	live, next := lanesOf(status)
	for _, lane := range []lagmon.Lane{live, next} {
		switch {
		case lane.Group == "":
		case c.writers == nil || c.shared: // other processes write too, so the offsets stand in
			if finished, _, known := c.queued(lane); known {
				counts[lane] = uint64(finished)
			}
		default:
			if writer, running := c.writers.Status(lane.Group); running {
				counts[lane] = writer.Written
			}
		}
	}
	return c.tally.add(status.Name, counts)
}
