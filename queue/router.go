package queue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/kafka"
	"tailrace/queue/internal/notify"
)

// RouterOptions configure a Router.
type RouterOptions struct {
	// Source is set in the one process that appends messages. Its home is a Broker, or the result of Kafka.Lead.
	Source bool
	// Reach completes the address of a cluster with what the state must not hold, such as a password.
	// It may refuse the destination.
	Reach  func(Destination) (KafkaOptions, error)
	Logger *zap.Logger
	// OnAppend is told how long each successful Append took.
	OnAppend func(time.Duration)
}

// A Router is a Queue whose topics can move to other Kafka clusters, and back, while they are in use.
// The state stays in the home queue, and so does each topic until it is moved.
type Router struct {
	home      Queue
	options   RouterOptions
	fault     *notify.Fault
	table     atomic.Pointer[routing]
	changed   notify.Signal
	recovered atomic.Bool

	// The locks, in the order in which they are taken.
	moving  chan struct{} // whoever changes the table, or opens a cluster
	turn    chan struct{} // whoever appends messages
	catalog sync.Mutex    // whoever makes or deletes topics and groups

	owner    string         // tells this home's marks from another's
	sequence int64          // of the last batch that was split
	chunks   map[string]int // of the redo that each broker holds
	// between is called between any two durable steps. Tests end the process there.
	between func() error
	working sync.WaitGroup
}

// A routing is replaced, never changed.
type routing struct {
	placements map[string]placement // by topic
	away       map[string]*cluster  // those that a placement names, by ID
}

var _ Queue = (*Router)(nil)

// NewRouter makes a router. A source must Recover before anything else, and every router must Run.
// Closing it leaves the home queue open.
func NewRouter(home Queue, options RouterOptions) *Router {
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	r := &Router{
		home: home, options: options, fault: notify.NewFault(), moving: make(chan struct{}, 1), turn: make(chan struct{}, 1),
		chunks: map[string]int{}, between: func() error { return nil },
	}
	r.table.Store(&routing{})
	return r
}

func take(ctx context.Context, lock chan<- struct{}) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// broker gives the queue with an ID, which is empty for home.
func (r *Router) broker(table *routing, id string) Queue {
	if id == "" {
		return r.home
	}
	return table.away[id].Kafka
}

// holders gives the queues that have a part of a topic: two while it moves.
func (r *Router) holders(topic string) []Queue {
	table := r.table.Load()
	p := table.placements[topic]
	if p.From != nil {
		return []Queue{r.broker(table, p.From.Cluster), r.broker(table, p.Now.Cluster)}
	}
	return []Queue{r.broker(table, p.Now.Cluster)}
}

// Carries gives the size of the largest body that the topic's broker keeps in one record. Kafka takes a larger one in
// parts, which only this package joins again.
func (r *Router) Carries(topic string) int {
	table := r.table.Load()
	if _, inKafka := r.broker(table, table.placements[topic].Now.Cluster).(*Kafka); inKafka {
		return kafka.PartBytes
	}
	return MaxBodyBytes
}

func (r *Router) alter(queues func() []Queue, change func(Queue) error) error {
	r.catalog.Lock()
	defer r.catalog.Unlock()
	for _, q := range queues() {
		if err := change(q); err != nil {
			return err
		}
	}
	return nil
}

// EnsureTopic implements Queue.
func (r *Router) EnsureTopic(ctx context.Context, topic string, queues int) error {
	return r.alter(func() []Queue { return r.holders(topic) }, func(q Queue) error { return q.EnsureTopic(ctx, topic, queues) })
}

// DeleteTopic implements Queue. A topic that is made again is made where it was.
func (r *Router) DeleteTopic(ctx context.Context, topic string) error {
	return r.alter(func() []Queue { return r.holders(topic) }, func(q Queue) error { return q.DeleteTopic(ctx, topic) })
}

