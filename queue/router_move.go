package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/record"
)

// A lister is a queue that can say what it holds.
type lister interface {
	Topics(ctx context.Context) ([]TopicStatus, error)
	Groups(ctx context.Context) ([]GroupStatus, error)
}

// A Move is how far a topic has got to a destination.
type Move struct {
	Topic string `json:"topic"`
	Done  bool   `json:"done"`
	// Remaining counts what the groups have yet to finish in the old broker.
	Remaining int64 `json:"remaining"`
}

func groupsOn(ctx context.Context, q Queue, topic string) ([]GroupStatus, error) {
	listed, ok := q.(lister)
	if !ok {
		return nil, record.Invalid("only the source moves topics")
	}
	groups, err := listed.Groups(ctx)
	return slices.DeleteFunc(groups, func(g GroupStatus) bool { return g.Topic != topic || g.Expired }), err
}

// Move sends a topic's further messages to another broker, unless they go there already, and reports the progress.
// Run does the rest, also after a restart: the groups finish the old broker's messages, and only then read the new one.
func (r *Router) Move(ctx context.Context, topic string, to Destination) (Move, error) {
	if err := take(ctx, r.moving); err != nil {
		return Move{}, err
	}
	defer func() { <-r.moving }()
	if err := cmp.Or(r.fault.Err(), r.begin(ctx, topic, to)); err != nil {
		return Move{}, err
	}
	table := r.table.Load()
	p := table.placements[topic]
	move := Move{Topic: topic, Done: p.From == nil}
	groups, err := groupsOn(ctx, r.broker(table, p.reading()), topic)
	for _, g := range groups {
		if !move.Done && !g.Outside {
			move.Remaining += g.Backlog
		}
	}
	return move, err
}

func (r *Router) begin(ctx context.Context, topic string, to Destination) error {
	table := r.table.Load()
	p := table.placements[topic]
	if !r.recovered.Load() {
		return errors.New("the source is still starting")
	}
	if len(to.Brokers) > 0 { // the name is stored, since its default may change
		options, err := r.options.Reach(to)
		if to.Name = options.Name; err != nil {
			return err
		}
	}
	if len(to.Brokers) > 0 && slices.Equal(p.Now.Brokers, to.Brokers) && p.Now.Name == to.Name {
		return nil
	}
	groups, err := groupsOn(ctx, r.broker(table, p.Now.Cluster), topic)
	if err != nil {
		return err
	}
	if len(groups) == 0 {
		return fmt.Errorf("a topic %q that any group reads: %w", topic, ErrNotFound)
	}
	if at := slices.IndexFunc(groups, func(g GroupStatus) bool { return g.Mode == "pop" }); at >= 0 && len(to.Brokers) > 0 {
		return record.Invalid("the group %s consumes in the mode pop, which needs the embedded broker", groups[at].Group)
	}
	target, opened, err := r.locate(ctx, table, to)
	if err != nil {
		return err
	}
	defer func() { r.publish(r.table.Load().placements, opened) }() // closes it unless the cut was made
	switch {
	case target.Cluster == p.Now.Cluster:
		return nil
	case p.From != nil:
		return record.Invalid("the topic %s is still on its way to %s: let that finish first", topic, p.Now.Destination)
	}
	next := r.home
	if other := cmp.Or(opened[target.Cluster], table.away[target.Cluster]); other != nil {
		next = other.Kafka
	}
	if err := prepareTopic(ctx, next, topic, len(groups[0].Queues)); err != nil {
		return err
	}
	if err := r.between(); err != nil {
		return err
	}
	return r.cut(ctx, topic, target, next, opened)
}

