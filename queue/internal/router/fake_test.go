package router

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// A fakeBackend is a broker in memory with one queue in each topic. It never loses what it has stored.
type fakeBackend struct {
	id string

	mu       sync.Mutex
	state    map[string][]byte
	bodies   map[string][]string // by topic
	finished map[lane]int
	refusal  error // what Check returns
	keeps    error // what FreeTopic returns
}

type lane struct{ group, topic string }

func newFakeBackend(id string) *fakeBackend {
	return &fakeBackend{id: id, state: map[string][]byte{}, bodies: map[string][]string{}, finished: map[lane]int{}}
}

func (f *fakeBackend) locked(change func()) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	return nil
}

func (f *fakeBackend) EnsureTopic(context.Context, string, int) error             { return nil }
func (f *fakeBackend) WatchState(context.Context, string, uint64) (uint64, error) { return 1, nil }
func (f *fakeBackend) Commit(context.Context) error                               { return nil }
func (f *fakeBackend) Flush(context.Context) error                                { return nil }
func (f *fakeBackend) CatchUp(context.Context) error                              { return nil }
func (f *fakeBackend) Heal(context.Context, Healer) error                         { return nil }
func (f *fakeBackend) QueueCounts(context.Context) (map[string]int, error)        { return nil, nil }
func (f *fakeBackend) ClusterID() string                                          { return f.id }
func (f *fakeBackend) MayWaitForRoom() bool                                       { return f.id == "" }
func (f *fakeBackend) Check(*record.Batch) error                                  { return f.refusal }
func (f *fakeBackend) Lead(context.Context) (Cluster, error)                      { return f, nil }
func (f *fakeBackend) HasGroups() bool                                            { return len(f.finished) > 0 }
func (f *fakeBackend) MarkLost(context.Context, string, time.Time) error {
	return errors.ErrUnsupported
}
func (f *fakeBackend) Ping(context.Context) error { return nil }
func (f *fakeBackend) Failed() <-chan struct{}    { return nil }
func (f *fakeBackend) Err() error                 { return nil }
func (f *fakeBackend) Close() error               { return nil }

func (f *fakeBackend) EnsureGroup(_ context.Context, group, topic string) error {
	return f.locked(func() {
		if _, exists := f.finished[lane{group, topic}]; !exists {
			f.finished[lane{group, topic}] = len(f.bodies[topic])
		}
	})
}

func (f *fakeBackend) DeleteTopic(_ context.Context, topic string) error {
	return f.locked(func() { delete(f.bodies, topic) })
}

func (f *fakeBackend) FreeTopic(ctx context.Context, topic string) error {
	if f.keeps != nil {
		return f.keeps
	}
	return f.DeleteTopic(ctx, topic)
}

func (f *fakeBackend) DeleteGroup(_ context.Context, group string) error {
	return f.locked(func() { maps.DeleteFunc(f.finished, func(l lane, _ int) bool { return l.group == group }) })
}

func (f *fakeBackend) Append(_ context.Context, batch *record.Batch) error {
	return f.locked(func() {
		batch.EachMessage(func(route int, _ uint64, _, body []byte) {
			topic := batch.Routes()[route].Topic
			f.bodies[topic] = append(f.bodies[topic], string(body))
		})
		for change := range batch.Changes() {
			if change.Kind == record.KindDelete {
				delete(f.state, string(change.Key))
			} else {
				f.state[string(change.Key)] = slices.Clone(change.Value)
			}
		}
	})
}

func (f *fakeBackend) State(_ context.Context, prefix string) (map[string][]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	entries := maps.Clone(f.state)
	maps.DeleteFunc(entries, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
	return entries, nil
}

func (f *fakeBackend) Offsets(_ context.Context, group, topic string) ([]offsets.Counts, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	finished, exists := f.finished[lane{group, topic}]
	if !exists {
		return nil, store.ErrNotFound
	}
	return []offsets.Counts{{Appended: int64(len(f.bodies[topic])), Finished: int64(finished)}}, nil
}

func (f *fakeBackend) Groups(context.Context) (groups []Group, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for l, finished := range f.finished {
		groups = append(groups, Group{Name: l.group, Topic: l.topic, Backlog: int64(len(f.bodies[l.topic]) - finished), Queues: 1})
	}
	return groups, nil
}

// consume finishes and returns what is left for the group that is named after a topic.
func (f *fakeBackend) consume(topic string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	finished, exists := f.finished[lane{topic, topic}]
	if !exists {
		return nil
	}
	f.finished[lane{topic, topic}] = len(f.bodies[topic])
	return f.bodies[topic][finished:]
}
