// Package commitlog is the broker's CommitLog: one sequence of frames in memory-mapped, preallocated segments, with
// the transient store pool in front of it and the services that allocate, commit and flush.
//
// Three positions move through it, flushed <= committed <= wrote. What is wrote has been accepted, what is committed
// has reached the page cache and survives the process, and what is flushed survives the machine.
package commitlog

import (
	"context"
	"errors"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"tailrace/internal/disk"
	"tailrace/queue/internal/notify"
)

// Options configure a log.
type Options struct {
	SegmentBytes  int64
	BufferBytes   int // of each of the pool's buffers
	SyncFlush     bool
	TransientPool bool
}

// A Log is a commit log. One goroutine at a time may call Room, Roll, Seal and Write; the rest is safe for any.
type Log struct {
	// Moved fires when a position has moved or disk space was given back.
	Moved notify.Signal
	// Readable rings when ReadablePosition has moved.
	Readable notify.Bell

	options Options
	dir     *disk.Dir
	fault   *notify.Fault

	wrote, committed, flushed atomic.Int64

	active *Segment // nil from a seal to the next roll

	mu       sync.Mutex
	segments []*Segment
	pending  []*span // written and not committed, oldest first
	pool     transientStorePool
	paused   bool

	allocator *allocateService
	mark      disk.File

	toCommit, dirty, flushNow notify.Bell
	stop                      chan struct{}
	services                  sync.WaitGroup
}

// Start runs the services of a recovered log.
func (l *Log) Start() {
	l.services.Go(l.commitRealTimeService)
	l.services.Go(l.flushService)
	l.services.Go(func() { l.allocator.run(l.stop) })
}

// Wrote is the end of what has been accepted.
func (l *Log) Wrote() int64 { return l.wrote.Load() }

// Committed is the end of what has reached the page cache.
func (l *Log) Committed() int64 { return l.committed.Load() }

// Flushed is the end of what has been synced.
func (l *Log) Flushed() int64 { return l.flushed.Load() }

// ReadablePosition is the end of what consumers may see. With synchronous flush that is only what is on disk.
func (l *Log) ReadablePosition() int64 {
	if l.options.SyncFlush {
		return l.Flushed()
	}
	return l.Committed()
}

// Segments lists the segments, oldest first, without adding references.
func (l *Log) Segments() []*Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments
}

// SegmentAt returns the segment that holds a written position, with a reference, or nil if it was deleted.
func (l *Log) SegmentAt(position int64) *Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	after := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Start > position })
	if after == 0 {
		return nil
	}
	l.segments[after-1].Retain()
	return l.segments[after-1]
}

// Room is the size of the largest frame that Write can take without a Roll.
func (l *Log) Room() int64 {
	if l.active == nil {
		return 0
	}
	return l.active.Start + int64(len(l.active.data)) - l.Wrote()
}

// Seal ends the active segment. The flush service then gives its unused blocks back.
func (l *Log) Seal() {
	if l.active != nil {
		l.active.end.Store(l.Wrote())
		l.active = nil
		l.flushNow.Ring()
	}
}

// Roll starts a segment of the given size, to which the caller must write at once: Ready has to be true.
// An urgent one may draw on the disk's reserve.
func (l *Log) Roll(size int64, urgent bool) error {
	l.Seal()
	segment, err := l.allocator.take(l.Wrote(), size, urgent)
	if err != nil {
		return err
	}
	l.active = segment
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(slices.Clip(l.segments), segment)
	return nil
}

// SpareBytes is the size of the file that waits to become the next segment.
func (l *Log) SpareBytes() int64 {
	size, _ := l.dir.Size(spareName)
	return size
}

// DeleteOldest removes the oldest segment, which must be sealed and flushed. Readers that hold it are unaffected.
func (l *Log) DeleteOldest() error {
	l.mu.Lock()
	oldest := l.segments[0]
	l.segments = slices.Clone(l.segments[1:])
	l.mu.Unlock()
	defer l.Moved.Fire()
	defer oldest.Release()
	if err := l.dir.Remove(oldest.Name()); err != nil {
		return err
	}
	// Were a later removal to reach the disk first, a power cut would leave a gap in the log.
	return l.dir.SyncDir()
}

// WaitCommitted returns once the log is committed up to position.
func (l *Log) WaitCommitted(ctx context.Context, position int64) error {
	return l.Moved.Until(ctx, l.fault, func() bool { return l.Committed() >= position })
}

// Close commits and flushes what was written, even while paused, and releases the files.
func (l *Log) Close() error {
	close(l.stop)
	l.services.Wait()
	l.Seal()
	l.Pause(false)
	err := l.fault.Err()
	if err == nil {
		err = l.commit()
	}
	if err == nil {
		err = l.flush()
	}
	return errors.Join(err, l.release())
}

func (l *Log) release() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := errors.Join(l.allocator.discard(), l.pool.close())
	for _, segment := range l.segments {
		if segment.file != nil {
			err = errors.Join(err, segment.file.Close())
		}
		segment.Release()
	}
	l.segments = nil
	if l.mark != nil {
		err = errors.Join(err, l.mark.Close())
	}
	return err
}