// locate finds out which broker an address leads to, and opens it if it is a new one.
func (r *Router) locate(ctx context.Context, table *routing, to Destination) (place, map[string]*cluster, error) {
	home, inKafka := r.home.(*Kafka)
	if len(to.Brokers) == 0 && inKafka {
		return place{}, nil, record.Invalid("with queue.kafka there is no embedded broker, since a standby would not have its disk")
	} else if len(to.Brokers) == 0 {
		return place{}, nil, nil
	}
	opened, err := r.open(ctx, to)
	if err != nil {
		return place{}, nil, err
	}
	target := place{Cluster: opened.cluster.ID(), Destination: to}
	if inKafka && target.Cluster == home.cluster.ID() {
		target.Cluster = ""
	}
	if target.Cluster == "" || table.away[target.Cluster] != nil {
		return target, nil, opened.Close()
	}
	if err := r.requireOurs(ctx, opened); err != nil {
		return target, nil, errors.Join(err, opened.Close())
	}
	other, err := r.adopt(ctx, opened)
	if err != nil {
		return target, nil, err
	}
	return target, map[string]*cluster{target.Cluster: other}, nil
}

// requireOurs refuses a queue in Kafka that holds a pipeline's own state, or the topics of another home.
func (r *Router) requireOurs(ctx context.Context, k *Kafka) error {
	entries, err := k.State(ctx, "")
	if err != nil {
		return err
	}
	m, marked, err := readMark(ctx, k)
	foreign := (!marked || m.Owner != r.owner) && len(k.cluster.Lanes()) > 0
	for key := range entries {
		foreign = foreign || !strings.HasPrefix(key, routerPrefix)
	}
	if foreign {
		return record.Invalid("the queue %s in Kafka belongs to another pipeline, or to one that runs with queue.kafka: use another name there", k.cluster.ID())
	}
	return err
}

// prepareTopic gives the new broker a topic with as many queues, so that each key keeps its queue.
func prepareTopic(ctx context.Context, next Queue, topic string, queues int) error {
	if err := next.EnsureTopic(ctx, topic, queues); err != nil {
		return err
	}
	topics, err := next.(lister).Topics(ctx) //nolint:errcheck // a source's brokers all are
	for _, t := range topics {
		if t.Topic == topic && len(t.Queues) != queues {
			return record.Invalid("the topic %s has %d queues, and %d at the destination: grow the smaller, or delete it there", topic, queues, len(t.Queues))
		}
	}
	return err
}

// cut holds the appends, starts the groups at the new broker's end, and stores the placement. Until that is stored,
// nothing has happened that matters.
func (r *Router) cut(ctx context.Context, topic string, target place, next Queue, opened map[string]*cluster) error {
	if err := take(ctx, r.turn); err != nil {
		return err
	}
	defer func() { <-r.turn }()
	r.catalog.Lock()
	defer r.catalog.Unlock()
	table := r.table.Load()
	from := table.placements[topic].Now
	if r.owner == "" {
		r.owner = rand.Text()
		if err := r.store(ctx, r.marked(new(Batch), r.sequence)); err != nil {
			return err
		}
	}
	if opened != nil { // it has no part in any earlier batch
		batch := r.marked(new(Batch), r.sequence)
		chunks, err := next.State(ctx, redoPrefix)
		for key := range chunks {
			batch.Delete(key)
		}
		if err := cmp.Or(err, next.Append(ctx, batch)); err != nil {
			return err
		}
	}
	groups, err := groupsOn(ctx, r.broker(table, from.Cluster), topic)
	if err != nil {
		return err
	}
	leftOver, err := groupsOn(ctx, next, topic)
	for _, g := range leftOver {
		if err == nil && (!g.Outside || slices.ContainsFunc(groups, func(own GroupStatus) bool { return own.Group == g.Group })) {
			err = next.DeleteGroup(ctx, g.Group)
		}
	}
	for _, g := range groups {
		if err == nil && g.Outside {
			err = record.Invalid("the group %s reads the topic %s from outside, and would get nothing more: delete it first", g.Group, topic)
		}
		if err == nil {
			err = cmp.Or(next.EnsureGroup(ctx, g.Group, topic), r.between())
		}
	}
	if err != nil || len(groups) == 0 {
		return cmp.Or(err, fmt.Errorf("a topic %q that any group reads: %w", topic, ErrNotFound))
	}
	ends, err := r.offsetsAt(ctx, table, from, groups[0].Group, topic)
	starts, failure := next.Offsets(ctx, groups[0].Group, topic)
	if err := cmp.Or(err, failure, settle(ctx, next)); err != nil {
		return err
	}
	target.Since = time.Now()
	for i := range min(len(ends), len(starts)) {
		target.Shift = append(target.Shift, ends[i].Appended-starts[i].Appended)
	}
	r.options.Logger.Info("a topic's messages go to another broker from now on", zap.String("topic", topic), zap.Stringer("to", target.Destination))
	return r.place(ctx, topic, placement{Now: target, From: &from}, opened)
}

