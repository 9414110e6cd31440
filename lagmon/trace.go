package lagmon

import (
	"context"
	"fmt"
	"time"

	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

const maxTraced = 100

// find returns an index by name, with its configuration as it stands.
func (m *Monitor) find(name string) (*watched, Index, error) {
	m.list()
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.byName[name]; w != nil {
		return w, w.Index, nil
	} else if !m.ready {
		return nil, Index{}, ErrStarting
	}
	return nil, Index{}, fmt.Errorf("index %q: %w; `tailrace status` lists the indexes", name, ErrNotFound)
}

func (m *Monitor) trace(ctx context.Context, name, id string) (*report.Trace, error) {
	w, index, err := m.find(name)
	if err != nil {
		return nil, err
	}
	changes, err := m.options.Controls.Changes(ctx, name, id)
	if err != nil {
		return nil, err
	}
	trace := &report.Trace{Index: name, ID: id, Changes: []report.Change{}}
	if index.Parked > 0 {
		parked, err := m.options.Controls.Parked(ctx, name, maxParked)
		if err != nil {
			return nil, err
		}
		for _, document := range parked {
			if document.ID == id {
				trace.Parked = document.Reason
			}
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for i, change := range changes[:min(len(changes), maxTraced)] {
		row := report.Change{Op: change.Op, Version: change.Version, CommittedAt: change.CommittedAt,
			Topic: change.Lane.Topic, Queue: change.Queue, Offset: change.Offset}
		var journey marks.Journey
		switch change.Lane {
		case w.Documents:
			journey = w.track.Follow(change.Queue, change.Offset)
			row.Summary = summarize(journey, change.StoredAt)
			if i == 0 && trace.Parked != "" && journey.Waiting > marks.Index {
				journey.Waiting, row.Summary = marks.Index, "Rejected by the search engine, and parked."
			}
		case w.Work:
			journey.Waiting = w.track.Work.Reached(change.Queue, change.Offset)
			row.Summary = "A request to read the row again, which waits at " + journey.Waiting.String() + "."
			if journey.Waiting == marks.Refresh {
				journey.Waiting, row.Summary = marks.Done, "The row was read again; what that found is a change of its own."
			}
		default:
			journey.Waiting = marks.Commit
			row.Summary = "It lies in a topic that this index no longer reads, so its way from there is not known."
		}
		journey.PassedBy[marks.Read] = change.StoredAt
		for stage := range marks.Done {
			passage := report.Passage{Name: stage.String(), Passed: stage < journey.Waiting, Hidden: m.hidden[stage]}
			if passage.Passed && !passage.Hidden {
				passage.By = journey.PassedBy[stage]
			}
			row.Stages = append(row.Stages, passage)
		}
		trace.Changes = append(trace.Changes, row)
	}
	return trace, nil
}

func summarize(journey marks.Journey, storedAt time.Time) string {
	searchableBy := journey.PassedBy[marks.Refresh]
	switch {
	case journey.Waiting != marks.Done:
		return "Waits at " + journey.Waiting.String() + "."
	case searchableBy.IsZero():
		return "Searchable. When it passed each stage is no longer known: only the recent marks of this process are kept."
	case storedAt.IsZero():
		return "Searchable."
	}
	return "Searchable at most " + report.Span(searchableBy.Sub(storedAt).Seconds()) + " after it was read."
}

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
