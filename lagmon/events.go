package lagmon

import (
	"net/http"
	"time"

	"tailrace/lagmon/internal/diagnose"
	"tailrace/lagmon/internal/journal"
)

// This file feeds each index's journal of recent events, and serves it.

// noteJobs is called for each listing, since a job may last less than the second between two records.
// The caller holds the lock.
func (w *watched) noteJobs(now time.Time, jobs []Job) {
	var running []journal.Job
	for _, job := range jobs {
		running = append(running, journal.Job{Kind: job.Kind, Reason: job.Reason})
	}
	w.journal.NoteJobs(now, running)
}

func (m *Monitor) noteEvents(facts *diagnose.Facts, verdict diagnose.Verdict) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range facts.Indexes {
		if w := m.byName[facts.Indexes[i].Name]; w != nil {
			status := facts.Indexes[i].Index
			status.State, _, status.Bottleneck = publish(verdict.Indexes[i])
			w.journal.NoteStatus(facts.Now, status)
		}
	}
}

func (m *Monitor) noteRepair(index string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.byName[index]; w != nil {
		w.journal.NoteRepair(time.Now())
	}
}

func (m *Monitor) serveEvents(r *http.Request) (any, error) {
	index, err := namedIndex(r)
	if err != nil {
		return nil, err
	}
	w, _, err := m.find(index)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return w.journal.Events(), nil
}
