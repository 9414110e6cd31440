// Package queue carries changes from the one process that writes them to the groups that consume them.
// It holds an embedded broker in RocketMQ's design, a queue in Apache Kafka, and a Router that moves topics between
// them. It knows nothing of MySQL or of search.
package queue

import (
	"context"

	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
)

// A Queue is a set of topics, each split into numbered queues, and a small keyed state that commits with them.
// Its methods are safe for concurrent use.
type Queue interface {
	// EnsureTopic creates a topic unless it exists. Zero queues means the configured default.
	EnsureTopic(ctx context.Context, topic string, queues int) error
	// DeleteTopic forgets a topic with its messages and its groups' progress. An unknown topic is no error.
	DeleteTopic(ctx context.Context, topic string) error
	// EnsureGroup makes the log keep a topic's messages for a group of the pipeline itself, which never expires.
	// A new group starts after the last message appended so far.
	EnsureGroup(ctx context.Context, group, topic string) error
	// DeleteGroup forgets a group and releases the messages that only it held. An unknown group is no error.
	DeleteGroup(ctx context.Context, group string) error

	// Append stores the batch whole or not at all, after every batch that was appended before it.
	// It waits while the disk is at its cap or dispatch is far behind, unless the batch holds only state.
	// With asynchronous flush a crash may take the last batches; with synchronous flush they are on disk at return.
	// The caller may reset and reuse the batch afterwards.
	Append(ctx context.Context, batch *Batch) error
	// Commit returns once all that was appended before the call would survive the death of this process.
	Commit(ctx context.Context) error
	// State returns the entries whose keys start with prefix, as the last append left them.
	State(ctx context.Context, prefix string) (map[string][]byte, error)
	// WatchState waits until the version of the state under prefix differs from seen, and returns it. Zero is never a
	// version, so it returns at once. Read State after each return. A version may change although the state has not.
	WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error)

	// Subscribe starts a push consumer, which calls the listener until it is closed.
	Subscribe(ctx context.Context, subscription Subscription) (Consumer, error)

	// Offsets gives a group's progress in each queue of a topic. It is cheap enough to poll every few milliseconds.
	Offsets(ctx context.Context, group, topic string) ([]Offsets, error)
	// Log gives the progress of the log as a whole, without waiting.
	Log() LogProgress

	// Close ends the consumers too.
	Close() error
}

// A Route is what many messages have in common. It must not change once a batch has seen it. Its fields are:
//
//	Topic      string
//	Tag        string
//	Properties map[string]string
type Route = record.Route

// A Message is one record as a consumer receives it. Its fields are:
//
//	*Route
//	Offset   int64
//	StoredAt time.Time
//	Key      []byte
//	Body     []byte
type Message = record.Message

// A Delivery is a run of messages from one queue.
type Delivery interface {
	// Queue is the queue's number. A topic can gain queues while it is consumed.
	Queue() int
	// Messages stay valid until Done, and must not be changed.
	Messages() []Message
	// Finish marks one message as handled, by its index in Messages.
	Finish(index int)
	// Done finishes every message and releases their memory.
	Done()
	// Abandon releases the memory and leaves the unfinished messages to be delivered again.
	Abandon()
	// Held reports whether this consumer may still act on the messages. It turns false when the lease is lost.
	Held() bool
}

// A Consumer is a running subscription.
type Consumer interface {
	// Commit returns once no message finished before the call can be delivered again, also after a kill.
	// That includes finished messages that follow an unfinished one. Progress is also stored in the background.
	// It returns ErrLeaseLost if a message finished since the last call was no longer held.
	Commit(ctx context.Context) error
	// Close stops pulling and stores the progress. The listener is not called after it returns.
	// Deliveries that are still out are no longer held, so finish them first; they must still be released.
	Close(ctx context.Context) error
}

// Offsets count the messages of one queue that have passed each point. Finished <= Pulled <= Dispatched <= Appended.
type Offsets struct {
	Appended   int64  `json:"appended"` // assigned at append, so it counts what still sits in the write buffer
	Dispatched int64  `json:"dispatched"`
	Pulled     int64  `json:"pulled"`
	Finished   int64  `json:"finished"`  // the first unfinished message
	Throttled  bool   `json:"throttled"` // flow control holds the pulls back, so the consumer's own work is the limit
	Owner      string `json:"owner"`     // empty if no consumer takes from the queue
}

func exportOffsets(queues []offsets.Counts) []Offsets {
	list := make([]Offsets, len(queues))
	for i, queue := range queues {
		list[i] = Offsets(queue)
	}
	return list
}

// LogProgress holds byte positions in the log. Dispatched and Flushed <= Committed <= Wrote.
type LogProgress struct {
	Wrote      int64 `json:"wrote"`
	Committed  int64 `json:"committed"`
	Flushed    int64 `json:"flushed"`
	Dispatched int64 `json:"dispatched"`
	DiskBytes  int64 `json:"disk_bytes"`
	DiskLimit  int64 `json:"disk_limit"`
	// Waiting says what holds an append back at this moment: "", "commit", "dispatch", "cap", "disk" or "kafka".
	Waiting string `json:"waiting"`
	// HeldBy is the group that needs the oldest segment.
	HeldBy string `json:"held_by"`
}
