// Package router moves topics between brokers while they are in use. It knows a broker only as a Backend.
//
// The primary broker holds the state, and each topic until that is moved to a remote cluster. The directory says where
// each topic is, the appender keeps a batch atomic across brokers, the mover moves topics, and a follower is a consumer
// that goes along. Locks are taken in this order: directory.changing, appender.appending, directory.catalog.
package router

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// pollInterval is how often Run looks for work, and how often a consumer tries a broker again.
const pollInterval = 100 * time.Millisecond

// Options configure a Router.
type Options struct {
	// Source is set in the one process that appends messages.
	Source bool
	// Name gives a destination's name, with the default filled in. It may refuse the destination.
	Name func(Destination) (string, error)
	// Connect opens a remote cluster.
	Connect func(context.Context, Destination) (Cluster, error)
	// Grace is how long the rest of a batch that is stored in part may take once its caller has given up.
	Grace  time.Duration
	Logger *zap.Logger
	// OnRound is told the outcome of each round of Run. It may be nil.
	OnRound func(ctx context.Context, err error)
}

// A Router presents several brokers as one. Methods that queue.Router also has are documented there.
type Router struct {
	primary   Backend
	source    bool
	logger    *zap.Logger
	onRound   func(ctx context.Context, err error)
	fault     *notify.Fault
	directory *directory
	appender  *appender
	mover     *mover
	working   sync.WaitGroup
}

// New makes a router. A source must Recover before anything else, and every router must Run.
func New(primary Backend, options Options) *Router {
	r := &Router{primary: primary, source: options.Source, logger: cmp.Or(options.Logger, zap.NewNop()), fault: notify.NewFault()}
	r.onRound = options.OnRound
	r.directory = newDirectory(primary, options, r.fault)
	r.appender = newAppender(r.directory, options, r.fault)
	r.mover = &mover{directory: r.directory, appender: r.appender, fault: r.fault, name: options.Name, logger: r.logger}
	return r
}

// AfterEachStep has a function called between any two durable steps of a move, a split batch or a recovery.
// A test simulates a crash there by returning an error.
func (r *Router) AfterEachStep(step func() error) { r.appender.afterStep = step }

// Recover connects to the clusters that hold topics, and completes a batch that the last source had stored in part.
func (r *Router) Recover(ctx context.Context) error {
	if err := r.directory.refresh(ctx); err != nil {
		return err
	}
	if err := r.appender.recover(ctx); err != nil {
		return err
	}
	r.mover.recovered.Store(true)
	return nil
}

// Table says where each topic is now.
func (r *Router) Table() *Table { return r.directory.table.Load() }

// WithFixedTable calls use while no move can begin or finish.
func (r *Router) WithFixedTable(ctx context.Context, use func(*Table) error) error {
	if err := r.directory.changing.Lock(ctx); err != nil {
		return err
	}
	defer r.directory.changing.Unlock()
	return use(r.Table())
}

// AlterTopic changes a topic or its groups in each broker that has a part of it.
func (r *Router) AlterTopic(ctx context.Context, topic string, change func(Backend) error) error {
	return r.directory.alter(ctx, func(table *Table) []Backend { return table.holders(topic) }, change)
}

// DeleteGroup deletes a group in every broker.
func (r *Router) DeleteGroup(ctx context.Context, group string) error {
	return r.directory.alter(ctx, (*Table).Backends, func(backend Backend) error { return backend.DeleteGroup(ctx, group) })
}

// Append stores a batch whole or not at all, in however many brokers its topics are.
func (r *Router) Append(ctx context.Context, batch *record.Batch) error {
	return r.appender.append(ctx, batch)
}

// Move begins to move a topic, unless that has begun already, and reports the progress. Run finishes it.
func (r *Router) Move(ctx context.Context, topic string, to Destination) (Move, error) {
	return r.mover.move(ctx, topic, to)
}

// Commit commits the primary broker. Append has flushed any other.
func (r *Router) Commit(ctx context.Context) error {
	if err := r.fault.Err(); err != nil {
		return err
	}
	return r.primary.Commit(ctx)
}

// State reads the primary broker's state, without the router's own keys.
func (r *Router) State(ctx context.Context, prefix string) (map[string][]byte, error) {
	if err := r.CatchUp(ctx); err != nil {
		return nil, err
	}
	entries, err := r.primary.State(ctx, prefix)
	if strings.HasPrefix(keyPrefix, prefix) {
		maps.DeleteFunc(entries, func(key string, _ []byte) bool { return strings.HasPrefix(key, keyPrefix) })
	}
	return entries, err
}

// WatchState waits for a change in the primary broker's state.
func (r *Router) WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error) {
	if err := r.CatchUp(ctx); err != nil {
		return 0, err
	}
	return r.primary.WatchState(ctx, prefix, seen)
}

// CatchUp is for a process that holds messages from one cluster and needs the state that another had before them.
func (r *Router) CatchUp(ctx context.Context) error {
	if !r.source && len(r.Table().remotes) > 0 {
		return r.primary.CatchUp(ctx)
	}
	return nil
}

// Offsets gives a group's progress. It asks again if the table changed meanwhile, since the broker that answered may
// have been closed, or may have deleted the group.
func (r *Router) Offsets(ctx context.Context, group, topic string) ([]offsets.Counts, error) {
	for {
		table := r.Table()
		list, err := table.offsets(ctx, group, topic)
		if r.Table() == table {
			return list, err
		}
	}
}

// Subscribe starts a consumer that follows its topic from broker to broker.
func (r *Router) Subscribe(ctx context.Context, subscription Subscription) (Consumer, error) {
	if !r.source {
		if err := r.directory.refresh(ctx); err != nil {
			return nil, err
		}
	}
	f := &follower{directory: r.directory, fault: r.fault, logger: r.logger, subscription: subscription, ended: make(chan struct{})}
	if err := f.subscribe(ctx); err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	f.end = end
	r.working.Go(func() {
		defer close(f.ended)
		if err := f.follow(life); err != nil && life.Err() == nil && subscription.OnError != nil {
			subscription.OnError(err)
		}
	})
	return f, nil
}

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
		if r.source {
			err = r.maintain(ctx, heal)
		} else if version, failure := r.primary.WatchState(ctx, placementPrefix, seen); failure == nil { // consumers report an unreachable broker
			if err = r.directory.refresh(ctx); err == nil {
				seen = version
			}
		}
		if err != nil && !failing && ctx.Err() == nil {
			r.logger.Warn("following the topics in Kafka failed; trying again", zap.Error(err))
		}
		failing = err != nil
		if r.onRound != nil {
			r.onRound(ctx, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
	return r.fault.Err()
}

// maintain is the source's share of Run: it reports lost messages, and finishes the moves that can be finished.
func (r *Router) maintain(ctx context.Context, heal Healer) (err error) {
	table := r.Table()
	for _, backend := range table.Backends() {
		err = errors.Join(err, backend.Heal(ctx, heal))
	}
	for topic, p := range table.placements {
		if p.From != nil {
			err = errors.Join(err, r.mover.finishMove(ctx, topic))
		}
	}
	return err
}

// Failed is closed when a remote cluster has failed, or a batch is stored only in part.
func (r *Router) Failed() <-chan struct{} { return r.fault.Done() }

// Err returns why the router has failed, or nil.
func (r *Router) Err() error { return r.fault.Err() }

// Close ends the consumers and closes the remote clusters. It leaves the primary broker open.
func (r *Router) Close() {
	_ = r.fault.Set(store.ErrClosed)
	r.directory.close()
	r.working.Wait()
}
