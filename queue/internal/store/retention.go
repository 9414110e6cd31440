package store

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"tailrace/internal/disk"
)

const (
	cleanInterval = time.Second
	// urgentCleanInterval applies while an append waits for space.
	urgentCleanInterval = 10 * time.Millisecond
	// maxSegments keeps the many small segments of a crash loop from using up the process's mappings.
	maxSegments = 8192
	// snapshotTimeout is how long a snapshot waits for its flush, which never comes while commit is paused.
	snapshotTimeout = time.Second
)

// A Stretch says that a segment holds messages of a queue up to End.
type Stretch struct {
	Topic *Topic
	Queue int
	End   int64
}

// A Holder is a group that has yet to finish something in a segment. The zero value is nobody.
type Holder struct {
	Group   string
	Topic   *Topic
	Segment int64
}

// Consumers is what retention needs to know of the groups.
type Consumers interface {
	// Needing names a group that has not finished one of the stretches, or returns "".
	Needing(iter.Seq[Stretch]) (group string, topic *Topic)
	// Persist makes every group's progress survive a power cut.
	Persist() error
}

// HeldBy names a group that needs the oldest segment, as retention last found it.
func (s *Store) HeldBy() Holder {
	if holder := s.heldBy.Load(); holder != nil {
		return *holder
	}
	return Holder{}
}

// Pinned runs rewind while nothing can be deleted, so that it may make a group need old messages again.
func (s *Store) Pinned(ctx context.Context, rewind func() error) error {
	if err := s.pin.Lock(ctx); err != nil {
		return err
	}
	defer s.pin.Unlock()
	s.unneededAt = 0
	return rewind()
}

// Starved reports whether an append waits for disk space.
func (s *Store) Starved() bool { return s.waiting[waitCap].Load()+s.waiting[waitDisk].Load() > 0 }

// cleanCommitLogService takes snapshots, and deletes the oldest segments when they are past their age or their space
// is needed. It never deletes what a group has yet to finish: the writer waits instead.
func (s *Store) cleanCommitLogService() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-s.Stopping():
			return
		case <-s.toClean:
		case <-timer.C:
		}
		err := s.clean()
		if err != nil && !disk.IsFull(err) && !errors.Is(err, errLater) && s.Err() == nil {
			_ = s.Fault.Set(err)
		}
		if s.Fault.Err() != nil {
			return
		}
		if timer.Reset(min(cleanInterval, s.options.Retention)); s.Starved() {
			timer.Reset(urgentCleanInterval)
		}
	}
}

var errLater = errors.New("commit is held up")

func (s *Store) clean() error {
	s.sealIfAged()
	s.toIndex.Ring()
	for s.Err() == nil {
		deleted, err := s.deleteOldest()
		if err != nil {
			return err
		}
		if !deleted {
			break
		}
	}
	// Snapshots cost at most an eighth of what is written to the log.
	size, _ := s.dir.Size(snapshotName)
	if s.log.Wrote()-s.snapshotAt < max(2*s.options.SegmentBytes, 8*size) {
		return nil
	}
	return s.snapshotSoon()
}

func (s *Store) snapshotSoon() error {
	n := s.takeSnapshot()
	if err := s.flushSoon(n.position); err != nil {
		return err
	}
	return s.storeSnapshot(n)
}

func (s *Store) flushSoon(position int64) error {
	ctx, cancel := context.WithTimeout(s.running, snapshotTimeout)
	defer cancel()
	if s.log.WaitCommitted(ctx, position) != nil {
		return errLater
	}
	return s.log.WaitFlushed(s.running, position)
}

// sealIfAged lets light traffic expire too, since only sealed segments are deleted.
func (s *Store) sealIfAged() {
	s.appendMu.Lock()
	defer s.appendMu.Unlock()
	if time.Since(s.writer.started) > s.options.Retention/4 {
		s.log.Seal()
	}
}

func (s *Store) due(x *segmentIndex, retained int) bool {
	return time.Since(time.Unix(0, x.lastStored)) > s.options.Retention || retained > maxSegments ||
		!s.fits(2*s.options.SegmentBytes) || s.waiting[waitDisk].Load() > 0 ||
		s.waiting[waitCap].Load() > 0 && !s.fits(s.wanted.Load())
}

// oldest returns the oldest index, if there is one, and whether it is complete and due for deletion.
func (s *Store) oldest() (x *segmentIndex, due bool) {
	s.indexMu.RLock()
	defer s.indexMu.RUnlock()
	if len(s.indexes) == 0 {
		return nil, false
	}
	x = s.indexes[0]
	return x, s.complete(x) && s.due(x, len(s.indexes))
}

func (s *Store) stretches(x *segmentIndex) (stretches []Stretch) {
	s.topicsMu.RLock()
	defer s.topicsMu.RUnlock()
	s.indexMu.RLock()
	defer s.indexMu.RUnlock()
	for run := range x.queues.All() {
		if topic := s.topicsByID[run.ID.Topic()]; topic != nil {
			stretches = append(stretches, Stretch{topic, run.ID.Queue(), run.End()})
		}
	}
	return stretches
}

func (s *Store) deleteOldest() (bool, error) {
	if err := s.pin.Lock(s.running); err != nil {
		return false, err
	}
	defer s.pin.Unlock()
	dispatched := s.dispatched.Load()
	x, due := s.oldest()
	if x == nil || !due && s.unneededAt == dispatched {
		return false, nil
	}
	stretches := s.stretches(x)
	s.unneededAt = 0
	if group, topic := s.consumers.Needing(slices.Values(stretches)); group != "" {
		s.heldBy.Store(&Holder{group, topic, x.segment.Start})
		return false, nil
	}
	if s.heldBy.Store(nil); !due {
		s.unneededAt = dispatched
		return false, nil
	}
	// A power cut must bring back neither an older offset nor a deleted group that would need this segment.
	end, _ := x.segment.End()
	err := s.flushSoon(max(end, s.catalogAt.Load()))
	if err == nil && s.snapshotAt < end {
		err = s.snapshotSoon()
	}
	if err == nil {
		err = s.consumers.Persist()
	}
	if err == nil {
		err = s.log.WaitClosed(s.running, x.segment)
	}
	if err != nil {
		return false, err
	}
	return true, s.delete(x, stretches)
}

func (s *Store) delete(x *segmentIndex, stretches []Stretch) error {
	s.indexFileMu.Lock()
	defer s.indexFileMu.Unlock()
	for _, stretch := range stretches {
		stretch.Topic.Layout().Queues[stretch.Queue].first.Store(stretch.End)
	}
	s.indexMu.Lock()
	s.indexes = slices.Clone(s.indexes[1:])
	s.indexMu.Unlock()
	s.unindexed.Add(-x.unfiled())
	return errors.Join(s.dir.Remove(x.fileName()), s.log.DeleteOldest())
}