// EnsureGroup implements Queue.
func (r *Router) EnsureGroup(ctx context.Context, group, topic string) error {
	return r.alter(func() []Queue { return r.holders(topic) }, func(q Queue) error { return q.EnsureGroup(ctx, group, topic) })
}

// DeleteGroup implements Queue.
func (r *Router) DeleteGroup(ctx context.Context, group string) error {
	return r.alter(func() []Queue {
		all := []Queue{r.home}
		for _, other := range r.table.Load().away {
			all = append(all, other.Kafka)
		}
		return all
	}, func(q Queue) error { return q.DeleteGroup(ctx, group) })
}

// Commit implements Queue.
func (r *Router) Commit(ctx context.Context) error {
	if err := r.fault.Err(); err != nil {
		return err
	}
	return r.home.Commit(ctx)
}

// State implements Queue. Keys that start with "router/" are the router's own.
func (r *Router) State(ctx context.Context, prefix string) (map[string][]byte, error) {
	if err := r.catchUp(ctx); err != nil {
		return nil, err
	}
	entries, err := r.home.State(ctx, prefix)
	if strings.HasPrefix(routerPrefix, prefix) {
		maps.DeleteFunc(entries, func(key string, _ []byte) bool { return strings.HasPrefix(key, routerPrefix) })
	}
	return entries, err
}

// WatchState implements Queue.
func (r *Router) WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error) {
	if err := r.catchUp(ctx); err != nil {
		return 0, err
	}
	return r.home.WatchState(ctx, prefix, seen)
}

// catchUp is for a process that holds messages from one cluster and needs the state that another had before them.
func (r *Router) catchUp(ctx context.Context) error {
	if home, inKafka := r.home.(*Kafka); inKafka && !r.options.Source && len(r.table.Load().away) > 0 {
		return home.cluster.CatchUp(ctx)
	}
	return nil
}

// Offsets implements Queue. A topic's offsets go on across a move from where they were.
func (r *Router) Offsets(ctx context.Context, group, topic string) ([]Offsets, error) {
	for {
		table := r.table.Load()
		list, err := r.offsetsIn(ctx, table, group, topic)
		if r.table.Load() == table {
			return list, err
		}
	}
}

func (r *Router) offsetsIn(ctx context.Context, table *routing, group, topic string) ([]Offsets, error) {
	p := table.placements[topic]
	list, err := r.offsetsAt(ctx, table, p.Now, group, topic)
	if err != nil || p.From == nil {
		return list, err
	}
	old, err := r.offsetsAt(ctx, table, *p.From, group, topic)
	if errors.Is(err, ErrNotFound) { // it is drained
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

func (r *Router) offsetsAt(ctx context.Context, table *routing, at place, group, topic string) ([]Offsets, error) {
	list, err := r.broker(table, at.Cluster).Offsets(ctx, group, topic)
	for i := range min(len(list), len(at.Shift)) {
		o, shift := &list[i], at.Shift[i]
		o.Appended, o.Dispatched, o.Pulled, o.Finished = o.Appended+shift, o.Dispatched+shift, o.Pulled+shift, o.Finished+shift
	}
	return list, err
}

// Log implements Queue, for home's log.
func (r *Router) Log() LogProgress {
	log := r.home.Log()
	for _, other := range r.table.Load().away {
		log.Waiting = cmp.Or(log.Waiting, other.Log().Waiting)
	}
	return log
}

// Failed is closed when a cluster other than home has failed, or a batch is stored only in part. Recover mends that,
// in a new router.
func (r *Router) Failed() <-chan struct{} { return r.fault.Done() }

// Err returns why the router has failed, or nil.
func (r *Router) Err() error { return r.fault.Err() }

// Close implements Queue.
func (r *Router) Close() error {
	_ = r.fault.Set(ErrClosed)
	r.moving <- struct{}{}
	for _, other := range r.table.Load().away {
		other.close()
	}
	<-r.moving
	r.working.Wait()
	return nil
}
