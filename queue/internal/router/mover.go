package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// A Move is how far a topic has got to a destination.
type Move struct {
	Topic string
	Done  bool
	// Remaining counts what the groups have yet to finish in the old broker.
	Remaining int64
}

// A mover takes topics from one broker to another in two steps: cut redirects the appends, and finishMove the consumers.
type mover struct {
	directory *directory
	appender  *appender
	fault     *notify.Fault
	name      func(Destination) (string, error)
	logger    *zap.Logger
	recovered atomic.Bool
}

func (m *mover) move(ctx context.Context, topic string, to Destination) (Move, error) {
	if err := m.directory.changing.Lock(ctx); err != nil {
		return Move{}, err
	}
	defer m.directory.changing.Unlock()
	if err := m.fault.Err(); err != nil {
		return Move{}, err
	}
	if err := m.begin(ctx, topic, to); err != nil {
		return Move{}, err
	}
	table := m.directory.table.Load()
	p := table.placements[topic]
	move := Move{Topic: topic, Done: p.From == nil}
	groups, err := groupsOn(ctx, table.backend(p.reading()), topic)
	for _, g := range groups {
		if !move.Done && !g.Outside {
			move.Remaining += g.Backlog
		}
	}
	return move, err
}

// begin checks that a move is possible, prepares the destination and makes the cut.
func (m *mover) begin(ctx context.Context, topic string, to Destination) error {
	table := m.directory.table.Load()
	p := table.placements[topic]
	if !m.recovered.Load() {
		return errors.New("the source is still starting")
	}
	if len(to.Brokers) > 0 { // the name is stored, since its default may change
		name, err := m.name(to)
		if err != nil {
			return err
		}
		to.Name = name
	}
	if len(to.Brokers) > 0 && slices.Equal(p.Now.Brokers, to.Brokers) && p.Now.Name == to.Name {
		return nil
	}
	groups, err := groupsOn(ctx, table.backend(p.Now.Cluster), topic)
	if err != nil {
		return err
	}
	if len(groups) == 0 {
		return fmt.Errorf("a topic %q that any group reads: %w", topic, store.ErrNotFound)
	}
	if at := slices.IndexFunc(groups, func(g Group) bool { return g.Pop }); at >= 0 && len(to.Brokers) > 0 {
		return record.Invalid("the group %s consumes in the mode pop, which needs the embedded broker", groups[at].Name)
	}
	target, opened, err := m.locate(ctx, table, to)
	if err != nil {
		return err
	}
	defer func() { m.directory.publish(m.directory.table.Load().placements, opened) }() // closes it unless the cut was made
	switch {
	case target.Cluster == p.Now.Cluster:
		return nil
	case p.From != nil:
		return record.Invalid("the topic %s is still on its way to %s: let that finish first", topic, p.Now.Destination)
	}
	next := table.primary
	if other := cmp.Or(opened[target.Cluster], table.remotes[target.Cluster]); other != nil {
		next = other.Cluster
	}
	if err := prepareTopic(ctx, next, topic, groups[0].Queues); err != nil {
		return err
	}
	if err := m.appender.afterStep(); err != nil {
		return err
	}
	return m.cut(ctx, topic, target, next, opened)
}

// locate finds out which broker an address leads to, and opens it if it is a new one.
func (m *mover) locate(ctx context.Context, table *Table, to Destination) (place, map[string]*remote, error) {
	primaryID := table.primary.ClusterID()
	if len(to.Brokers) == 0 && primaryID != "" {
		return place{}, nil, record.Invalid("with queue.kafka there is no embedded broker, since a standby would not have its disk")
	} else if len(to.Brokers) == 0 {
		return place{}, nil, nil
	}
	opened, err := m.directory.connect(ctx, to)
	if err != nil {
		return place{}, nil, err
	}
	target := place{Cluster: opened.ClusterID(), Destination: to}
	if target.Cluster == primaryID {
		target.Cluster = ""
	}
	if target.Cluster == "" || table.remotes[target.Cluster] != nil {
		return target, nil, opened.Close()
	}
	if err := m.appender.requireOurs(ctx, opened); err != nil {
		return target, nil, errors.Join(err, opened.Close())
	}
	other, err := m.directory.attach(ctx, opened)
	if err != nil {
		return target, nil, err
	}
	return target, map[string]*remote{target.Cluster: other}, nil
}

// prepareTopic gives the new broker a topic with as many queues, so that each key keeps its queue.
func prepareTopic(ctx context.Context, next Backend, topic string, queues int) error {
	if err := next.EnsureTopic(ctx, topic, queues); err != nil {
		return err
	}
	counts, err := next.QueueCounts(ctx)
	if count, exists := counts[topic]; exists && count != queues {
		return record.Invalid("the topic %s has %d queues, and %d at the destination: grow the smaller, or delete it there", topic, queues, count)
	}
	return err
}

