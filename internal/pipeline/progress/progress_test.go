package progress

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/queue"
)

type fakeQueue struct{ offsets queue.Offsets }

func (q *fakeQueue) Offsets(context.Context, string, string) ([]queue.Offsets, error) {
	return []queue.Offsets{q.offsets}, nil
}

type fakeWriters struct{ written uint64 }

func (w *fakeWriters) Status(string) (indexer.WriterStatus, bool) {
	return indexer.WriterStatus{Written: w.written}, true
}

func TestACopyCountsWrittenRowsAndNeverFalls(t *testing.T) {
	log := &fakeQueue{queue.Offsets{Appended: 100, Finished: 70}}
	counter := NewCounter(log, nil, false)
	status := &indexer.Status{Group: "g", Topic: "t", Jobs: []change.Job{{Phase: change.Copying, Done: 100}}}
	assert.EqualValues(t, 70, counter.Jobs(status)[0].Done)

	log.offsets.Appended = 150 // live changes join the backlog
	assert.EqualValues(t, 70, counter.Jobs(status)[0].Done)

	status.Jobs[0].Since = time.Now() // another copy
	assert.EqualValues(t, 20, counter.Jobs(status)[0].Done)
}

func TestWrittenGoesOnAfterAWriterIsReplaced(t *testing.T) {
	writers := new(fakeWriters)
	counter := NewCounter(new(fakeQueue), writers, false)
	var totals []uint64
	for _, writers.written = range []uint64{100, 0, 5} {
		totals = append(totals, counter.Written(&indexer.Status{Name: "products", Group: "g", Topic: "t"}))
	}
	assert.Equal(t, []uint64{100, 100, 105}, totals)
}
