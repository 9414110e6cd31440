package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tailrace/internal/disk"
	"tailrace/queue/internal/consumequeue"
	"tailrace/queue/internal/keyindex"
	"tailrace/queue/internal/record"
)

type waitReason int

const (
	noWait waitReason = iota
	waitCommit
	waitDispatch
	waitCap
	waitDisk
	waitReasons
)

var waitNames = [waitReasons]string{"", "commit", "dispatch", "cap", "disk"}

const (
	// A segment is sealed after so many messages, which bounds the indexes that are kept in memory.
	maxSegmentMessages = 1 << 18
	// indexBytesPerMessage is the most that a message adds to an index file.
	indexBytesPerMessage = consumequeue.EntryBytes + consumequeue.RowBytes + keyindex.BytesPerKey
	// diskRetry is how often an append looks whether another program has freed space.
	diskRetry = 250 * time.Millisecond
)

// writer is what appends share under appendMu.
type writer struct {
	messages int       // in the active segment
	started  time.Time // of the active segment
	cramped  bool      // the active segment was made for state alone, past the cap or from the reserve
	targets  []target  // by route number, for the batch at hand
}

type target struct {
	id     uint32
	queues []*Queue
}

// Append stores a batch whole or not at all. If ctx ends while a synchronous flush is awaited, the batch stays.
func (s *Store) Append(ctx context.Context, batch *record.Batch) error {
	if err := batch.Err(); err != nil {
		return err
	}
	end, err := s.append(ctx, batch, nil, nil)
	if err != nil || !s.options.SyncFlush {
		return err
	}
	return s.log.WaitFlushed(ctx, end)
}

// Amend changes the catalog. Build may be called more than once and leaves the batch empty if there is nothing to
// do. It and applied, which may be nil, run with appends held off, so no message comes between them.
func (s *Store) Amend(ctx context.Context, build func(*record.Batch) error, applied func()) error {
	_, err := s.append(ctx, new(record.Batch), build, applied)
	return err
}

func (s *Store) append(ctx context.Context, batch *record.Batch, build func(*record.Batch) error, applied func()) (int64, error) {
	var moved <-chan struct{}
	waitingFor := noWait
	defer func() { s.noteWait(waitingFor, noWait) }()
	for {
		end, reason, err := s.tryAppend(batch, build, applied)
		if reason == noWait {
			return end, err
		}
		s.noteWait(waitingFor, reason)
		waitingFor = reason
		if moved != nil {
			if err := s.pause(ctx, moved, reason); err != nil {
				return 0, err
			}
		}
		moved = s.log.Moved.Next()
	}
}

func (s *Store) noteWait(before, now waitReason) {
	if before == now {
		return
	}
	if now != noWait {
		s.waiting[now].Add(1)
	}
	if before != noWait {
		s.waiting[before].Add(-1)
	}
	if now >= waitCap {
		s.toClean.Ring()
	}
}

