package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"tailrace/internal/disk"
	"tailrace/queue/internal/commitlog"
	"tailrace/queue/internal/consumequeue"
	"tailrace/queue/internal/keyindex"
	"tailrace/queue/internal/record"
)

const (
	indexSuffix      = ".index"
	indexMagic       = "TRI\x01"
	indexHeaderBytes = 36
	// residentSegments is how many of the newest segments keep their pages mapped in.
	residentSegments = 2
)

var le = binary.LittleEndian

// A segmentIndex holds the consume queues and the key index of one segment: in memory while the segment grows, and
// mapped from a file afterwards. The file is never synced, since it can be made again from the log.
type segmentIndex struct {
	segment    *commitlog.Segment
	queues     consumequeue.Runs
	keys       keyindex.Keys
	lastStored int64

	// These are what queues and keys are made of, until the file is.
	newQueues consumequeue.Builder
	newKeys   *keyindex.Builder
}

func newSegmentIndex(segment *commitlog.Segment) *segmentIndex {
	queues, keys := consumequeue.Builder{}, new(keyindex.Builder)
	return &segmentIndex{segment: segment, queues: queues, keys: keys, newQueues: queues, newKeys: keys}
}

func (x *segmentIndex) fileName() string { return commitlog.FileName(x.segment.Start, indexSuffix) }

// unfiled counts the messages of an index that is only in memory.
func (x *segmentIndex) unfiled() int64 {
	if x.newKeys == nil {
		return 0
	}
	return int64(x.newKeys.Len())
}

// complete reports whether a segment is sealed and all of it dispatched.
func (s *Store) complete(x *segmentIndex) bool {
	end, sealed := x.segment.End()
	return sealed && s.dispatched.Load() >= end
}

// indexFileService moves the indexes of complete segments out of memory, apart from dispatch so that a slow file
// system does not delay consumers.
func (s *Store) indexFileService() {
	for {
		select {
		case <-s.Stopping():
			return
		case <-s.toIndex:
		}
		if err := s.writeIndexes(); err != nil && !disk.IsFull(err) {
			_ = s.Fault.Set(err)
			return
		}
	}
}

func (s *Store) writeIndexes() error {
	s.indexFileMu.Lock()
	defer s.indexFileMu.Unlock()
	s.indexMu.RLock()
	indexes := s.indexes
	s.indexMu.RUnlock()
	for i, x := range indexes {
		if x.newKeys == nil || !s.complete(x) {
			continue
		}
		if err := s.writeIndex(x); err != nil {
			return fmt.Errorf("write %s: %w", x.fileName(), err)
		}
		if i >= residentSegments {
			indexes[i-residentSegments].segment.Forget()
		}
		s.log.Moved.Fire()
	}
	return nil
}

func (s *Store) writeIndex(x *segmentIndex) error {
	queues, keys := x.newQueues.Encode(), x.newKeys.Encode()
	end, _ := x.segment.End()
	header := append([]byte(indexMagic), 0, 0, 0, 0)
	for _, field := range []int64{x.segment.Start, end, x.lastStored} {
		header = le.AppendUint64(header, uint64(field))
	}
	header = le.AppendUint32(header, uint32(totalBytes(queues)))
	parts := slices.Concat([][]byte{header}, queues, keys)
	sum := record.Checksum(record.Checksum(0, header[:4]), header[8:])
	for _, part := range parts[1:] {
		sum = record.Checksum(sum, part)
	}
	le.PutUint32(header[4:], sum)
	file, err := s.dir.Write(x.fileName(), totalBytes(parts), func(out *bufio.Writer) {
		for _, part := range parts {
			_, _ = out.Write(part) // the writer keeps its first error for Flush
		}
	})
	if err != nil {
		return err
	}
	mapped, err := file.Map(totalBytes(parts), false)
	if err == nil {
		s.unindexed.Add(-x.unfiled())
		s.adopt(x, mapped)
	}
	return errors.Join(err, file.Close())
}

func totalBytes(parts [][]byte) (total int64) {
	for _, part := range parts {
		total += int64(len(part))
	}
	return total
}

func (s *Store) adopt(x *segmentIndex, mapped []byte) {
	x.segment.Attach(mapped)
	keysAt := indexHeaderBytes + le.Uint32(mapped[32:])
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	x.queues, x.keys = consumequeue.Table(mapped[indexHeaderBytes:keysAt]), keyindex.Table(mapped[keysAt:])
	x.newQueues, x.newKeys = nil, nil
	x.lastStored = int64(le.Uint64(mapped[24:]))
}

// loadIndex uses the segment's index file if that is whole and describes the segment as it is now.
func (s *Store) loadIndex(x *segmentIndex) (bool, error) {
	mapped, err := s.dir.Load(x.fileName())
	if mapped == nil {
		return false, err
	}
	end, _ := x.segment.End()
	whole := len(mapped) >= indexHeaderBytes && string(mapped[:3]) == indexMagic[:3] &&
		le.Uint32(mapped[4:]) == record.Checksum(record.Checksum(0, mapped[:4]), mapped[8:])
	if whole && mapped[3] > indexMagic[3] {
		err = record.Newer("index file", mapped[3], indexMagic[3])
	} else if whole && int64(le.Uint64(mapped[8:])) == x.segment.Start && int64(le.Uint64(mapped[16:])) == end {
		s.dir.Forget(mapped)
		s.adopt(x, mapped)
		return true, nil
	}
	s.dir.Unmap(mapped)
	return false, err
}

func (s *Store) rebuildIndex(x *segmentIndex) error {
	var d dispatcher
	end, _ := x.segment.End()
	for position := x.segment.Start; position < end; {
		var err error
		if position, err = d.decode(x.segment, position, end); err == nil {
			err = d.addTo(x)
		}
		if err != nil {
			return err
		}
		s.unindexed.Add(int64(len(d.found)))
	}
	x.segment.Forget()
	s.options.Logger.Debug("rebuilt an index from the commit log", zap.String("file", x.fileName()))
	if err := s.writeIndex(x); !disk.IsFull(err) {
		return err
	}
	return nil
}

// loadIndexes gives each recovered segment its index, and checks that each queue's offsets run on without a gap.
func (s *Store) loadIndexes() error {
	orphans := s.dir.Sizes()
	for _, segment := range s.log.Segments() {
		x := newSegmentIndex(segment)
		loaded, err := s.loadIndex(x)
		if err == nil && !loaded {
			err = s.rebuildIndex(x)
		}
		if err != nil {
			return err
		}
		s.indexes = append(s.indexes, x)
		delete(orphans, x.fileName())
	}
	for name := range orphans {
		if _, isIndex := commitlog.ParseName(name, indexSuffix); isIndex {
			if err := s.dir.Remove(name); err != nil {
				return err
			}
		}
	}
	s.dispatched.Store(s.log.Wrote())
	// The positions after a cut are used again, so the index files that described them must be gone for good.
	return errors.Join(s.chainRuns(), s.dir.SyncDir())
}

func (s *Store) chainRuns() error {
	for _, topic := range s.topics {
		for _, queue := range topic.Layout().Queues {
			queue.first.Store(queue.Appended())
			queue.dispatched.Store(queue.Appended())
		}
	}
	for _, x := range slices.Backward(s.indexes) {
		for run := range x.queues.All() {
			if topic, queue := s.queue(run.ID.Topic(), run.ID.Queue()); topic != nil && queue.first.Swap(run.First) != run.End() {
				return record.Damaged("queue %d of topic %q has a gap after %s", run.ID.Queue(), topic.Name, x.segment.Name())
			}
		}
	}
	return nil
}
