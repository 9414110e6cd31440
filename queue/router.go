package queue

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/kafka"
	"tailrace/queue/internal/router"
)

// RouterOptions configure a Router.
type RouterOptions struct {
	// Source is set in the one process that appends messages. Its primary queue is a Broker, or the result of Kafka.Lead.
	Source bool
	// Reach completes the address of a cluster with what the state must not hold, such as a password.
	// It may refuse the destination.
	Reach  func(Destination) (KafkaOptions, error)
	Logger *zap.Logger
	// OnAppend is told how long each successful Append took.
	OnAppend func(time.Duration)
	// OnRound is told the outcome of each round of Run, which tries again after an error. It may be nil.
	OnRound func(ctx context.Context, err error)
}

// A Router is a Queue whose topics can move to other Kafka clusters, and back, while they are in use.
// The state stays in the primary queue, and so does each topic until it is moved.
type Router struct {
	routes   *router.Router
	primary  Queue
	embedded *Broker // the primary queue, if that is the embedded broker
	onAppend func(time.Duration)
	retired  sync.Map // by topic: why it gets no more messages
}

var _ Queue = (*Router)(nil)

// NewRouter makes a router. A source must Recover before anything else, and every router must Run.
// Closing it leaves the primary queue open.
func NewRouter(primary Queue, options RouterOptions) *Router {
	r := &Router{primary: primary, onAppend: options.OnAppend}
	var backend router.Backend
	switch q := primary.(type) {
	case *Broker:
		backend, r.embedded = newBrokerBackend(q), q
	case *Kafka:
		backend = newKafkaBackend(q)
	default:
		backend = &queueBackend{q}
	}
	r.routes = router.New(backend, router.Options{
		Source: options.Source, Grace: kafka.Grace, Logger: options.Logger, OnRound: options.OnRound,
		Name: func(to router.Destination) (string, error) {
			reached, err := options.Reach(Destination(to))
			return reached.Name, err
		},
		Connect: func(ctx context.Context, to router.Destination) (router.Cluster, error) {
			reached, err := options.Reach(Destination(to))
			if err != nil {
				return nil, err
			}
			opened, err := OpenKafka(ctx, reached)
			if err != nil {
				return nil, err
			}
			return newKafkaBackend(opened), nil
		},
	})
	return r
}

// Recover connects to the clusters that hold topics, and completes a batch that the last source had stored in part.
func (r *Router) Recover(ctx context.Context) error { return r.routes.Recover(ctx) }

// A Healer makes up for messages that a topic has lost. None of them was appended before since.
type Healer func(ctx context.Context, topic string, since time.Time) error

// Run works until the context ends or the router fails. In a source it completes moves, and calls heal for each topic
// of which Kafka has removed messages that a group had not finished; until then, that topic's groups show no progress.
// In other processes it follows the moves, and heal is not used.
func (r *Router) Run(ctx context.Context, heal Healer) error {
	return r.routes.Run(ctx, router.Healer(heal))
}

// Carries gives the size of the largest body that the topic's broker keeps in one record. Kafka takes a larger one in
// parts, which only this package joins again.
func (r *Router) Carries(topic string) int {
	if backend, _ := r.routes.Table().AppendsTo(topic); backend.ClusterID() != "" {
		return kafka.PartBytes
	}
	return MaxBodyBytes
}

// EnsureTopic implements Queue.
func (r *Router) EnsureTopic(ctx context.Context, topic string, queues int) error {
	return r.routes.AlterTopic(ctx, topic, func(b router.Backend) error { return b.EnsureTopic(ctx, topic, queues) })
}

// DeleteTopic implements Queue. A topic that is made again is made where it was.
func (r *Router) DeleteTopic(ctx context.Context, topic string) error {
	return r.routes.AlterTopic(ctx, topic, func(b router.Backend) error { return b.DeleteTopic(ctx, topic) })
}

// EnsureGroup implements Queue.
func (r *Router) EnsureGroup(ctx context.Context, group, topic string) error {
	return r.routes.AlterTopic(ctx, topic, func(b router.Backend) error { return b.EnsureGroup(ctx, group, topic) })
}

// DeleteGroup implements Queue.
func (r *Router) DeleteGroup(ctx context.Context, group string) error {
	return r.routes.DeleteGroup(ctx, group)
}

// Append implements Queue. While any topic is in a remote cluster it also waits for the primary queue's disk, since
// what Kafka has confirmed cannot be taken back along with what a power cut takes here.
func (r *Router) Append(ctx context.Context, batch *Batch) error {
	start := time.Now()
	err := r.routes.Append(ctx, &batch.entries)
	if err == nil && r.onAppend != nil {
		r.onAppend(time.Since(start))
	}
	return err
}

// Commit implements Queue.
func (r *Router) Commit(ctx context.Context) error { return r.routes.Commit(ctx) }

// State implements Queue. Keys that start with "router/" are the router's own.
func (r *Router) State(ctx context.Context, prefix string) (map[string][]byte, error) {
	return r.routes.State(ctx, prefix)
}

// WatchState implements Queue.
func (r *Router) WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error) {
	return r.routes.WatchState(ctx, prefix, seen)
}

// Subscribe implements Queue.
func (r *Router) Subscribe(ctx context.Context, subscription Subscription) (Consumer, error) {
	return r.routes.Subscribe(ctx, router.Subscription{
		Group: subscription.Group, Topic: subscription.Topic, OnError: subscription.OnError,
		Start: func(ctx context.Context, backend router.Backend, stopped func(error)) (router.Consumer, error) {
			inBackend := subscription
			inBackend.OnError = stopped
			return adapterOf(backend).queue().Subscribe(ctx, inBackend)
		},
	})
}

// Offsets implements Queue. A topic's offsets go on across a move from where they were.
func (r *Router) Offsets(ctx context.Context, group, topic string) ([]Offsets, error) {
	queues, err := r.routes.Offsets(ctx, group, topic)
	return exportOffsets(queues), err
}

// Log implements Queue, for the primary queue's log.
func (r *Router) Log() LogProgress {
	log := r.primary.Log()
	for _, remote := range r.routes.Table().Remotes() {
		log.Waiting = cmp.Or(log.Waiting, adapterOf(remote).queue().Log().Waiting)
	}
	return log
}

// Failed is closed when a remote cluster has failed, or a batch is stored only in part. Recover repairs that,
// in a new router.
func (r *Router) Failed() <-chan struct{} { return r.routes.Failed() }

// Err returns why the router has failed, or nil.
func (r *Router) Err() error { return r.routes.Err() }

// Close implements Queue.
func (r *Router) Close() error {
	r.routes.Close()
	return nil
}
