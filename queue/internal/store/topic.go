package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/state"
)

// Limits of the catalog.
const (
	MaxQueues    = 1024
	MaxTopics    = 1 << 16
	MaxNameBytes = 1024
)

const topicPrefix = "topic/"

// A Topic is a named set of queues.
type Topic struct {
	Hold
	Name string
	ID   uint32 // never used again, so that a topic made anew does not inherit messages

	layout  atomic.Pointer[Layout]
	deleted atomic.Bool
}

// A Layout is a topic's queues at one time. It does not change.
type Layout struct {
	Queues []*Queue
	// Barriers holds, for each time that the topic has grown, the next offset of each queue that it had then.
	// Keys changed queues there, so order per key needs all that is before a barrier finished first.
	Barriers [][]int64
}

// A Queue holds the offsets of one queue.
type Queue struct {
	first, dispatched, appended atomic.Int64
	lastWrite                   int64 // under appendMu
}

// First is the oldest offset that retention has left.
func (q *Queue) First() int64 { return q.first.Load() }

// Dispatched is the offset after the last that can be read.
func (q *Queue) Dispatched() int64 { return q.dispatched.Load() }

// Appended is the offset that the next message will get.
func (q *Queue) Appended() int64 { return q.appended.Load() }

// Layout returns the topic's present queues.
func (t *Topic) Layout() *Layout { return t.layout.Load() }

// Deleted reports whether the topic is gone.
func (t *Topic) Deleted() bool { return t.deleted.Load() }

// Ends returns each queue's Appended.
func (l *Layout) Ends() []int64 {
	ends := make([]int64, len(l.Queues))
	for i, queue := range l.Queues {
		ends[i] = queue.Appended()
	}
	return ends
}

// CatalogPrefix starts the catalog keys that belong to the topic and are deleted with it.
func (t *Topic) CatalogPrefix() string { return fmt.Sprintf("of/%d/", t.ID) }

type topicDefinition struct {
	ID       uint32    `json:"id"`
	Queues   int       `json:"queues"`
	Barriers [][]int64 `json:"barriers,omitempty"`
}

// CheckName refuses what cannot be the name of a topic, a group or a consumer.
func CheckName(kind, name string) error {
	if name == "" || len(name) > MaxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return record.Invalid("a %s needs a name of 1 to %d bytes of UTF-8 without control characters", kind, MaxNameBytes)
	}
	return nil
}

func checkQueues(queues int) error {
	if queues < 1 || queues > MaxQueues {
		return record.Invalid("a topic has 1 to %d queues, not %d", MaxQueues, queues)
	}
	return nil
}

func unknownTopic(name string) error { return fmt.Errorf("topic %q: %w", name, ErrNotFound) }

// Topic finds a topic by name.
func (s *Store) Topic(name string) (*Topic, error) {
	s.topicsMu.RLock()
	defer s.topicsMu.RUnlock()
	if topic := s.topics[name]; topic != nil {
		return topic, nil
	}
	return nil, unknownTopic(name)
}

