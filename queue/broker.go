package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"tailrace/internal/disk"
	"tailrace/queue/internal/group"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// A Broker is the embedded Queue. It has its directory to itself until Close.
type Broker struct {
	options Options
	store   *store.Store
	groups  *group.Coordinator
	close   func() error
}

var _ Queue = (*Broker)(nil)

// Open recovers the broker from its directory, or makes a new one. A batch that a crash left unfinished is dropped
// with all that follows it. Any other fault in the files is ErrDamaged.
func Open(options Options) (*Broker, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	lock, err := disk.Lock(options.Dir)
	if err != nil {
		return nil, err
	}
	b, err := open(options, disk.OS(options.Dir), lock)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the queue in %s: %w", options.Dir, err), lock.Close())
	}
	return b, nil
}

// OpenOn is Open on a simulated disk. It serves Tailrace's own tests, since no other module can make a disk.FS.
func OpenOn(files disk.FS, options Options) (*Broker, error) {
	options.Dir = "simulated"
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	return open(options, files, io.NopCloser(nil))
}

func open(options Options, files disk.FS, lock io.Closer) (*Broker, error) {
	dir, err := disk.NewDir(files, options.reserveBytes())
	if err != nil {
		return nil, err
	}
	b := &Broker{options: options}
	if b.store, err = store.Open(dir, options.forStore()); err != nil {
		return nil, err
	}
	if b.groups, err = group.Open(dir, b.store, options.forGroups()); err != nil {
		_ = b.store.Fault.Set(err) // so that Close writes nothing
		_ = b.store.Close()
		return nil, err
	}
	b.store.Start(b.groups)
	b.close = sync.OnceValue(func() error {
		b.store.Stop()
		return errors.Join(b.groups.Close(), b.store.Close(), lock.Close())
	})
	return b, nil
}

// Close flushes all that was appended, even while a stage is paused, stores the groups' progress and ends their
// consumers. Deliveries that are still out stay readable until they are released.
func (b *Broker) Close() error { return b.close() }

// Failed is closed when a fault has stopped the broker: a failed sync or write, or a damaged record met by a read.
func (b *Broker) Failed() <-chan struct{} { return b.store.Fault.Done() }

// Err returns the fault that has stopped the broker, or nil.
func (b *Broker) Err() error { return b.store.Fault.Err() }

// EnsureTopic implements Queue.
func (b *Broker) EnsureTopic(ctx context.Context, topic string, queues int) error {
	return b.store.EnsureTopic(ctx, topic, cmp.Or(queues, b.options.Queues))
}

// DeleteTopic implements Queue.
func (b *Broker) DeleteTopic(ctx context.Context, topic string) error {
	return b.groups.DeleteTopic(ctx, topic)
}

// EnsureGroup implements Queue.
func (b *Broker) EnsureGroup(ctx context.Context, group, topic string) error {
	_, _, err := b.groups.Ensure(ctx, group, topic, false)
	return err
}

// DeleteGroup implements Queue.
func (b *Broker) DeleteGroup(ctx context.Context, group string) error {
	return b.groups.Delete(ctx, group)
}

// Append implements Queue. Every topic must exist. If ctx ends while a synchronous flush is awaited, the batch stays.
func (b *Broker) Append(ctx context.Context, batch *Batch) error {
	return b.store.Append(ctx, &batch.entries)
}

// Commit implements Queue. It waits while the stage commit is paused.
func (b *Broker) Commit(ctx context.Context) error { return b.store.Commit(ctx) }

// State implements Queue. It takes time only for the entries that it returns.
func (b *Broker) State(_ context.Context, prefix string) (map[string][]byte, error) {
	if err := b.store.Err(); err != nil {
		return nil, err
	}
	entries := map[string][]byte{}
	for key, value := range b.store.State().Under(prefix) {
		entries[key] = []byte(value)
	}
	return entries, nil
}

// WatchState implements Queue.
func (b *Broker) WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error) {
	return b.store.WatchState(ctx, prefix, seen)
}

// Offsets implements Queue.
func (b *Broker) Offsets(_ context.Context, group, topic string) ([]Offsets, error) {
	g, err := b.groups.Find(group, topic)
	if err != nil {
		return nil, err
	}
	return exportOffsets(g.Offsets()), nil
}

// Log implements Queue.
func (b *Broker) Log() LogProgress { return LogProgress(b.store.Progress()) }

// Pause holds the stage "commit", "dispatch" or "pull" until Resume or a restart. Appends go on until the write
// buffers are full, 256 MiB wait for dispatch, or the disk is at its cap.
func (b *Broker) Pause(stage string) error { return b.setPaused(stage, true) }

// Resume lets a paused stage go on.
func (b *Broker) Resume(stage string) error { return b.setPaused(stage, false) }

func (b *Broker) setPaused(stage string, paused bool) error {
	switch stage {
	case "commit":
		b.store.PauseCommit(paused)
	case "dispatch":
		b.store.PauseDispatch(paused)
	case "pull":
		b.groups.Pause(paused)
	default:
		return record.Invalid("the broker has the stages commit, dispatch and pull, and none called %q", stage)
	}
	return nil
}
