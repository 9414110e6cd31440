package pipeline

import (
	"context"
	"sync"
	"time"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/lagmon"
)

// offsetsPatience keeps a status from waiting for Kafka, which is asked only the first time.
const offsetsPatience = 20 * time.Millisecond

// queued counts a lane's records that have been written, and those that have not. known is false without an answer.
func (p *pipeline) queued(lane lagmon.Lane) (finished, backlog int64, known bool) {
	ctx, cancel := context.WithTimeout(context.Background(), offsetsPatience)
	defer cancel()
	offsets, err := p.log.Offsets(ctx, lane.Group, lane.Topic)
	for _, queue := range offsets {
		finished, backlog = finished+queue.Finished, backlog+queue.Appended-queue.Finished
	}
	return finished, backlog, err == nil
}

func lanesOf(status *indexer.Status) (live, next lagmon.Lane) {
	return lagmon.Lane{Group: status.Group, Topic: status.Topic}, lagmon.Lane{Group: status.NextGroup, Topic: status.NextTopic}
}

// jobsOf gives an index's jobs, with their progress in documents that have been written rather than queued.
func (p *pipeline) jobsOf(status *indexer.Status) (jobs []lagmon.Job) {
	live, next := lanesOf(status)
	for _, job := range status.Jobs {
		lane := live
		if job.Next {
			lane = next
		}
		if job.Phase == change.Copying {
			_, backlog, known := p.queued(lane)
			if !known {
				backlog = job.Done
			}
			job.Done = p.tally.copied(lane, job, backlog)
		}
		if job.Next && job.Problem == "" && p.writers != nil { // nothing else shows the new index's writer
			writer, _ := p.writers.Status(lane.Group)
			job.Problem = writer.Problem
		}
		jobs = append(jobs, lagmon.Job{
			Kind: job.Kind, Reason: job.Reason, Since: job.Since, Stale: job.Stale, Done: job.Done, Total: job.Total, Problem: job.Problem,
			Phase: job.Phase, Ahead: job.Ahead, WaitsFor: job.WaitsFor, Unlogged: job.Unlogged,
		})
	}
	return jobs
}

// written counts the documents written for an index since the start, including those for an index that replaces it.
func (p *pipeline) written(status *indexer.Status) uint64 {
	counts := map[lagmon.Lane]uint64{}
	live, next := lanesOf(status)
	for _, lane := range []lagmon.Lane{live, next} {
		switch {
		case lane.Group == "":
		case p.writers == nil || p.Config.Queue.Kafka != nil: // other processes write too, so the offsets stand in
			if finished, _, known := p.queued(lane); known {
				counts[lane] = uint64(finished)
			}
		default:
			if writer, running := p.writers.Status(lane.Group); running {
				counts[lane] = writer.Written
			}
		}
	}
	return p.tally.add(status.Name, counts)
}

// A tally keeps counts from falling, where they are worked out from numbers that may.
type tally struct {
	mu      sync.Mutex
	lanes   map[lagmon.Lane]laneTally
	written map[string]uint64 // by index
}

type laneTally struct {
	written uint64
	// since tells the copy that is under way from others, and copied counts its rows that have been written.
	since  time.Time
	copied int64
}

func newTally() *tally {
	return &tally{lanes: map[lagmon.Lane]laneTally{}, written: map[string]uint64{}}
}

// add takes the present count of each of an index's lanes, and gives the index's total.
func (t *tally) add(index string, counts map[lagmon.Lane]uint64) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	for lane, count := range counts {
		known := t.lanes[lane]
		t.written[index] += count - min(count, known.written)
		if count > known.written || count < known.written/2 { // a writer that was replaced counts from zero again
			known.written = count
		}
		t.lanes[lane] = known
	}
	return t.written[index]
}

// copied gives how many of a copy's queued rows have been written at least. The backlog holds live changes too.
func (t *tally) copied(lane lagmon.Lane, job change.Job, backlog int64) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.lanes[lane]
	if job.Done < known.copied || !job.Since.Equal(known.since) { // it is another copy, or has started again
		known.since, known.copied = job.Since, 0
	}
	known.copied = max(known.copied, job.Done-backlog)
	t.lanes[lane] = known
	return known.copied
}