func (s *Store) pause(ctx context.Context, moved <-chan struct{}, reason waitReason) error {
	var retry <-chan time.Time
	if reason == waitDisk {
		retry = time.After(diskRetry)
	}
	select {
	case <-moved:
	case <-retry:
	case <-s.Stopping():
	case <-s.Fault.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (s *Store) tryAppend(batch *record.Batch, build func(*record.Batch) error, applied func()) (int64, waitReason, error) {
	s.appendMu.Lock()
	defer s.appendMu.Unlock()
	err := s.Err()
	if err == nil && build != nil {
		batch.Reset()
		err = build(batch)
	}
	if err == nil {
		err = s.resolve(batch.Routes())
	}
	if err != nil || batch.EntryBytes() == 0 {
		return 0, noWait, err
	}
	if reason, err := s.makeRoom(batch); reason != noWait || err != nil {
		return 0, reason, err
	}
	if err := s.write(batch); err != nil {
		// A copy-on-write file system can run out of room even for blocks that it had reserved.
		return 0, noWait, s.Fault.Set(errors.New("the disk refused a write into the commit log's mapping"))
	}
	for change := range batch.Changes() {
		if err := s.apply(&change); err != nil {
			return 0, noWait, s.Fault.Set(err)
		}
	}
	if build != nil {
		s.catalogAt.Store(s.log.Wrote())
	}
	if applied != nil {
		applied()
	}
	return s.log.Wrote(), noWait, nil
}

func (s *Store) resolve(routes []*record.Route) error {
	s.writer.targets = s.writer.targets[:0]
	for _, route := range routes {
		topic := s.topics[route.Topic]
		if topic == nil {
			return unknownTopic(route.Topic)
		}
		s.writer.targets = append(s.writer.targets, target{topic.ID, topic.Layout().Queues})
	}
	return nil
}

func (s *Store) write(batch *record.Batch) (err error) {
	defer Guard(Arm(), &err)
	header := record.Header{Position: s.log.Wrote(), Flushed: s.log.Flushed(), StoredAt: time.Now().UnixNano()}
	s.writer.messages += batch.Messages()
	s.unindexed.Add(int64(batch.Messages()))
	s.log.Write(batch.FrameBytes(), func(frame []byte) {
		batch.Seal(frame, header, func(route int, selector uint64) record.Stamp {
			to := &s.writer.targets[route]
			number := int(selector % uint64(len(to.queues)))
			queue := to.queues[number]
			queue.lastWrite = header.StoredAt
			return record.Stamp{Topic: to.id, Queue: number, Offset: queue.appended.Add(1) - 1}
		})
	})
	if s.log.Room() == 0 || s.writer.messages >= maxSegmentMessages {
		s.log.Seal()
	}
	return nil
}

// makeRoom rolls the log if the batch needs that, or says what it has to wait for. State alone waits neither for
// dispatch nor at the cap: it is how consumers get rid of what holds the log.
func (s *Store) makeRoom(batch *record.Batch) (waitReason, error) {
	size, stateOnly := int64(batch.FrameBytes()), batch.Messages() == 0
	if !stateOnly && s.log.Wrote()-s.dispatched.Load() > s.options.MaxDispatchBehind {
		if s.log.Committed() == s.dispatched.Load() {
			return waitCommit, nil
		}
		return waitDispatch, nil
	}
	full := size > s.log.Room()
	roll := full || s.writer.cramped && !stateOnly
	if !s.log.Ready(int(size), roll) {
		return waitCommit, nil
	}
	if !roll {
		return noWait, nil
	}
	if full {
		s.log.Seal()
	}
	reason, err := s.roll(size, batch.Messages())
	if reason == noWait || !stateOnly {
		return reason, err
	}
	return s.started(s.log.Roll(max(size, s.crampedBytes()), true), true)
}

func (s *Store) crampedBytes() int64 { return s.options.SegmentBytes / 64 }

func (s *Store) roll(size int64, messages int) (waitReason, error) {
	segmentBytes := max(size, s.options.SegmentBytes)
	wanted := segmentBytes + int64(messages)*indexBytesPerMessage
	// With nothing left to delete, waiting would be for ever: one batch may then pass the cap.
	retained := len(s.log.Segments())
	if !s.fits(wanted) && (retained > 1 || retained == 1 && !s.writer.cramped) {
		s.wanted.Store(wanted)
		return waitCap, nil
	}
	err := s.dir.Refill()
	if err == nil {
		err = s.log.Roll(segmentBytes, false)
	}
	return s.started(err, false)
}

func (s *Store) started(err error, cramped bool) (waitReason, error) {
	if disk.IsFull(err) {
		return waitDisk, nil
	}
	if err != nil {
		return noWait, s.Fault.Set(fmt.Errorf("start a segment of the commit log: %w", err))
	}
	s.writer.messages, s.writer.started, s.writer.cramped = 0, time.Now(), cramped
	s.toClean.Ring()
	return noWait, nil
}

// fits reports whether the cap has room for so many more bytes, and for what follows from them without asking:
// the next spare segment, the index files that are still to be written, and a second copy of the snapshot.
func (s *Store) fits(bytes int64) bool {
	snapshot, _ := s.dir.Size(snapshotName)
	needed := s.unindexed.Load()*indexBytesPerMessage + snapshot + 2*s.options.SegmentBytes
	return s.dir.Used()-s.log.SpareBytes()+needed+bytes <= s.options.MaxDisk
}

func (s *Store) seal() {
	s.appendMu.Lock()
	defer s.appendMu.Unlock()
	s.log.Seal()
}
