package router

import (
	"context"
	"errors"

	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/store"
)

// A Table says which broker has each topic at one moment. It is replaced, never changed, so it needs no lock.
type Table struct {
	primary    Backend
	placements map[string]placement // by topic
	remotes    map[string]*remote   // those that a placement names, by ID
}

// backend gives the broker with an ID, which is empty for the primary one.
func (t *Table) backend(id string) Backend {
	if id == "" {
		return t.primary
	}
	return t.remotes[id].Cluster
}

// Backends lists the primary broker, and then each remote cluster.
func (t *Table) Backends() []Backend {
	all := []Backend{t.primary}
	for _, other := range t.remotes {
		all = append(all, other.Cluster)
	}
	return all
}

// Remotes lists the remote clusters.
func (t *Table) Remotes() (all []Cluster) {
	for _, other := range t.remotes {
		all = append(all, other.Cluster)
	}
	return all
}

// AppendsTo gives the broker that takes a topic's new messages, and what is added to each queue's offsets there.
func (t *Table) AppendsTo(topic string) (backend Backend, shift []int64) {
	at := t.placements[topic].Now
	return t.backend(at.Cluster), at.Shift
}

// ReadsFrom gives the broker that a topic's consumers read, and whether the topic is moving away from it.
func (t *Table) ReadsFrom(topic string) (backend Backend, moving bool) {
	p := t.placements[topic]
	return t.backend(p.reading()), p.From != nil
}

// IsRemote reports whether a topic's new messages go to a remote cluster.
func (t *Table) IsRemote(topic string) bool { return t.placements[topic].Now.Cluster != "" }

// Destination gives where a topic's new messages go, if IsRemote holds.
func (t *Table) Destination(topic string) Destination { return t.placements[topic].Now.Destination }

// holders gives the brokers that have a part of a topic: two while it moves.
func (t *Table) holders(topic string) []Backend {
	p := t.placements[topic]
	if p.From != nil {
		return []Backend{t.backend(p.From.Cluster), t.backend(p.Now.Cluster)}
	}
	return []Backend{t.backend(p.Now.Cluster)}
}

// offsets gives a group's progress. During a move, it is that in the old broker until the group has finished there.
func (t *Table) offsets(ctx context.Context, group, topic string) ([]offsets.Counts, error) {
	p := t.placements[topic]
	list, err := t.offsetsAt(ctx, p.Now, group, topic)
	if err != nil || p.From == nil {
		return list, err
	}
	old, err := t.offsetsAt(ctx, *p.From, group, topic)
	if errors.Is(err, store.ErrNotFound) { // it is drained
		return list, nil
	}
	for i := range min(len(list), len(old)) {
		if o := &list[i]; old[i].Finished < old[i].Appended {
			o.Finished, o.Pulled, o.Throttled = min(o.Finished-1, old[i].Finished), min(o.Pulled, old[i].Pulled), old[i].Throttled
			o.Finished = max(0, o.Finished)
		}
		list[i].Owner = old[i].Owner
	}
	return list, err
}

func (t *Table) offsetsAt(ctx context.Context, at place, group, topic string) ([]offsets.Counts, error) {
	list, err := t.backend(at.Cluster).Offsets(ctx, group, topic)
	for i := range min(len(list), len(at.Shift)) {
		o, shift := &list[i], at.Shift[i]
		o.Appended, o.Dispatched, o.Pulled, o.Finished = o.Appended+shift, o.Dispatched+shift, o.Pulled+shift, o.Finished+shift
	}
	return list, err
}
