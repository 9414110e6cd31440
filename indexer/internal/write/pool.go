// Package write sends the changes in the queue to the search engine, as bulk requests.
//
// A Pool runs one writer for each physical index. A writer hands the messages that have gathered to a batch. The batch keeps
// the latest version of each key, sends those until the engine has applied or rejected each, and parks the rejected ones.
package write

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/queue"
)

const (
	// maxWorkers is the most batches that one index works on at once, apart from its slow lane.
	maxWorkers = 4
	// maxBulks is the most bulk requests in flight from one process, which bounds their memory. It also bounds the batches of
	// built documents. It exceeds maxWorkers, so that an index whose requests hang leaves a slot to the others.
	maxBulks = maxWorkers + 1
)

// Options are what a Pool works with.
type Options struct {
	Log    queue.Queue
	Client *engine.Client
	Meta   *meta.Store
	// Gate lets an operator pause the writers.
	Gate     *pace.Gate
	Database schema.Database // for the indexes whose documents take a query
	Consumer config.Consumer
	// Remote writers report their errors through the queue, since the index manager cannot ask them.
	Remote bool
	Logger *zap.Logger
}

// Status is how one index's writer is getting on.
type Status struct {
	Written, Rejections uint64
	EngineBusy          time.Duration
	Problem             string
	// WaitsFor is what the writer has lately spent its time on.
	WaitsFor cause.Party
}

// A Pool runs a writer for each physical index in the catalog.
type Pool struct {
	options Options
	entries *catalog.View[*catalog.Entry]
	bulks   *pace.FairSlots
	builds  *pace.FairSlots
	fatal   chan error

	mu      sync.Mutex
	running map[string]*writer // by consumer group
}

// NewPool makes one. Its writers start with Run.
func NewPool(options Options) *Pool {
	return &Pool{
		options: options, entries: catalog.NewView[*catalog.Entry](options.Log, catalog.EntryPrefix),
		bulks: pace.NewLendingSlots(maxBulks), builds: pace.NewLendingSlots(maxBulks),
		fatal: make(chan error, 1), running: map[string]*writer{},
	}
}

// Run follows the catalog until the context ends, or a record turns out to be unreadable.
func (pool *Pool) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	defer pool.reconcile(ctx, nil) //nolint:errcheck // it only stops writers
	watcher.Go(func() {
		select {
		case err := <-pool.fatal:
			cancel(err)
		case <-ctx.Done():
		}
	})
	// The batches have their own view. If one of them loaded a change into this one, Await would not return for it.
	entries := catalog.NewView[*catalog.Entry](pool.options.Log, catalog.EntryPrefix)
	for ctx.Err() == nil {
		_ = pace.Retry(ctx, func() error { // fails only with the context
			listed, _, err := entries.Load(ctx)
			if err == nil {
				err = pool.reconcile(ctx, listed)
			}
			cause.Looped(ctx, "starting the writers", err)
			if err != nil {
				return err
			}
			// It looks again after a while too, for a writer whose consumer has been stopped.
			waiting, stop := context.WithTimeout(ctx, 2*time.Second)
			defer stop()
			if err := entries.Await(waiting); waiting.Err() == nil {
				return err
			}
			return nil
		}, func(err error) {
			pool.options.Logger.Warn("following the list of indexes failed; trying again", zap.Error(err))
		})
		_ = pace.Sleep(ctx, 5*time.Millisecond) // changes come in bursts
	}
	return context.Cause(ctx)
}

// reconcile runs a writer for each physical index that is prepared or blocked, and no other.
func (pool *Pool) reconcile(ctx context.Context, entries map[string]*catalog.Entry) error {
	wanted := map[string]catalog.PhysicalIndex{}
	for _, e := range entries {
		for _, p := range e.Active() {
			if p.Identity != "" || p.BlockReason() != "" {
				wanted[p.Group] = p
			}
		}
	}
	var stopping sync.WaitGroup
	replaced := map[string]*writer{}
	pool.mu.Lock()
	for group, w := range pool.running {
		if p, ok := wanted[group]; ok && reflect.DeepEqual(p, w.index) && !w.lost.Load() {
			delete(wanted, group)
			continue
		}
		delete(pool.running, group)
		replaced[group] = w
		stopping.Go(w.stop)
	}
	pool.mu.Unlock()
	stopping.Wait()
	var failures []error
	for _, group := range slices.Sorted(maps.Keys(wanted)) {
		p := wanted[group]
		w, err := pool.start(ctx, p)
		if err != nil {
			failures = append(failures, fmt.Errorf("the index %s: %w", p.Rule.Name, err))
			continue
		}
		if old := replaced[group]; old != nil {
			w.inheritTotals(old)
		}
		pool.mu.Lock()
		pool.running[group] = w
		pool.mu.Unlock()
	}
	return errors.Join(failures...)
}

// inheritTotals adds the totals of a writer that has stopped, since they count from the start of the process.
func (w *writer) inheritTotals(old *writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.Written += old.status.Written
	w.status.Rejections += old.status.Rejections
	w.status.EngineBusy += old.status.EngineBusy
}

// Status reports on the writer of a group, if this process runs one.
func (pool *Pool) Status(group string) (status Status, running bool) {
	pool.mu.Lock()
	w := pool.running[group]
	pool.mu.Unlock()
	if w == nil {
		return status, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	status = w.status
	status.WaitsFor = w.waits.Report().WaitsFor
	return status, true
}

// Idle reports whether no writer has work that it can get on with.
func (pool *Pool) Idle() bool {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, w := range pool.running {
		w.mu.Lock()
		busy := (w.workers > 0 || w.lane.isBusy()) && w.status.Problem == ""
		w.mu.Unlock()
		if busy {
			return false
		}
	}
	return true
}
