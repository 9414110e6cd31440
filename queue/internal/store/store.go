// Package store is the broker's message store: the commit log with its topics and keyed state, the reput service that
// indexes it, the hold service for long polls, recovery and retention. It knows consumers only as something that
// may still need a segment.
//
// Locks are taken in this order: pin, appendMu, topicsMu, indexMu.
package store

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/disk"
	"tailrace/queue/internal/commitlog"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/state"
)

// Errors that callers test for.
var (
	ErrClosed   = errors.New("the queue is closed")
	ErrNotFound = errors.New("not found")
)

// Options configure a store. None may be left out.
type Options struct {
	commitlog.Options
	MaxDisk int64
	// MaxDispatchBehind is how many bytes may wait for dispatch before appends of messages wait too.
	MaxDispatchBehind int64
	Retention         time.Duration
	Logger            *zap.Logger
}

// A Store is safe for concurrent use.
type Store struct {
	// Fault holds the error that has stopped the store, if one has.
	Fault *notify.Fault

	options Options
	dir     *disk.Dir
	log     *commitlog.Log
	routes  routeCache

	appendMu  sync.Mutex
	writer    writer
	state     *state.Map
	catalog   *state.Map
	catalogAt atomic.Int64 // the end of the last batch that changed the catalog
	waiting   [waitReasons]atomic.Int32
	wanted    atomic.Int64 // bytes that the last append to meet the cap asked for
	unindexed atomic.Int64 // messages that no index file covers yet

	topicsMu    sync.RWMutex // changes hold appendMu too
	topics      map[string]*Topic
	topicsByID  map[uint32]*Topic
	lastTopicID uint32

	indexMu        sync.RWMutex
	indexes        []*segmentIndex
	indexFileMu    sync.Mutex // keeps an index from being written and deleted at once
	dispatched     atomic.Int64
	dispatchPaused atomic.Bool

	pin        notify.Lock
	unneededAt int64 // nobody needed the oldest segment when dispatch stood here, so an idle log is not searched again
	consumers  Consumers
	heldBy     atomic.Pointer[Holder]
	snapshotAt int64 // the clean service's own

	toIndex, toClean notify.Bell
	running          context.Context
	stop             context.CancelFunc
	services         sync.WaitGroup
}

// Open recovers a store from its directory. It takes no appends before Start.
func Open(dir *disk.Dir, options Options) (*Store, error) {
	s := &Store{
		Fault: notify.NewFault(), options: options, dir: dir, state: state.New(), catalog: state.New(),
		topics: map[string]*Topic{}, topicsByID: map[uint32]*Topic{}, toIndex: notify.NewBell(), toClean: notify.NewBell(),
	}
	s.running, s.stop = context.WithCancel(context.Background())
	err := s.loadSnapshot()
	if err == nil {
		s.log, err = commitlog.Recover(dir, options.Options, s.Fault, s.snapshotAt, s.replay)
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	if err := s.loadIndexes(); err != nil {
		s.stop()
		return nil, errors.Join(err, s.log.Close())
	}
	s.log.Start()
	return s, nil
}

// Start begins dispatch and retention.
func (s *Store) Start(consumers Consumers) {
	s.consumers = consumers
	s.services.Go(s.reputMessageService)
	s.services.Go(s.indexFileService)
	s.services.Go(s.cleanCommitLogService)
}

// Err says why the store takes no more work: a fault, or ErrClosed.
func (s *Store) Err() error {
	if err := s.Fault.Err(); err != nil {
		return err
	}
	if s.running.Err() != nil {
		return ErrClosed
	}
	return nil
}

// Stopping is closed by Stop.
func (s *Store) Stopping() <-chan struct{} { return s.running.Done() }

// Stop ends the services, and makes appends fail. Reads still work.
func (s *Store) Stop() {
	s.stop()
	s.services.Wait()
}

// Close stops the store, and leaves on disk all that was appended and what makes the next start quick.
func (s *Store) Close() error {
	s.Stop()
	s.seal()
	s.log.Pause(false)
	var err error
	if s.Fault.Err() == nil {
		if err = errors.Join(s.writeSnapshot(context.Background()), s.writeIndexes()); disk.IsFull(err) {
			err = nil // the next start makes both from the log
		}
	}
	s.indexMu.Lock()
	s.indexes = nil
	s.indexMu.Unlock()
	return errors.Join(err, s.log.Close())
}

// PauseCommit holds appends in the write buffers, or lets them go on.
func (s *Store) PauseCommit(paused bool) { s.log.Pause(paused) }

// PauseDispatch holds the reput service, or lets it go on.
func (s *Store) PauseDispatch(paused bool) {
	s.dispatchPaused.Store(paused)
	s.log.Readable.Ring()
}

// Commit waits until all that was appended is in the page cache.
func (s *Store) Commit(ctx context.Context) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.log.WaitCommitted(ctx, s.log.Wrote())
}

// FlushCommitted waits until all that is in the log's files is on disk. Unlike Flush, it does not wait for a paused commit.
func (s *Store) FlushCommitted() error {
	return s.log.WaitFlushed(context.Background(), s.log.Committed())
}

// Flush waits until all that was appended is on disk.
func (s *Store) Flush(ctx context.Context) error { return s.log.WaitFlushed(ctx, s.log.Wrote()) }

// State returns the keyed state between two appends.
func (s *Store) State() state.View {
	s.appendMu.Lock()
	defer s.appendMu.Unlock()
	return s.state.View()
}

// FindState gives the named entries under a prefix, and counts all entries under it.
func (s *Store) FindState(prefix string, names [][]byte) (found map[string][]byte, total int, err error) {
	if len(names) > 0 { // a view makes the next append copy some nodes, which a mere count can avoid
		found = s.State().Find(prefix, names)
	}
	return found, s.state.Count(prefix), s.Err()
}

// WatchState waits until the version of the state under prefix differs from seen.
func (s *Store) WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error) {
	for {
		if err := s.Err(); err != nil {
			return 0, err
		}
		version, changed := s.state.Version(prefix)
		if version != seen {
			return version, nil
		}
		select {
		case <-changed:
		case <-s.Stopping():
		case <-s.Fault.Done():
		case <-ctx.Done():
			return seen, ctx.Err()
		}
	}
}

// Progress holds the positions of the log and the use of the disk.
type Progress struct {
	Wrote, Committed, Flushed, Dispatched int64
	DiskBytes, DiskLimit                  int64
	Waiting                               string
	HeldBy                                string
}

// Progress takes no lock. It reads the later stages first, so that they never seem to be ahead.
func (s *Store) Progress() Progress {
	p := Progress{Dispatched: s.dispatched.Load(), DiskBytes: s.dir.Used(), DiskLimit: s.options.MaxDisk}
	p.Flushed = s.log.Flushed()
	p.Committed = s.log.Committed()
	p.Wrote = s.log.Wrote()
	for reason := range s.waiting {
		if s.waiting[reason].Load() > 0 {
			p.Waiting = waitNames[reason]
		}
	}
	p.HeldBy = s.HeldBy().Group
	return p
}
