package router

import (
	"context"
	"slices"
	"time"

	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
)

// A Backend is one broker: the embedded one, a client of it, or a Kafka cluster.
type Backend interface {
	// These mean what they mean in queue.Queue.
	EnsureTopic(ctx context.Context, topic string, queues int) error
	DeleteTopic(ctx context.Context, topic string) error
	EnsureGroup(ctx context.Context, group, topic string) error
	DeleteGroup(ctx context.Context, group string) error
	Append(ctx context.Context, batch *record.Batch) error
	State(ctx context.Context, prefix string) (map[string][]byte, error)
	WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error)
	Commit(ctx context.Context) error
	Offsets(ctx context.Context, group, topic string) ([]offsets.Counts, error)

	// ClusterID is the same for every address of one queue in Kafka. It is empty for any other back end.
	ClusterID() string
	// MayWaitForRoom reports whether Append can block until consumers have freed disk space.
	MayWaitForRoom() bool
	// Check returns the error with which Append would refuse the batch for its contents.
	Check(batch *record.Batch) error
	// Flush returns once nothing that was appended can be lost, even to a power cut.
	Flush(ctx context.Context) error
	// CatchUp returns once State shows all that any process had appended before the call.
	CatchUp(ctx context.Context) error
	// Heal calls heal for each topic whose unfinished messages the back end has removed.
	Heal(ctx context.Context, heal Healer) error
	// FreeTopic deletes a topic that has no group left. Kafka keeps one that is not only the pipeline's, and the error says why.
	FreeTopic(ctx context.Context, topic string) error
	// Groups lists the consumer groups.
	Groups(ctx context.Context) ([]Group, error)
	// QueueCounts gives the number of queues of each topic.
	QueueCounts(ctx context.Context) (map[string]int, error)
}

// A Cluster is a back end that topics can move to. It has a connection of its own, which can fail.
type Cluster interface {
	Backend
	// Lead waits until this process is the only one that may append messages, and returns what to append through.
	Lead(ctx context.Context) (Cluster, error)
	// HasGroups reports whether any pipeline has made a consumer group here.
	HasGroups() bool
	// MarkLost records that a topic has lost the messages appended since a time, so that Heal reports it.
	MarkLost(ctx context.Context, topic string, since time.Time) error
	Ping(ctx context.Context) error
	Failed() <-chan struct{}
	Err() error
	Close() error
}

// A Group is a consumer group on one topic.
type Group struct {
	Name, Topic string
	// Outside is set for a group that is not the pipeline's own, and Pop for one that consumes in the mode "pop".
	Outside, Expired, Pop bool
	Backlog               int64
	Queues                int
}

// A Healer makes up for messages that a topic has lost. None of them was appended before since.
type Healer func(ctx context.Context, topic string, since time.Time) error

// groupsOn lists a topic's groups that have not expired.
func groupsOn(ctx context.Context, backend Backend, topic string) ([]Group, error) {
	groups, err := backend.Groups(ctx)
	return slices.DeleteFunc(groups, func(g Group) bool { return g.Topic != topic || g.Expired }), err
}
