package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/record"
)

// The router's own keys. The placements are in home's state, and each broker has a mark and may have a redo.
const (
	routerPrefix    = "router/"
	placementPrefix = routerPrefix + "topic/"
	markKey         = routerPrefix + "mark"
	redoPrefix      = routerPrefix + "redo/"

	routerFormat = 1
	// leadPatience outlasts the session of a source that was killed.
	leadPatience = 20 * time.Second
	tendEvery    = 100 * time.Millisecond
)

// A Destination is a queue in Kafka, or without brokers the embedded one.
type Destination struct {
	Brokers []string `json:"brokers,omitempty"`
	Name    string   `json:"name,omitempty"`
}

func (d Destination) String() string {
	if len(d.Brokers) == 0 {
		return "the embedded broker"
	}
	return fmt.Sprintf("Kafka at %s as %q", strings.Join(d.Brokers, ","), d.Name)
}

// A placement says where a topic is. The zero value is home.
type placement struct {
	Now place `json:"now"`
	// From is set from the cut until the groups have finished what was appended before it. They read there meanwhile.
	From *place `json:"from,omitempty"`
}

type place struct {
	Cluster string `json:"cluster,omitempty"` // empty for home
	Destination
	Shift []int64   `json:"shift,omitempty"` // added to each queue's offsets
	Since time.Time `json:"since"`
}

// reading gives the ID of the broker that the topic's consumers read.
func (p placement) reading() string {
	if p.From != nil {
		return p.From.Cluster
	}
	return p.Now.Cluster
}

type routingEnvelope[T any] struct {
	Format byte `json:"v"`
	Value  T    `json:"value"`
}

func encodeRouting[T mark | placement](value T) []byte {
	encoded, _ := json.Marshal(routingEnvelope[T]{routerFormat, value}) // plain data cannot fail
	return encoded
}

func decodeRouting[T mark | placement](encoded []byte) (T, error) {
	var envelope routingEnvelope[T]
	err := json.Unmarshal(encoded, &envelope)
	if envelope.Format > routerFormat {
		err = record.Newer("placement of topics", envelope.Format, routerFormat)
	}
	return envelope.Value, err
}

func readPlacements(ctx context.Context, home Queue) (map[string]placement, error) {
	entries, err := home.State(ctx, placementPrefix)
	placements := make(map[string]placement, len(entries))
	for key, encoded := range entries {
		if placements[key[len(placementPrefix):]], err = decodeRouting[placement](encoded); err != nil {
			break
		}
	}
	return placements, err
}

// A cluster is an open queue in Kafka that is not home. A source leads it.
type cluster struct {
	*Kafka
	close func()
}

// adopt leads a cluster if this is the source, and makes its failure the router's. It closes the cluster on an error.
func (r *Router) adopt(ctx context.Context, opened *Kafka) (*cluster, error) {
	used := opened
	if r.options.Source {
		leading, cancel := context.WithTimeout(ctx, leadPatience)
		defer cancel()
		var err error
		if used, err = opened.Lead(leading, ""); err != nil {
			_ = opened.Close()
			return nil, fmt.Errorf("becoming the source of %s, which another may be: %w", opened.cluster.ID(), err)
		}
	}
	closed := make(chan struct{})
	r.working.Go(func() {
		select {
		case <-closed:
		case <-used.Failed():
			if err := used.Err(); !errors.Is(err, ErrClosed) {
				_ = r.fault.Set(err)
			}
		}
	})
	return &cluster{used, sync.OnceFunc(func() {
		close(closed)
		_, _ = used.Close(), opened.Close()
	})}, nil
}

// refresh reads the placements, and connects to the clusters that they name.
func (r *Router) refresh(ctx context.Context) error {
	if err := take(ctx, r.moving); err != nil {
		return err
	}
	defer func() { <-r.moving }()
	if err := r.fault.Err(); err != nil {
		return err
	}
	placements, err := readPlacements(ctx, r.home)
	if err != nil {
		return err
	}
	opened := map[string]*cluster{}
	for topic, p := range placements {
		for _, at := range []*place{&p.Now, p.From} {
			if at == nil || at.Cluster == "" || opened[at.Cluster] != nil || r.table.Load().away[at.Cluster] != nil {
				continue
			}
			other, err := r.reopen(ctx, *at)
			if err != nil {
				for _, other := range opened {
					other.close()
				}
				return fmt.Errorf("the topic %s has moved to %s: %w", topic, at.Destination, err)
			}
			opened[at.Cluster] = other
		}
	}
	r.publish(placements, opened)
	return nil
}

func (r *Router) open(ctx context.Context, to Destination) (*Kafka, error) {
	options, err := r.options.Reach(to)
	if err != nil {
		return nil, err
	}
	return OpenKafka(ctx, options)
}

func (r *Router) reopen(ctx context.Context, at place) (*cluster, error) {
	opened, err := r.open(ctx, at.Destination)
	if err != nil {
		return nil, err
	}
	if id := opened.cluster.ID(); id != at.Cluster {
		_ = opened.Close()
		return nil, record.Invalid("that address now leads to the cluster %s, not %s. To fix it: bring the old one back, or start with an empty queue", id, at.Cluster)
	}
	return r.adopt(ctx, opened)
}

// publish replaces the table, and closes the clusters that no placement names.
func (r *Router) publish(placements map[string]placement, opened map[string]*cluster) {
	all := map[string]*cluster{}
	maps.Copy(all, r.table.Load().away)
	maps.Copy(all, opened)
	table := &routing{placements: placements, away: map[string]*cluster{}}
	for _, p := range placements {
		for _, id := range []string{p.Now.Cluster, p.reading()} {
			if id != "" {
				table.away[id] = all[id]
			}
		}
	}
	r.table.Store(table)
	r.changed.Fire()
	for id, other := range all {
		if table.away[id] == nil {
			other.close()
		}
	}
}

// A Healer makes up for messages that a topic has lost. None of them was appended before since.
type Healer func(ctx context.Context, topic string, since time.Time) error

// Run works until the context ends or the router fails. In a source it completes moves, and calls heal for each topic
// of which Kafka has removed messages that a group had not finished; until then, that topic's groups show no progress.
// In other processes it follows the moves, and heal is not used.
func (r *Router) Run(ctx context.Context, heal Healer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.working.Go(func() {
		select {
		case <-r.fault.Done():
			cancel()
		case <-ctx.Done():
		}
	})
	for seen, failing := uint64(0), false; ctx.Err() == nil; {
		var err error
		if r.options.Source {
			err = r.tend(ctx, heal)
		} else if version, failure := r.home.WatchState(ctx, placementPrefix, seen); failure == nil { // consumers report an unreachable home
			if err = r.refresh(ctx); err == nil {
				seen = version
			}
		}
		if err != nil && !failing && ctx.Err() == nil {
			r.options.Logger.Warn("following the topics in Kafka failed; trying again", zap.Error(err))
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(tendEvery):
		}
	}
	return r.fault.Err()
}

func (r *Router) tend(ctx context.Context, heal Healer) (err error) {
	table := r.table.Load()
	healIn := func(q Queue) {
		if k, inKafka := q.(*Kafka); inKafka {
			err = errors.Join(err, k.appender.Heal(ctx, func(topic string, since time.Time) error { return heal(ctx, topic, since) }))
		}
	}
	healIn(r.home)
	for _, other := range table.away {
		healIn(other.Kafka)
	}
	for topic, p := range table.placements {
		if p.From != nil {
			err = errors.Join(err, r.finishMove(ctx, topic))
		}
	}
	return err
}
