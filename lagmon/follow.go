package lagmon

import (
	"context"
	"time"

	"tailrace/lagmon/internal/marks"
)

const (
	fastestPoll    = 2 * time.Millisecond
	slowestPoll    = 50 * time.Millisecond
	waiterPoll     = 5 * time.Millisecond
	offsetsTimeout = 5 * time.Second
	offsetsRetry   = 500 * time.Millisecond
)

// appended changes whenever any index may have got new records.
type appended struct {
	wrote   int64
	changes uint64
}

// A follower moves marks through the stages by polling. While nothing is appended and nothing waits, it asks for no
// offsets at all.
type follower struct {
	*Monitor
	// atMark is what had been appended when the indexes were last given a mark, and idleMarks counts the marks since
	// it changed. One more than needed is followed, in case the counters ran ahead of the offsets.
	atMark    appended
	idleMarks int
	// atSweep is what had been appended when every index was last polled.
	atSweep                     appended
	sweptAt, lookedAt, markedAt time.Time
	sampleID                    uint64
	looks                       int
	reader                      Reader
}

func (m *Monitor) keepFollowing(ctx context.Context) {
	f := &follower{Monitor: m}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-m.followNow:
		}
		began := time.Now()
		pending, waiters := f.pass(ctx, began)

		// Polls are dense just after a new mark, when it is most likely to move, and take a bounded share of a core.
		pause, took := min(max(time.Since(f.markedAt)/2, fastestPoll), slowestPoll), time.Since(began)
		switch {
		case waiters:
			pause = max(min(pause, waiterPoll), min(took, sampleEvery))
		case pending:
			pause = max(pause, min(20*took, sampleEvery))
		default:
			pause = marks.Step
		}
		timer.Reset(pause)
	}
}

// pass makes one round. The order of its reads is what makes a mark sound: the reader, then the offsets, then the log.
func (f *follower) pass(ctx context.Context, now time.Time) (pending, waiters bool) {
	reader := f.options.Pipeline.Reader()
	log := f.options.Pipeline.Log()
	state := appended{wrote: log.Wrote, changes: reader.Changes}

	f.mu.Lock()
	if now.Sub(f.lookedAt) >= sampleEvery/2 {
		f.appendWaits[f.looks%len(f.appendWaits)] = log.Waiting
		f.lookedAt, f.looks = now, f.looks+1
	}
	if f.sample.Ticket != f.sampleID {
		f.sampleID, f.markedAt = f.sample.Ticket, now
	}
	if reader.Position != f.reader.Position || reader.Changes != f.reader.Changes || reader.Passed != f.reader.Passed {
		f.reader, f.readerMovedAt = reader, now
	}
	waiters = f.waiters > 0
	ready := f.ready
	f.mu.Unlock()
	if !ready {
		f.list()
	}

	sweep := f.admit(reader.Passed, state, now) || (state != f.atSweep && now.Sub(f.sweptAt) >= sampleEvery)
	if sweep {
		f.atSweep, f.sweptAt = state, now
	}
	f.poll(ctx, sweep, now)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.startRefreshes(ctx, time.Now())
	pending = f.source.Pending() > 0
	for _, w := range f.indexes {
		pending = pending || w.track.Pending() > 0
	}
	return pending, waiters
}

// admit gives the indexes the marks that the reader has passed, and reports whether it did.
func (f *follower) admit(passed uint64, state appended, now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ready {
		return false
	}
	mark, ok := f.source.Pass(passed)
	if !ok {
		return false
	}
	if state != f.atMark {
		f.atMark, f.idleMarks = state, 0
	}
	f.idleMarks++
	if f.idleMarks > 2 && f.waiters == 0 {
		return false
	}
	f.admitted, f.markedAt = mark.Seq, now
	for _, w := range f.indexes {
		w.track.Admit(mark, now)
	}
	return true
}

// poll reads the offsets of every index, or only of those that have something on its way.
func (f *follower) poll(ctx context.Context, all bool, now time.Time) {
	type request struct {
		*watched
		work, documents Lane
		epoch           int
	}
	var requests []request
	if all {
		f.list()
	}
	f.mu.Lock()
	for _, w := range f.indexes {
		if f.ready && (all || w.track.NeedsOffsets()) && !now.Before(w.retryAt) {
			requests = append(requests, request{w, w.Work, w.Documents, w.epoch})
		}
	}
	f.mu.Unlock()

	for _, r := range requests {
		bounded, cancel := context.WithTimeout(ctx, offsetsTimeout)
		work, documents, err := f.lanes(bounded, r.work, r.documents)
		problem := describe(bounded, err)
		cancel()
		if ctx.Err() != nil {
			return
		}
		log := f.options.Pipeline.Log()
		now := time.Now()

		f.mu.Lock()
		if r.queueProblem = problem; err != nil {
			r.retryAt = now.Add(offsetsRetry)
		} else if r.watched.epoch == r.epoch {
			r.track.Observe(now, work, documents, marks.Log{Wrote: log.Wrote, Committed: log.Committed})
			if documents.Backlog().Throttled {
				r.throttledAt = now
			}
		}
		f.mu.Unlock()
	}
}

// lanes reads work before documents: what finished in the first has then been appended to the second.
func (m *Monitor) lanes(ctx context.Context, work, documents Lane) (_, _ marks.Lane, err error) {
	var lanes [2]marks.Lane
	for i, lane := range [2]Lane{work, documents} {
		if lanes[i], err = m.lane(ctx, lane); err != nil {
			return nil, nil, err
		}
	}
	return lanes[0], lanes[1], nil
}

func (m *Monitor) lane(ctx context.Context, lane Lane) (marks.Lane, error) {
	if lane == (Lane{}) {
		return nil, nil
	}
	queues, err := m.options.Pipeline.Offsets(ctx, lane)
	offsets := make(marks.Lane, len(queues))
	for i, q := range queues {
		offsets[i] = marks.Offsets(q)
	}
	return offsets, err
}