// store appends to home's state, and fails the router if the outcome is in doubt.
func (r *Router) store(ctx context.Context, batch *Batch) error {
	return r.complete(ctx, func(ctx context.Context) error {
		return cmp.Or(r.home.Append(ctx, batch), settle(ctx, r.home), r.between())
	})
}

func (r *Router) place(ctx context.Context, topic string, p placement, opened map[string]*cluster) error {
	var batch Batch
	batch.Put(placementPrefix+topic, encodeRouting(p))
	if err := r.store(ctx, &batch); err != nil {
		return err
	}
	placements := map[string]placement{}
	maps.Copy(placements, r.table.Load().placements)
	placements[topic] = p
	r.publish(placements, opened)
	return nil
}

// finishMove lets the consumers go on in the new broker if they have finished the old one. The old groups are deleted
// first, so that no consumer which is late to learn of it can be given an old message again.
func (r *Router) finishMove(ctx context.Context, topic string) error {
	if err := take(ctx, r.moving); err != nil {
		return err
	}
	defer func() { <-r.moving }()
	table := r.table.Load()
	p := table.placements[topic]
	old := r.broker(table, p.reading())
	groups, err := groupsOn(ctx, old, topic)
	if err != nil || p.From == nil || slices.ContainsFunc(groups, func(g GroupStatus) bool { return !g.Outside && g.Backlog > 0 }) {
		return err
	}
	// The old broker may be closed below, so no batch may be under way.
	if err := take(ctx, r.turn); err != nil {
		return err
	}
	defer func() { <-r.turn }()
	r.catalog.Lock()
	defer r.catalog.Unlock()
	if groups, err = groupsOn(ctx, old, topic); err != nil {
		return err
	}
	for _, g := range groups {
		if err := cmp.Or(old.DeleteGroup(ctx, g.Group), r.between()); err != nil {
			return err
		}
	}
	r.options.Logger.Info("a topic has moved", zap.String("topic", topic), zap.Stringer("to", p.Now.Destination))
	return r.place(ctx, topic, placement{Now: p.Now}, nil)
}

// Inherit copies the state of an embedded broker whose topics have all moved to k, so that k can be the home from now
// on. It reports false, and does nothing, if some have not, or if k has a state of its own. k must be the result of Lead.
func (k *Kafka) Inherit(ctx context.Context, from *Broker) (bool, error) {
	placements, err := readPlacements(ctx, from)
	groups, failure := from.Groups(ctx)
	if err := cmp.Or(err, failure); err != nil || len(placements) == 0 || slices.ContainsFunc(groups, func(g GroupStatus) bool { return !g.Outside }) {
		return false, err
	}
	id := k.cluster.ID()
	for _, p := range placements {
		if p.Now.Cluster != id || p.From != nil {
			return false, nil
		}
	}
	r := NewRouter(from, RouterOptions{Source: true})
	r.table.Store(&routing{away: map[string]*cluster{id: {k, func() {}}}})
	if err := r.Recover(ctx); errors.Is(err, ErrInvalid) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	entries, err := r.State(ctx, "")
	marks, failure := k.State(ctx, routerPrefix)
	if err := cmp.Or(err, failure); err != nil {
		return false, err
	}
	var batch Batch
	for key, value := range entries {
		batch.Put(key, value)
	}
	for key := range marks {
		batch.Delete(key)
	}
	return true, k.Append(ctx, &batch)
}
