package progress

import (
	"sync"
	"time"

	"tailrace/internal/change"
	"tailrace/lagmon"
)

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
