package lagmon

import (
	"cmp"
	"context"
	"time"

	"tailrace/internal/change"
	"tailrace/internal/estimate"
	"tailrace/lagmon/internal/journal"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/internal/meter"
)

// markBudget is the number of marks in flight, and again of finished ones, that all indexes share.
const markBudget = 32768

// A watched is one index with all that the monitor has learnt of it. The monitor's lock guards it.
type watched struct {
	Index
	track marks.Track
	// epoch changes with the lanes, so that offsets asked for earlier are not taken for the new lanes'.
	epoch        int
	queueProblem string
	retryAt      time.Time
	throttledAt  time.Time
	refresh      refreshState

	written, engineBusy, rejections meter.Rate
	paces                           map[string]*estimate.Pace // of the first job of each kind
	jobsMovedAt                     time.Time

	journal journal.Journal
}

// list brings the set of indexes up to date.
func (m *Monitor) list() {
	_ = m.listing.Lock(context.Background()) // it cannot fail with this context
	defer m.listing.Unlock()
	indexes, ready := m.options.Pipeline.Indexes()
	now := time.Now()

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ready = ready; !ready {
		return
	}
	same := len(indexes) == len(m.indexes)
	for i := 0; same && i < len(indexes); i++ {
		same = indexes[i].Name == m.indexes[i].Name
	}
	if !same {
		m.rearrange(indexes)
	}
	for i, index := range indexes {
		w := m.indexes[i]
		if w.epoch == 0 || w.Work != index.Work || w.Documents != index.Documents {
			w.epoch++
			w.track.Restart(now)
			if m.admitted > 0 {
				w.track.Admit(marks.Mark{Wait: marks.Wait{Since: now}, Seq: m.admitted, At: now}, now)
			}
		}
		if len(index.Jobs) != len(w.Jobs) || rowsDone(index.Jobs) != rowsDone(w.Jobs) ||
			(len(index.Jobs) > 0 && (index.Written != w.Written || index.Jobs[0].Phase == change.Waiting)) {
			w.jobsMovedAt = now
		}
		w.noteJobs(now, index.Jobs)
		w.Index = index
	}
}

func (m *Monitor) rearrange(indexes []Index) {
	known, share := m.byName, max(32, markBudget/max(len(indexes), 1))
	m.indexes, m.byName = make([]*watched, len(indexes)), make(map[string]*watched, len(indexes))
	for i, index := range indexes {
		w := known[index.Name]
		if w == nil {
			w = &watched{}
		}
		w.track.Limit, w.track.Memory = min(share, 512), min(share, 4096)
		m.indexes[i], m.byName[index.Name] = w, w
	}
}

func rowsDone(jobs []Job) (done int64) {
	for _, job := range jobs {
		done += job.Done
	}
	return done
}

func (w *watched) noteRates(now time.Time) {
	w.written.Note(now, float64(w.Written))
	w.engineBusy.Note(now, w.EngineBusy.Seconds())
	w.rejections.Note(now, float64(w.Rejections))

	known := w.paces
	w.paces = nil
	for _, job := range w.Jobs {
		if w.paces == nil {
			w.paces = map[string]*estimate.Pace{}
		} else if w.paces[job.Kind] != nil {
			continue
		}
		pace := cmp.Or(known[job.Kind], &estimate.Pace{})
		pace.Note(now, job.Phase, job.Done)
		w.paces[job.Kind] = pace
	}
}
