package store

import (
	"fmt"

	"tailrace/queue/internal/commitlog"
	"tailrace/queue/internal/consumequeue"
	"tailrace/queue/internal/keyindex"
	"tailrace/queue/internal/record"
)

// dispatchStep is about how many bytes are dispatched before consumers are told.
const dispatchStep = 512 << 10

// A dispatcher turns frames into index entries. It decodes without a lock, and then adds a whole step at once.
type dispatcher struct {
	entry  record.Entry
	found  []found
	stored int64 // when the last frame was
	ends   map[consumequeue.ID]int64
}

type found struct {
	id      consumequeue.ID
	offset  int64
	entry   consumequeue.Entry
	keyHash uint32
}

// decode reads whole frames of a segment from position, for one step and not beyond limit, and returns where it stopped.
func (d *dispatcher) decode(segment *commitlog.Segment, position, limit int64) (end int64, err error) {
	defer Guard(Arm(), &err)
	d.found = d.found[:0]
	data := segment.Bytes(limit)
	at := int(position - segment.Start)
	for stop := min(len(data), at+dispatchStep); at < stop; {
		header, err := record.Walk(data[at:], segment.Start+int64(at), &d.entry, func(e *record.Entry) error {
			if e.Kind == record.KindMessage {
				entry := consumequeue.Entry{At: uint32(at + e.At), Size: uint32(e.Size), TagHash: record.RouteTagHash(e.Route)}
				d.found = append(d.found, found{consumequeue.NewID(e.Topic, e.Queue), e.Offset, entry, keyindex.Hash(e.Topic, e.Key)})
			}
			return nil
		})
		if err != nil {
			return 0, fmt.Errorf("%w, in %s at byte %d", err, segment.Name(), at)
		}
		at, d.stored = at+header.Size, header.StoredAt
	}
	return segment.Start + int64(at), nil
}

func (d *dispatcher) addTo(index *segmentIndex) error {
	for i := range d.found {
		f := &d.found[i]
		if !index.newQueues.Add(f.id, f.offset, f.entry) {
			return record.Damaged("offset %d is out of sequence in %s", f.offset, index.segment.Name())
		}
		index.newKeys.Add(f.keyHash, f.entry.At)
	}
	index.lastStored = d.stored
	return nil
}

// reputMessageService follows the log, adds each message to its consume queue and to the key index, and wakes the
// pulls that are parked. A commit wakes it. It stops at a damaged record and never passes over one.
func (s *Store) reputMessageService() {
	d := dispatcher{ends: map[consumequeue.ID]int64{}}
	for {
		select {
		case <-s.Stopping():
			return
		case <-s.log.Readable:
		}
		for s.Err() == nil {
			limit := s.log.ReadablePosition()
			if s.dispatched.Load() == limit || s.dispatchPaused.Load() {
				break
			}
			if err := s.dispatch(&d, limit); err != nil {
				_ = s.Fault.Set(err)
			}
		}
	}
}

func (s *Store) dispatch(d *dispatcher, limit int64) error {
	position := s.dispatched.Load()
	segment := s.log.SegmentAt(position)
	defer segment.Release()
	end, err := d.decode(segment, position, limit)
	if err != nil {
		return err
	}
	s.indexMu.Lock()
	if position == segment.Start {
		s.indexes = append(s.indexes, newSegmentIndex(segment))
		s.toIndex.Ring()
	}
	err = d.addTo(s.indexes[len(s.indexes)-1])
	s.indexMu.Unlock()
	if err != nil {
		return err
	}
	s.announce(d)
	s.dispatched.Store(end)
	s.log.Moved.Fire()
	return nil
}

func (s *Store) announce(d *dispatcher) {
	for i := range d.found {
		d.ends[d.found[i].id] = d.found[i].offset + 1
	}
	var room [8]*Topic
	arrived := room[:0]
	for id, end := range d.ends {
		if topic, queue := s.queue(id.Topic(), id.Queue()); topic != nil {
			queue.dispatched.Store(end)
			if len(arrived) == 0 || arrived[len(arrived)-1] != topic {
				arrived = append(arrived, topic)
			}
		}
	}
	for _, topic := range arrived {
		topic.Arrive()
	}
	// An outsized batch must not leave its scratch space behind, and walking a map takes as long as it ever was.
	if clear(d.ends); len(arrived) > len(room) {
		d.ends = map[consumequeue.ID]int64{}
	}
	if cap(d.found) > 1<<15 {
		d.found = nil
	}
}
