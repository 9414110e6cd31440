// Package verify compares an index with its tables while writes go on, in full or by sample, and repairs differences.
package verify

import (
	"context"
	"errors"
	"sync"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/visibility"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

const (
	// maxRemembered bounds the hashed ids and the extra documents that a comparison keeps in memory.
	maxRemembered = 100_000
	// maxAttempts is how often in a row a DDL or a reconnection may interrupt a comparison that gets no further.
	maxAttempts = 5
)

// A Verifier makes comparisons. It is safe for concurrent use.
type Verifier struct {
	db        upstream.Server
	sequencer *sequencer.Sequencer
	waiter    *visibility.Waiter
	reader    *backfill.Reader

	mu      sync.Mutex
	cursors map[string]*spotCursor // by the sink's name
	// unfinished holds each sink's last comparison if that failed, so that the next attempt at its job can resume it.
	unfinished map[string]jobComparison
}

// A jobComparison is the comparison of one run.
type jobComparison struct {
	*comparison
	job *jobs.Run
}

// New makes a Verifier.
func New(db upstream.Server, seq *sequencer.Sequencer, waiter *visibility.Waiter, reader *backfill.Reader) *Verifier {
	return &Verifier{
		db: db, sequencer: seq, waiter: waiter, reader: reader,
		cursors: map[string]*spotCursor{}, unfinished: map[string]jobComparison{},
	}
}

// Verify compares whole documents with their rows. It reports only differences that no change in flight explains.
func (v *Verifier) Verify(ctx context.Context, sink *sinks.Sink, request change.Verification) (change.Report, error) {
	ctx = pace.WithClient(ctx, new(pace.Client))
	if request.Sample != nil {
		return v.newComparison(sink, request).spotCheck(ctx, v.cursorOf(sink))
	}
	c := v.newComparison(sink, request)
	c.guarded = true
	for attempt := 1; ; attempt++ {
		if err := c.awaitJobs(ctx); err != nil {
			return change.Report{}, err
		}
		checked := c.report.Checked
		err := c.run(ctx)
		if c.report.Checked > checked {
			attempt = 1
		}
		interrupted := errors.Is(err, sequencer.ErrInvalidated) || upstream.IsSchemaMismatch(err)
		if attempt == maxAttempts || !interrupted {
			return c.report, err
		}
		if err := v.reader.AwaitLookups(ctx, c.topic); err != nil {
			return c.report, err
		}
	}
}

// Repair is the comparison that a job asks for. It rewrites whatever seems to differ.
func (v *Verifier) Repair(ctx context.Context, sink *sinks.Sink, run *jobs.Run) error {
	v.mu.Lock()
	c := v.unfinished[sink.Name]
	delete(v.unfinished, sink.Name)
	v.mu.Unlock()
	if c.job != run {
		c = jobComparison{job: run, comparison: v.newComparison(sink, change.Verification{Repair: true, Progress: func(done, total int64) {
			sink.Update(func() { run.Done, run.Total = done, total })
		}})}
	}
	c.inJob, c.since, c.guarded = true, run.Since, run.Unlogged && !run.Allowed
	err := c.run(ctx)
	if err != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.unfinished[sink.Name] = c
	}
	return err
}

// Forget drops what is remembered of a sink that has been removed.
func (v *Verifier) Forget(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.cursors, name)
	delete(v.unfinished, name)
}

func (v *Verifier) cursorOf(sink *sinks.Sink) *spotCursor {
	v.mu.Lock()
	defer v.mu.Unlock()
	cursor := v.cursors[sink.Name]
	if cursor == nil || cursor.sink != sink {
		cursor = &spotCursor{sink: sink}
		v.cursors[sink.Name] = cursor
	}
	return cursor
}

func (v *Verifier) newComparison(sink *sinks.Sink, request change.Verification) *comparison {
	return &comparison{
		db: v.db, sequencer: v.sequencer, waiter: v.waiter, reader: v.reader,
		sink: sink, topic: v.sequencer.Topic(sink.Topic), request: request,
	}
}
