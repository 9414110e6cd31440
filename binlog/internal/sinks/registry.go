// Package sinks keeps the list of the indexes that consume each topic, and guards and stores the job state of each.
//
// Its locks are never held while waiting for the append lock, so jobs can be scheduled with or without that lock.
package sinks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/progress"
	"tailrace/internal/change"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const statePrefix = "mirror/"

// A Registry holds every sink.
type Registry struct {
	log    queue.Queue
	logger *zap.Logger
	groups []*Group // one for each topic; the list never changes

	mu     sync.Mutex
	byName map[string]*Sink
	loaded map[string]jobs.State // stored states whose sinks have not been added yet
}

// Load reads the stored job states. The tracker dates the jobs that the stream causes.
func Load(ctx context.Context, log queue.Queue, topics []string, tracker *progress.Tracker, logger *zap.Logger) (*Registry, error) {
	loaded, err := stored.Load[jobs.State](ctx, log, statePrefix)
	if err != nil {
		return nil, err
	}
	r := &Registry{log: log, logger: logger, byName: map[string]*Sink{}, loaded: loaded}
	for _, topic := range topics {
		r.groups = append(r.groups, &Group{topic: topic, progress: tracker})
	}
	return r, nil
}

// Group returns the sinks of a topic, or nil if the source does not write that topic.
func (r *Registry) Group(topic string) *Group {
	for _, g := range r.groups {
		if g.topic == topic {
			return g
		}
	}
	return nil
}

// Add registers a sink. It is known if a state was stored for the same name, topic and rule. Otherwise it starts with
// the first request as its pending job, and the caller must save it.
func (r *Registry) Add(name, topic, rule string, index change.Sink, first change.Request) (sink *Sink, known bool, err error) {
	g := r.Group(topic)
	if g == nil {
		return nil, false, fmt.Errorf("the source does not write the topic %q", topic)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.loaded[name]
	delete(r.loaded, name)
	known = state.Topic == topic && state.Rule == rule
	if !known {
		state = jobs.State{Topic: topic, Rule: rule, Pending: jobs.FromRequest(first), Held: state.Held, Had: state.Had}
	}
	sink = &Sink{
		Name: name, Topic: topic, Index: index, log: r.log, logger: r.logger, progress: g.progress, wake: make(chan struct{}, 1), state: state,
	}
	sink.editGrace(func(grace *jobs.Grace) { grace.Resume(time.Now()) })
	r.byName[name] = sink
	g.set(append(slices.Clip(g.All()), sink))
	return sink, known, nil
}

// Remove takes a sink off the list, and returns it, or nil. Its state is no longer saved from now on.
func (r *Registry) Remove(name string) *Sink {
	r.mu.Lock()
	defer r.mu.Unlock()
	sink := r.byName[name]
	if sink == nil {
		return nil
	}
	delete(r.byName, name)
	g := r.Group(sink.Topic)
	g.set(slices.DeleteFunc(slices.Clone(g.All()), func(other *Sink) bool { return other == sink }))
	sink.markRemoved()
	return sink
}

// TakeUnclaimed returns the names of the stored states whose sinks have not been added since Load. A sink that is added
// later under such a name starts afresh.
func (r *Registry) TakeUnclaimed() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := slices.Collect(maps.Keys(r.loaded))
	r.loaded = nil
	return names
}

// DeleteStates deletes the stored states of sinks that are not on the list.
func (r *Registry) DeleteStates(ctx context.Context, names []string) error {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = statePrefix + name
	}
	return stored.Delete(ctx, r.log, keys...)
}

// Named returns the sink of that name.
func (r *Registry) Named(name string) (*Sink, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if sink := r.byName[name]; sink != nil {
		return sink, nil
	}
	return nil, fmt.Errorf("%q is not being kept", name)
}

// All returns every sink.
func (r *Registry) All() []*Sink {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.byName))
}

// ScheduleAll adds a job to every sink of every topic.
func (r *Registry) ScheduleAll(ctx context.Context, job jobs.Job) error {
	for _, g := range r.groups {
		if err := g.Schedule(ctx, job); err != nil {
			return err
		}
	}
	return nil
}