// cut holds the appends, starts the groups at the new broker's end, and stores the placement. Until that is stored,
// nothing has happened that matters.
func (m *mover) cut(ctx context.Context, topic string, target place, next Backend, opened map[string]*remote) error {
	if err := m.appender.appending.Lock(ctx); err != nil {
		return err
	}
	defer m.appender.appending.Unlock()
	if err := m.directory.catalog.Lock(ctx); err != nil {
		return err
	}
	defer m.directory.catalog.Unlock()
	table := m.directory.table.Load()
	from := table.placements[topic].Now
	if err := m.appender.ensureOwner(ctx); err != nil {
		return err
	}
	if opened != nil {
		if err := m.appender.enrol(ctx, next); err != nil {
			return err
		}
	}
	groups, err := groupsOn(ctx, table.backend(from.Cluster), topic)
	if err != nil {
		return err
	}
	// A group that an interrupted move left in the new broker starts at an older offset, so it is made again.
	leftOver, err := groupsOn(ctx, next, topic)
	for _, g := range leftOver {
		if err == nil && (!g.Outside || slices.ContainsFunc(groups, func(own Group) bool { return own.Name == g.Name })) {
			err = next.DeleteGroup(ctx, g.Name)
		}
	}
	for _, g := range groups {
		if err == nil && g.Outside {
			err = record.Invalid("the group %s reads the topic %s from outside, and would get nothing more: delete it first", g.Name, topic)
		}
		if err == nil {
			err = cmp.Or(next.EnsureGroup(ctx, g.Name, topic), m.appender.afterStep())
		}
	}
	if err != nil || len(groups) == 0 {
		return cmp.Or(err, fmt.Errorf("a topic %q that any group reads: %w", topic, store.ErrNotFound))
	}
	ends, err := table.offsetsAt(ctx, from, groups[0].Name, topic)
	starts, failure := next.Offsets(ctx, groups[0].Name, topic)
	if err := cmp.Or(err, failure, next.Flush(ctx)); err != nil {
		return err
	}
	target.Since = time.Now()
	for i := range min(len(ends), len(starts)) {
		target.Shift = append(target.Shift, ends[i].Appended-starts[i].Appended)
	}
	m.logger.Info("a topic's messages go to another broker from now on", zap.String("topic", topic), zap.Stringer("to", target.Destination))
	return m.storePlacement(ctx, topic, placement{Now: target, From: &from}, opened)
}

// finishMove lets the consumers go on in the new broker if they have finished the old one. The old groups are deleted
// first, so that no consumer which is late to learn of it can be given an old message again.
func (m *mover) finishMove(ctx context.Context, topic string) error {
	if err := m.directory.changing.Lock(ctx); err != nil {
		return err
	}
	defer m.directory.changing.Unlock()
	table := m.directory.table.Load()
	p := table.placements[topic]
	old := table.backend(p.reading())
	groups, err := groupsOn(ctx, old, topic)
	if err != nil || p.From == nil || slices.ContainsFunc(groups, func(g Group) bool { return !g.Outside && g.Backlog > 0 }) {
		return err
	}
	// The old broker may be closed below, so no batch may be under way.
	if err := m.appender.appending.Lock(ctx); err != nil {
		return err
	}
	defer m.appender.appending.Unlock()
	if err := m.directory.catalog.Lock(ctx); err != nil {
		return err
	}
	defer m.directory.catalog.Unlock()
	if groups, err = groupsOn(ctx, old, topic); err != nil {
		return err
	}
	for _, g := range groups {
		if err := cmp.Or(old.DeleteGroup(ctx, g.Name), m.appender.afterStep()); err != nil {
			return err
		}
	}
	// The embedded broker's messages share their files with other topics', and go when their retention ends.
	if old.ClusterID() != "" {
		if err := free(ctx, old, topic, m.logger); err != nil {
			return err
		}
		if err := m.appender.afterStep(); err != nil {
			return err
		}
	}
	m.logger.Info("a topic has moved", zap.String("topic", topic), zap.Stringer("to", p.Now.Destination))
	return m.storePlacement(ctx, topic, placement{Now: p.Now}, nil)
}

// storePlacement makes a placement durable, and only then lets appends and consumers see it.
func (m *mover) storePlacement(ctx context.Context, topic string, p placement, opened map[string]*remote) error {
	var batch record.Batch
	batch.Change(record.KindPut, placementPrefix+topic, encode(p))
	if err := m.appender.storeState(ctx, &batch); err != nil {
		return err
	}
	placements := map[string]placement{}
	maps.Copy(placements, m.directory.table.Load().placements)
	placements[topic] = p
	m.directory.publish(placements, opened)
	return nil
}
