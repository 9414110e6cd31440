package lagmon

import (
	"context"
	"time"

	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

// queues reads an index's queues afresh, since owners change while nothing is appended.
func (m *Monitor) queues(ctx context.Context, name string) ([]report.Queue, error) {
	w, index, err := m.find(name)
	if err != nil {
		return nil, err
	}
	work, documents, err := m.lanes(ctx, index.Work, index.Documents)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return w.queues(work, documents, time.Now()), nil
}

func (w *watched) queues(work, documents marks.Lane, now time.Time) []report.Queue {
	rows := make([]report.Queue, 0, len(work)+len(documents))
	add := func(lane Lane, offsets marks.Lane, isWork bool) {
		for i, q := range offsets {
			rows = append(rows, report.Queue{Group: lane.Group, Topic: lane.Topic, Queue: i, Owner: q.Owner,
				Appended: q.Appended, Dispatched: q.Dispatched, Pulled: q.Pulled, Finished: q.Finished, Throttled: q.Throttled,
				LagSeconds: seconds(w.track.QueueWait(isWork, i, q.Finished).Age(now))})
		}
	}
	add(w.Documents, documents, false)
	add(w.Work, work, true)
	return rows
}
