package queue

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/queue/internal/allocate"
	"tailrace/queue/internal/filter"
	"tailrace/queue/internal/group"
	"tailrace/queue/internal/record"
)

// A Subscription says what a push consumer receives. Group, Topic and Listener are required.
//
// A group that EnsureGroup has not made is an outside group. It is made by its first subscription, starts after the
// last message so far, and expires when it is left unused or holds the log while the disk is full.
type Subscription struct {
	Group, Topic string
	// Listener receives each queue's messages in order. It must not block: it keeps the delivery and finishes it later,
	// from any goroutine. Flow control stops pulling a queue while too much of it is unfinished.
	// A consumer makes one call at a time.
	Listener func(Delivery)
	// OnError is told, once, why the consumer has stopped before Close: its group or topic was deleted, its group has
	// expired, or the broker has failed. It must not call Close.
	OnError func(error)

	// Name sorts the consumer within its group and names it in reports. The default has the host and the process.
	Name string
	// Mode is "push", the default, where each queue is leased to one consumer, or "pop", where any consumer takes from
	// any queue and a key is in one unfinished delivery at most. A group's consumers must agree.
	Mode string
	// Allocation shares the queues in the mode "push".
	Allocation Allocation
	// Lease is how long after a consumer falls silent its messages go to another: 15 s by default. In the mode "pop" it
	// is the invisible time. It is renewed for as long as the process runs.
	Lease time.Duration
	// Filter picks messages in the broker. The others count as finished. A group's consumers must agree.
	Filter Filter
	// Rate limits the messages a second that the listener is given, on average. Zero is no limit.
	Rate int
	// FromOldest makes a new outside group start at the oldest retained message.
	FromOldest bool
}

// An Allocation is a strategy with its settings. Queues and Room speak for one consumer. The rest speaks for the
// group, where the consumer that joined last decides.
type Allocation struct {
	// Strategy is "average" (the default), "circle", "config", "room", "nearby" or "hash".
	Strategy string
	// Queues are this consumer's, for "config".
	Queues []int
	// Room is where this consumer runs, for "nearby".
	Room string
	// Rooms are those whose queues the group takes, for "room".
	Rooms []string
	// QueueRooms gives queue 0, 1 and so on their rooms, for "room" and "nearby". A shorter list is repeated.
	QueueRooms []string
	// Within shares the queues of one room for "nearby": "average" (the default), "circle" or "hash".
	Within string
	// VirtualNodes is each consumer's number of points on the ring, for "hash": 10 by default.
	VirtualNodes int
}

// A Filter picks messages by their route. The zero value picks all, and a message must pass both parts.
type Filter struct {
	// Tags is a list such as "insert || update", or "*".
	Tags string
	// SQL is an SQL92 condition on the properties, such as "MessageType = 'orders.insert' AND region IS NOT NULL".
	SQL string
}

var (
	processName = sync.OnceValue(func() string {
		host, _ := os.Hostname() // the process's number tells enough without it
		return fmt.Sprintf("%s:%d", host, os.Getpid())
	})
	consumersNamed atomic.Int64
)

// withListener fills in the defaults of a subscription made in this process, and checks it.
func (s Subscription) withListener() (Subscription, group.Terms, error) {
	if s.Listener == nil {
		return s, group.Terms{}, record.Invalid("a subscription needs a listener")
	}
	if s.Name == "" {
		s.Name = fmt.Sprintf("%s#%d", processName(), consumersNamed.Add(1))
	}
	if s.OnError == nil {
		s.OnError = func(error) {}
	}
	terms, err := s.terms()
	return s, terms, err
}

func (s Subscription) terms() (terms group.Terms, err error) {
	terms = group.Terms{
		Name: s.Name, Pop: s.Mode == "pop", Allocation: allocate.Settings(s.Allocation),
		Lease: cmp.Or(s.Lease, group.DefaultLease), Rate: s.Rate,
	}
	switch {
	case s.Mode != "" && s.Mode != "push" && s.Mode != "pop":
		return terms, record.Invalid("the mode is push or pop, not %q", s.Mode)
	case s.Rate < 0:
		return terms, record.Invalid("a rate cannot be negative")
	}
	terms.Filter, err = filter.Compile(s.Filter.Tags, s.Filter.SQL)
	return terms, cmp.Or(err, terms.Check())
}
