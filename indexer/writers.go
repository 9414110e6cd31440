package indexer

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// maxBulks is the most bulk requests in flight from one process, which bounds their memory.
const maxBulks = 4

// WriterOptions are what Writers work with.
type WriterOptions struct {
	Log      queue.Queue
	Engine   *Engine
	Database schema.Database // for the indexes whose documents take a query
	Consumer config.Consumer
	// Remote writers report their trouble through the queue, since the keeper cannot ask them.
	Remote bool
	Logger *zap.Logger
}

// Writers write each index that the keeper has listed.
type Writers struct {
	// Indexing lets an operator pause them.
	Indexing pace.Gate

	options WriterOptions
	entries *view[*entry]
	bulks   pace.Slots
	fatal   chan error

	mu      sync.Mutex
	running map[string]*writer // by group
}

// WriterStatus is how one index's writer is getting on.
type WriterStatus struct {
	Written, Rejections uint64
	EngineBusy          time.Duration
	Problem             string
	// WaitsFor is what the writer has lately spent its time on.
	WaitsFor cause.Party
}

// NewWriters makes them. They start with Run.
func NewWriters(options WriterOptions) *Writers {
	return &Writers{
		options: options, entries: &view[*entry]{log: options.Log, prefix: entryPrefix},
		bulks: make(pace.Slots, maxBulks), fatal: make(chan error, 1), running: map[string]*writer{},
	}
}

// Run follows the keeper's list until the context ends, or a record turns out to be unreadable.
func (ws *Writers) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	defer ws.keep(ctx, nil) //nolint:errcheck // it only stops writers
	watcher.Go(func() {
		select {
		case err := <-ws.fatal:
			cancel(err)
		case <-ctx.Done():
		}
	})
	entries := &view[*entry]{log: ws.options.Log, prefix: entryPrefix} // not ws.entries: a job that loaded a change would hide it from await
	for ctx.Err() == nil {
		_ = pace.Retry(ctx, func() error { // fails only with the context
			listed, _, err := entries.load(ctx)
			if err == nil {
				err = ws.keep(ctx, listed)
			}
			if err != nil {
				return err
			}
			// It looks again after a while too, for a writer whose consumer has been stopped.
			waiting, stop := context.WithTimeout(ctx, 2*time.Second)
			defer stop()
			if err := entries.await(waiting); waiting.Err() == nil {
				return err
			}
			return nil
		}, func(err error) {
			ws.options.Logger.Warn("following the list of indexes failed; trying again", zap.Error(err))
		})
		_ = pace.Sleep(ctx, 5*time.Millisecond) // changes come in bursts
	}
	return context.Cause(ctx)
}

// keep runs a writer for each target that is prepared or blocked, and no other.
func (ws *Writers) keep(ctx context.Context, entries map[string]*entry) error {
	wanted := map[string]target{}
	for _, e := range entries {
		for _, t := range e.fed() {
			if t.Identity != "" || t.obstacle() != "" {
				wanted[t.Group] = t
			}
		}
	}
	var stopping sync.WaitGroup
	replaced := map[string]*writer{}
	ws.mu.Lock()
	for group, w := range ws.running {
		if t, ok := wanted[group]; ok && reflect.DeepEqual(t, w.target) && !w.lost.Load() {
			delete(wanted, group)
			continue
		}
		delete(ws.running, group)
		replaced[group] = w
		stopping.Go(w.stop)
	}
	ws.mu.Unlock()
	stopping.Wait()
	for group, t := range wanted {
		w, err := ws.start(ctx, t)
		if err != nil {
			return fmt.Errorf("the index %s: %w", t.Rule.Name, err)
		}
		if old := replaced[group]; old != nil {
			w.countOnFrom(old)
		}
		ws.mu.Lock()
		ws.running[group] = w
		ws.mu.Unlock()
	}
	return nil
}

// countOnFrom adds the totals of a writer that has stopped, since they count from the start of the process.
func (w *writer) countOnFrom(old *writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.Written += old.status.Written
	w.status.Rejections += old.status.Rejections
	w.status.EngineBusy += old.status.EngineBusy
}

// Status reports on the writer of a group, if this process runs one.
func (ws *Writers) Status(group string) (status WriterStatus, running bool) {
	ws.mu.Lock()
	w := ws.running[group]
	ws.mu.Unlock()
	if w == nil {
		return status, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	status = w.status
	status.WaitsFor = w.waits.Report().WaitsFor
	return status, true
}

// Idle reports whether no writer has anything in hand.
func (ws *Writers) Idle() bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.running {
		w.mu.Lock()
		busy := w.workers > 0 && w.status.Problem == ""
		w.mu.Unlock()
		if busy {
			return false
		}
	}
	return true
}