// Topics lists the topics by name.
func (s *Store) Topics() []*Topic {
	s.topicsMu.RLock()
	defer s.topicsMu.RUnlock()
	return slices.SortedFunc(maps.Values(s.topics), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// queue finds a queue by its numbers. It returns nils if the topic was deleted.
func (s *Store) queue(topicID uint32, number int) (*Topic, *Queue) {
	s.topicsMu.RLock()
	defer s.topicsMu.RUnlock()
	if topic := s.topicsByID[topicID]; topic != nil && number < len(topic.Layout().Queues) {
		return topic, topic.Layout().Queues[number]
	}
	return nil, nil
}

// LastWrite is when the queue's newest message was appended, or the zero time.
func (s *Store) LastWrite(queue *Queue) time.Time {
	s.appendMu.Lock()
	defer s.appendMu.Unlock()
	if queue.lastWrite == 0 {
		return time.Time{}
	}
	return time.Unix(0, queue.lastWrite)
}

// Catalog returns the broker's own state.
func (s *Store) Catalog() state.View { return s.catalog.View() }

// Define adds a catalog entry with a JSON value to a batch.
func Define(batch *record.Batch, key string, definition any) error {
	value, err := json.Marshal(definition)
	batch.Change(record.KindCatalogPut, key, value)
	return err
}

// EnsureTopic creates a topic unless it exists.
func (s *Store) EnsureTopic(ctx context.Context, name string, queues int) error {
	if err := cmp.Or(CheckName("topic", name), checkQueues(queues)); err != nil {
		return err
	}
	return s.Amend(ctx, func(batch *record.Batch) error {
		if s.topics[name] != nil {
			return nil
		}
		if len(s.topics) >= MaxTopics {
			return record.Invalid("the broker has its limit of %d topics; delete some", MaxTopics)
		}
		return Define(batch, topicPrefix+name, topicDefinition{ID: s.lastTopicID + 1, Queues: queues})
	}, nil)
}

// GrowTopic raises a topic's queue count, and sets a barrier where it did.
func (s *Store) GrowTopic(ctx context.Context, name string, queues int) error {
	if err := checkQueues(queues); err != nil {
		return err
	}
	return s.Amend(ctx, func(batch *record.Batch) error {
		topic := s.topics[name]
		if topic == nil {
			return unknownTopic(name)
		}
		layout := topic.Layout()
		if queues < len(layout.Queues) {
			return record.Invalid("topic %q has %d queues, and the count can only be raised", name, len(layout.Queues))
		}
		if queues == len(layout.Queues) {
			return nil
		}
		return Define(batch, topicPrefix+name, topicDefinition{topic.ID, queues, append(slices.Clip(layout.Barriers), layout.Ends())})
	}, nil)
}

// DeleteTopic forgets a topic, and calls deleted if there was one. Its messages go when their segments do.
func (s *Store) DeleteTopic(ctx context.Context, name string, deleted func(*Topic)) error {
	var topic *Topic
	return s.Amend(ctx, func(batch *record.Batch) error {
		if topic = s.topics[name]; topic == nil {
			return nil
		}
		for key := range s.Catalog().Under(topic.CatalogPrefix()) {
			batch.Change(record.KindCatalogDelete, key, nil)
		}
		batch.Change(record.KindCatalogDelete, topicPrefix+name, nil)
		return nil
	}, func() { deleted(topic) })
}

// apply makes a change of state or catalog, the same way at an append and in recovery.
func (s *Store) apply(change *record.Entry) error {
	switch change.Kind {
	case record.KindPut:
		s.state.Put(change.Key, change.Value)
	case record.KindDelete:
		s.state.Delete(change.Key)
	case record.KindCatalogPut:
		s.catalog.Put(change.Key, change.Value)
		if name, ok := strings.CutPrefix(string(change.Key), topicPrefix); ok {
			return s.defineTopic(name, change.Value)
		}
	case record.KindCatalogDelete:
		s.catalog.Delete(change.Key)
		if name, ok := strings.CutPrefix(string(change.Key), topicPrefix); ok {
			s.forgetTopic(name)
		}
	}
	return nil
}

func (s *Store) defineTopic(name string, value []byte) error {
	var definition topicDefinition
	if json.Unmarshal(value, &definition) != nil || checkQueues(definition.Queues) != nil {
		return record.Damaged("the definition of topic %q is unreadable", name)
	}
	s.topicsMu.Lock()
	defer s.topicsMu.Unlock()
	layout := &Layout{Barriers: definition.Barriers}
	topic := s.topics[name]
	if topic == nil {
		topic = &Topic{Name: name, ID: definition.ID}
	} else {
		layout.Queues = slices.Clone(topic.Layout().Queues)
	}
	for len(layout.Queues) < definition.Queues {
		layout.Queues = append(layout.Queues, new(Queue))
	}
	topic.layout.Store(layout)
	s.topics[name], s.topicsByID[topic.ID] = topic, topic
	s.lastTopicID = max(s.lastTopicID, topic.ID)
	return nil
}

func (s *Store) forgetTopic(name string) {
	s.topicsMu.Lock()
	defer s.topicsMu.Unlock()
	if topic := s.topics[name]; topic != nil {
		topic.deleted.Store(true)
		delete(s.topics, name)
		delete(s.topicsByID, topic.ID)
	}
}
