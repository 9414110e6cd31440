package store

import (
	"bytes"
	"iter"
	"slices"

	"tailrace/queue/internal/commitlog"
	"tailrace/queue/internal/keyindex"
	"tailrace/queue/internal/record"
)

// Limits of a query's result. It ends with the message that reaches either.
const (
	MaxMatches    = 1000
	maxMatchBytes = 32 << 20
)

// A Match is a copy of a message that a query found.
type Match struct {
	record.Message
	Queue int
}

type query struct {
	store   *Store
	topic   *Topic
	key     []byte
	limit   int
	bytes   int
	matches []Match
}

// Query returns the committed messages of a key, newest first. What is dispatched it finds through the key index,
// and the rest by reading the end of the log.
func (s *Store) Query(topic *Topic, key []byte, limit int) (matches []Match, err error) {
	defer Guard(Arm(), &err)
	q := query{store: s, topic: topic, key: key, limit: min(limit, MaxMatches)}
	dispatched := s.dispatched.Load()
	committed := s.log.Committed()
	hash := keyindex.Hash(topic.ID, key)
	for end := committed; end > 0 && !q.full() && err == nil; {
		segment := s.log.SegmentAt(end - 1)
		if segment == nil {
			break
		}
		err = q.search(segment, segment.Bytes(committed), int(dispatched-segment.Start), hash)
		end = segment.Start
		segment.Release()
	}
	return q.matches, err
}

func (q *query) full() bool { return len(q.matches) >= q.limit || q.bytes >= maxMatchBytes }

func (q *query) wants(entry *record.Entry) bool {
	return entry.Kind == record.KindMessage && entry.Topic == q.topic.ID && bytes.Equal(entry.Key, q.key)
}

// search looks through one segment, whose bytes before indexed are in the key index.
func (q *query) search(segment *commitlog.Segment, data []byte, indexed int, hash uint32) error {
	var entry record.Entry
	var places []int
	for at := max(0, indexed); at < len(data); {
		header, err := record.Walk(data[at:], segment.Start+int64(at), &entry, func(e *record.Entry) error {
			if q.wants(e) {
				places = append(places, at+e.At)
			}
			return nil
		})
		if err != nil {
			return q.store.damaged(err, segment, at)
		}
		at += header.Size
	}
	slices.Reverse(places)
	if err := q.collect(segment, data, slices.Values(places), len(data)); err != nil {
		return err
	}
	return q.collect(segment, data, q.store.lookup(segment, hash), indexed)
}

func (s *Store) lookup(segment *commitlog.Segment, hash uint32) iter.Seq[int] {
	s.indexMu.RLock()
	defer s.indexMu.RUnlock()
	if i := slices.IndexFunc(s.indexes, func(x *segmentIndex) bool { return x.segment == segment }); i >= 0 {
		return s.indexes[i].keys.Lookup(hash)
	}
	return func(func(int) bool) {}
}

func (q *query) collect(segment *commitlog.Segment, data []byte, places iter.Seq[int], before int) error {
	var entry record.Entry
	for at := range places {
		if q.full() {
			break
		}
		if at >= before {
			continue
		}
		if err := entry.Decode(data, at); err != nil {
			return q.store.damaged(err, segment, at)
		}
		if !q.wants(&entry) {
			continue
		}
		route, err := q.store.routes.decode(entry.Route)
		if err != nil {
			return q.store.damaged(err, segment, at)
		}
		entry.Key, entry.Value = bytes.Clone(entry.Key), bytes.Clone(entry.Value)
		q.matches = append(q.matches, Match{newMessage(&entry, route), entry.Queue})
		q.bytes += entry.Size
	}
	return nil
}
