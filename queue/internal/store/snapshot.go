package store

import (
	"bufio"
	"context"
	"fmt"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/state"
)

const (
	snapshotName  = "snapshot"
	snapshotMagic = "TRS\x01"
)

// A snapshot is what replaying the log up to a position would give. It lets the state outlive retention, and bounds
// the work of a restart.
type snapshot struct {
	position       int64
	counters       []byte // the last topic number, and each queue's next offset and last write
	catalog, state state.View
}

func (s *Store) takeSnapshot() snapshot {
	s.appendMu.Lock()
	defer s.appendMu.Unlock()
	counters := record.AppendInts(nil, int(s.lastTopicID), len(s.topics))
	for _, topic := range s.topics {
		queues := topic.Layout().Queues
		counters = record.AppendInts(counters, int(topic.ID), len(queues))
		for _, queue := range queues {
			counters = record.AppendInts(counters, queue.Appended(), queue.lastWrite)
		}
	}
	return snapshot{s.log.Wrote(), counters, s.catalog.View(), s.state.View()}
}

// encode hands out the file but for its checksum, in pieces, so that a large state is not held twice.
func (n snapshot) encode(emit func([]byte)) {
	piece := record.AppendInts([]byte(snapshotMagic), n.position)
	emit(piece)
	for _, view := range []state.View{n.catalog, n.state} {
		emit(record.AppendInts(piece[:0], view.Len()))
		for key, value := range view.Under("") {
			piece = record.AppendBytes(record.AppendBytes(piece[:0], key), value)
			emit(piece)
		}
	}
	emit(n.counters)
}

// writeSnapshot first waits for the flush, since a snapshot must never be ahead of the log on disk.
func (s *Store) writeSnapshot(ctx context.Context) error {
	n := s.takeSnapshot()
	if n.position == s.snapshotAt {
		return nil
	}
	if err := s.log.WaitFlushed(ctx, n.position); err != nil {
		return err
	}
	return s.storeSnapshot(n)
}

func (s *Store) storeSnapshot(n snapshot) error {
	size, sum := int64(4), uint32(0)
	n.encode(func(piece []byte) { size, sum = size+int64(len(piece)), record.Checksum(sum, piece) })
	file, err := s.dir.Replace(snapshotName, size, func(out *bufio.Writer) {
		emit := func(piece []byte) { _, _ = out.Write(piece) } // the writer keeps its first error for Flush
		n.encode(emit)
		emit(le.AppendUint32(nil, sum))
	})
	if err != nil {
		return fmt.Errorf("write the snapshot: %w", err)
	}
	s.snapshotAt = n.position
	return file.Close()
}

func (s *Store) loadSnapshot() error {
	if _, found := s.dir.Size(snapshotName); !found {
		return nil
	}
	data, err := s.dir.Load(snapshotName)
	if err != nil {
		return err
	}
	if data != nil {
		defer s.dir.Unmap(data)
	}
	body, err := record.Unseal("snapshot", snapshotMagic, data)
	if err != nil {
		return err
	}
	fields := record.Fields{Rest: body}
	s.snapshotAt = fields.Int()
	for _, kind := range []record.Kind{record.KindCatalogPut, record.KindPut} {
		for range fields.Count() {
			if err := s.apply(&record.Entry{Kind: kind, Key: fields.Bytes(), Value: fields.Bytes()}); err != nil {
				return err
			}
		}
	}
	s.lastTopicID = uint32(fields.Uint())
	for range fields.Count() {
		id := uint32(fields.Uint())
		for number := range fields.Count() {
			_, queue := s.queue(id, number)
			if queue == nil {
				return record.Damaged("the snapshot counts a queue that it does not define")
			}
			queue.appended.Store(fields.Int())
			queue.lastWrite = fields.Int()
		}
	}
	if fields.Bad {
		return record.Damaged("the snapshot ends early")
	}
	return nil
}

// replay applies an entry that follows the snapshot.
func (s *Store) replay(entry *record.Entry) error {
	if entry.Kind != record.KindMessage {
		return s.apply(entry)
	}
	_, queue := s.queue(entry.Topic, entry.Queue)
	if queue == nil || !queue.appended.CompareAndSwap(entry.Offset, entry.Offset+1) {
		return record.Damaged("a message is out of sequence")
	}
	queue.lastWrite = entry.StoredAt
	return nil
}
