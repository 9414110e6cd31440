// Package runner carries out each index's jobs, one at a time, on a goroutine for that index.
package runner

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/change"
)

// A Copier copies tables into an index. It is a *copier.Copier.
type Copier interface {
	Copy(ctx context.Context, sink *sinks.Sink, run *jobs.Run, plans []*plan.Plan, ceiling uint64) (held int, err error)
}

// An Auditor checks an index's parent references. It is a *backfill.Reader.
type Auditor interface {
	Audit(ctx context.Context, sink *sinks.Sink, prefixes []string) (busy time.Duration, err error)
}

// A Repairer compares an index with its tables, and repairs it. It is a *verify.Verifier.
type Repairer interface {
	Repair(ctx context.Context, sink *sinks.Sink, run *jobs.Run) error
}

// Options are what a Runner works with.
type Options struct {
	Sinks     *sinks.Registry
	Sequencer *sequencer.Sequencer
	Copier    Copier
	Auditor   Auditor
	Repairer  Repairer
	// Awaited reports whether a call of wait is under way. It may be nil.
	Awaited func() bool
	// Distrust is told of each job for damage that the binlog does not account for, before it reads. It may be nil.
	Distrust func(context.Context, *sequencer.Topic) error
	Logger   *zap.Logger
}

// A Runner owns the goroutines. Sinks are added and removed through it, before or after Start.
type Runner struct {
	options    Options
	background sync.WaitGroup

	mu      sync.Mutex
	running context.Context        // nil before Start and after Wait
	stops   map[*sinks.Sink]func() // each ends a goroutine and waits for it
}

// New makes a Runner, which does nothing until Start.
func New(options Options) *Runner { return &Runner{options: options, stops: map[*sinks.Sink]func(){}} }

// Add registers a sink, with the first request as its job unless it is known from an earlier run.
func (r *Runner) Add(ctx context.Context, name, topic, rule string, index change.Sink, first change.Request) error {
	r.mu.Lock()
	sink, known, err := r.options.Sinks.Add(name, topic, rule, index, first)
	if err == nil && r.running != nil {
		r.start(sink)
	}
	r.mu.Unlock()
	if err != nil || known {
		return err
	}
	return sink.Save(ctx)
}

// Remove stops a sink's job, waits for that, and deletes its state. So a job must not call it for its own sink.
func (r *Runner) Remove(ctx context.Context, name string) error {
	r.mu.Lock()
	sink := r.options.Sinks.Remove(name)
	stop := r.stops[sink]
	delete(r.stops, sink)
	r.mu.Unlock()
	if sink == nil {
		return nil
	}
	if stop != nil {
		stop()
	}
	return sink.DeleteState(ctx)
}

// Start runs jobs until the context ends. It deletes the stored state of the sinks that have not been added by now.
func (r *Runner) Start(ctx context.Context) error {
	r.mu.Lock()
	r.running = ctx
	unclaimed := r.options.Sinks.TakeUnclaimed()
	for _, sink := range r.options.Sinks.All() {
		r.start(sink)
	}
	r.mu.Unlock()
	return r.options.Sinks.DeleteStates(ctx, unclaimed)
}

// Wait returns once every goroutine has ended, which they do when the context of Start has.
func (r *Runner) Wait() {
	r.mu.Lock()
	r.running = nil
	r.mu.Unlock()
	r.background.Wait()
}

func (r *Runner) start(sink *sinks.Sink) {
	ctx, cancel := context.WithCancel(r.running)
	done := make(chan struct{})
	r.stops[sink] = func() {
		cancel()
		<-done
	}
	w := &worker{options: r.options, sink: sink, topic: r.options.Sequencer.Topic(sink.Topic)}
	r.background.Go(func() {
		defer close(done)
		w.run(ctx)
	})
}
