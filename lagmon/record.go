package lagmon

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/lagmon/internal/diagnose"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/internal/store"
	"tailrace/lagmon/report"
)

const (
	recordEvery      = time.Second
	progressEvery    = 5 * time.Second
	maxProgressLines = 8
)

// A recorder writes the history, the stored mark and the log lines.
type recorder struct {
	*Monitor
	// logged is the last state in the log, and seen the one found a second ago.
	logged, seen situation
	progressAt   time.Time
	writeFails   bool
	origin       marks.Origin
}

type situation struct {
	state      string
	bottleneck marks.Stage
}

func (m *Monitor) keepRecording(ctx context.Context) {
	r := &recorder{Monitor: m, progressAt: time.Now()}
	ticker := time.NewTicker(recordEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			facts, verdict := m.assess()
			r.save(ctx, facts, verdict)
			return
		case <-ticker.C:
		}
		facts, verdict := m.assess()
		m.noteRates(facts)
		r.save(ctx, facts, verdict)
		m.noteEvents(facts, verdict)
		r.logState(verdict)
		r.logProgress(facts)
	}
}

func (m *Monitor) noteRates(facts *diagnose.Facts) {
	var backlog int64
	for i := range facts.Indexes {
		backlog += facts.Indexes[i].Backlog
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changes.Note(facts.Now, float64(facts.Source.Changes))
	m.backlog.Note(facts.Now, float64(backlog))
	if behind := facts.Source.BytesBehind; behind != nil {
		m.bytesBehind.Note(facts.Now, float64(*behind))
	}
	for _, w := range m.indexes {
		w.noteRates(facts.Now)
	}
}

func (r *recorder) save(ctx context.Context, facts *diagnose.Facts, verdict diagnose.Verdict) {
	point := store.Point{Unix: facts.Now.Unix(), Known: verdict.Measured}
	for stage, share := range r.origin.Note(facts.Now, verdict.Shares) {
		point.Lag[stage] = float32(share)
	}
	for i := range facts.Indexes {
		point.Documents += float32(facts.Indexes[i].DocumentsPerSecond)
	}
	r.mu.Lock()
	point.Changes = float32(r.changes.Rising())
	r.mu.Unlock()

	err := r.store.Record(point, store.OutageOf(verdict.Outage))
	if !verdict.CaughtUp.IsZero() {
		err = errors.Join(err, r.store.SetCaughtUp(verdict.CaughtUp))
	}
	if err != nil && !r.writeFails {
		r.options.Logger.Warn("cannot store the lag history; lag may read too high after a restart", zap.Error(err))
	}
	r.writeFails = err != nil
	cause.Looped(ctx, "storing the lag history", err)
}

// logState logs a state once it has been found twice running, so that one on a threshold does not flood the log.
func (r *recorder) logState(verdict diagnose.Verdict) {
	found := situation{verdict.State, verdict.Bottleneck}
	if found.state == report.Copying {
		found.bottleneck = marks.Done
	}
	steady := found == r.seen
	if r.seen = found; !steady || found == r.logged {
		return
	}
	r.logged = found
	if found.state == report.OK && len(verdict.Indexes) == 0 { // there is nothing that could be up to date
		return
	}
	level := zap.WarnLevel
	if found.state == report.OK || found.state == report.Copying {
		level = zap.InfoLevel
	}
	r.options.Logger.Log(level, verdict.Sentence, zap.String("state", found.state))
}

func (r *recorder) logProgress(facts *diagnose.Facts) {
	if facts.Now.Sub(r.progressAt) < progressEvery-recordEvery/2 {
		return
	}
	r.progressAt = facts.Now
	lines := 0
	for i := range facts.Indexes {
		for _, job := range facts.Indexes[i].Jobs {
			if job.RowsPerSecond >= 1 && lines < maxProgressLines {
				lines++
				r.options.Logger.Info(job.Kind+": "+job.Progress(), zap.String("index", facts.Indexes[i].Name))
			}
		}
	}
}
