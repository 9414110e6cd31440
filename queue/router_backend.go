package queue

import (
	"cmp"
	"context"
	"time"

	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/router"
)

// A lister is a queue that can say what it holds.
type lister interface {
	Topics(ctx context.Context) ([]TopicStatus, error)
	Groups(ctx context.Context) ([]GroupStatus, error)
}

// An adapter makes a Queue into a back end of the router.
type adapter interface {
	router.Backend
	queue() Queue
	query(ctx context.Context, topic string, key []byte, limit int) ([]Match, error)
}

func adapterOf(backend router.Backend) adapter {
	return backend.(adapter) //nolint:errcheck // the router has only the back ends that this file makes
}

// A queueBackend adapts any Queue, such as a Client. The other two adapters replace what their queue does differently.
type queueBackend struct{ Queue }

func (b *queueBackend) queue() Queue                            { return b.Queue }
func (*queueBackend) ClusterID() string                         { return "" }
func (*queueBackend) MayWaitForRoom() bool                      { return false }
func (*queueBackend) Check(batch *record.Batch) error           { return batch.Err() }
func (b *queueBackend) Flush(ctx context.Context) error         { return b.Commit(ctx) }
func (*queueBackend) CatchUp(context.Context) error             { return nil }
func (*queueBackend) Heal(context.Context, router.Healer) error { return nil }

func (b *queueBackend) FreeTopic(ctx context.Context, topic string) error {
	return b.DeleteTopic(ctx, topic)
}

func (b *queueBackend) Append(ctx context.Context, batch *record.Batch) error {
	return b.Queue.Append(ctx, &Batch{entries: *batch}) // the copy shares its buffers, which Append only reads
}

func (b *queueBackend) Offsets(ctx context.Context, group, topic string) ([]offsets.Counts, error) {
	queues, err := b.Queue.Offsets(ctx, group, topic)
	list := make([]offsets.Counts, len(queues))
	for i, queue := range queues {
		list[i] = offsets.Counts(queue)
	}
	return list, err
}

func (b *queueBackend) lister() (lister, error) {
	if listed, ok := b.Queue.(lister); ok {
		return listed, nil
	}
	return nil, record.Invalid("only the source moves topics")
}

func (b *queueBackend) Groups(ctx context.Context) (groups []router.Group, err error) {
	listed, err := b.lister()
	if err != nil {
		return nil, err
	}
	statuses, err := listed.Groups(ctx)
	for _, g := range statuses {
		groups = append(groups, router.Group{
			Name: g.Group, Topic: g.Topic, Outside: g.Outside, Expired: g.Expired, Pop: g.Mode == "pop", Backlog: g.Backlog, Queues: len(g.Queues),
		})
	}
	return groups, err
}

func (b *queueBackend) QueueCounts(ctx context.Context) (map[string]int, error) {
	listed, err := b.lister()
	if err != nil {
		return nil, err
	}
	topics, err := listed.Topics(ctx)
	counts := make(map[string]int, len(topics))
	for _, t := range topics {
		counts[t.Topic] = len(t.Queues)
	}
	return counts, err
}

func (*queueBackend) query(context.Context, string, []byte, int) ([]Match, error) {
	return nil, record.Invalid("only the source looks up keys")
}

type brokerBackend struct {
	queueBackend
	broker *Broker
}

func newBrokerBackend(broker *Broker) *brokerBackend {
	return &brokerBackend{queueBackend{broker}, broker}
}

func (*brokerBackend) MayWaitForRoom() bool              { return true }
func (b *brokerBackend) Flush(ctx context.Context) error { return b.broker.store.Flush(ctx) }

func (b *brokerBackend) Append(ctx context.Context, batch *record.Batch) error {
	return b.broker.store.Append(ctx, batch)
}

func (b *brokerBackend) query(_ context.Context, topic string, key []byte, limit int) ([]Match, error) {
	return b.broker.Query(topic, key, limit)
}

type kafkaBackend struct {
	queueBackend
	kafka *Kafka
}

func newKafkaBackend(k *Kafka) *kafkaBackend { return &kafkaBackend{queueBackend{k}, k} }

func (b *kafkaBackend) ClusterID() string                 { return b.kafka.cluster.ID() }
func (b *kafkaBackend) Check(batch *record.Batch) error   { return b.kafka.cluster.Check(batch) }
func (b *kafkaBackend) CatchUp(ctx context.Context) error { return b.kafka.cluster.CatchUp(ctx) }
func (b *kafkaBackend) HasGroups() bool                   { return len(b.kafka.cluster.Lanes()) > 0 }
func (b *kafkaBackend) Ping(ctx context.Context) error    { return b.kafka.Ping(ctx) }
func (b *kafkaBackend) Failed() <-chan struct{}           { return b.kafka.Failed() }
func (b *kafkaBackend) Err() error                        { return b.kafka.Err() }

func (b *kafkaBackend) Append(ctx context.Context, batch *record.Batch) error {
	return b.kafka.appender.Append(ctx, batch)
}

func (b *kafkaBackend) FreeTopic(ctx context.Context, topic string) error {
	return b.kafka.appender.FreeTopic(ctx, topic)
}

func (b *kafkaBackend) Heal(ctx context.Context, heal router.Healer) error {
	return b.kafka.appender.Heal(ctx, func(topic string, since time.Time) error { return heal(ctx, topic, since) })
}

func (b *kafkaBackend) MarkLost(ctx context.Context, topic string, since time.Time) error {
	return b.kafka.appender.MarkOvertaken(ctx, topic, since)
}

func (b *kafkaBackend) Lead(ctx context.Context) (router.Cluster, error) {
	leader, err := b.kafka.Lead(ctx, "")
	if err != nil {
		return nil, err
	}
	return newKafkaBackend(leader), nil
}

func (b *kafkaBackend) query(ctx context.Context, topic string, key []byte, limit int) (matches []Match, err error) {
	queue, found, err := b.kafka.cluster.Query(ctx, topic, key, min(cmp.Or(max(limit, 0), 64), 1000))
	for _, message := range found {
		matches = append(matches, Match{message, queue})
	}
	return matches, err
}
