package queue

import (
	"cmp"
	"context"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/router"
)

// A Destination is a queue in Kafka, or without brokers the embedded one.
type Destination struct {
	Brokers []string `json:"brokers,omitempty"`
	Name    string   `json:"name,omitempty"`
}

func (d Destination) String() string { return router.Destination(d).String() }

// A Move is how far a topic has got to a destination.
type Move struct {
	Topic string `json:"topic"`
	Done  bool   `json:"done"`
	// Remaining counts what the groups have yet to finish in the old broker.
	Remaining int64 `json:"remaining"`
}

// Move sends a topic's further messages to another broker, unless they go there already, and reports the progress.
// Run does the rest, also after a restart: the groups finish the old broker's messages, and only then read the new one.
func (r *Router) Move(ctx context.Context, topic string, to Destination) (Move, error) {
	move, err := r.routes.Move(ctx, topic, router.Destination(to))
	return Move(move), err
}

// Retire says that a topic gets no more messages, for the life of this router. Handler then refuses new groups and pulls
// with the reason. Unless the topic has a group for which isOwn is false, Retire also frees it: its groups are deleted,
// and so is the topic. In Kafka it stays, with a warning, if the pipeline did not create it or another program's group reads it.
func (r *Router) Retire(ctx context.Context, topic, reason string, isOwn func(group string) bool) (freed bool, err error) {
	r.retired.Store(topic, reason)
	return r.routes.Retire(ctx, topic, isOwn)
}

// RecoverNeeded is Recover, except that it goes on without the remote clusters if one of them fails and none has a
// topic that is needed.
func (r *Router) RecoverNeeded(ctx context.Context, needed func(topic string) bool) error {
	failure := r.routes.Recover(ctx)
	if failure == nil || ctx.Err() != nil || r.Err() != nil {
		return failure
	}
	abandoned, err := r.routes.AbandonClusters(ctx, needed)
	if err != nil || !abandoned {
		return cmp.Or(err, failure)
	}
	return r.routes.Recover(ctx)
}

// Inherit copies the state of an embedded broker whose topics have all moved to k, so that k can be the primary queue
// from now on. It reports false, and does nothing, if some have not, or if k has a state of its own. k must be the
// result of Lead.
func (k *Kafka) Inherit(ctx context.Context, from *Broker) (bool, error) {
	return router.Inherit(ctx, newBrokerBackend(from), newKafkaBackend(k))
}

// HiddenStages names the stages that the primary queue does not show.
func (r *Router) HiddenStages() []string {
	if r.embedded != nil {
		return nil
	}
	return []string{"commit", "dispatch"}
}

// SetPaused is Broker.Pause or Broker.Resume. It does not reach the topics in Kafka.
func (r *Router) SetPaused(stage string, paused bool) error {
	if r.embedded != nil {
		return r.embedded.setPaused(stage, paused)
	}
	return record.Invalid("the stage %s belongs to the embedded broker; on Kafka, pause read or index", stage)
}

// Query is Broker.Query, in the broker that the topic is appended to, with the offsets that Offsets counts in.
// In Kafka it looks only at the last 20,000 offsets of the key's partition.
func (r *Router) Query(ctx context.Context, topic string, key []byte, limit int) (matches []Match, err error) {
	backend, shift := r.routes.Table().AppendsTo(topic)
	matches, err = adapterOf(backend).query(ctx, topic, key, limit)
	for i := range matches {
		if m := &matches[i]; m.Queue < len(shift) {
			m.Offset += shift[m.Queue]
		}
	}
	return matches, err
}
