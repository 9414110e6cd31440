package group

import (
	"cmp"
	"slices"
	"time"

	"tailrace/queue/internal/offsets"
)

// A load is an amount of unfinished messages.
type load struct{ messages, bytes int }

func (l load) minus(other load) load { return load{l.messages - other.messages, l.bytes - other.bytes} }
func (l load) plus(other load) load  { return load{l.messages + other.messages, l.bytes + other.bytes} }
func (l load) least(other load) load {
	return load{min(l.messages, other.messages), min(l.bytes, other.bytes)}
}
func (l load) spent() bool { return l.messages <= 0 || l.bytes <= 0 }

// Flow control. A member may hold enough for several bulk requests of 4 MiB. The bodies stay in the mapped segments,
// so only the count of messages costs memory, and only that is capped over all groups. The last message that is taken
// may pass a limit of bytes.
var (
	deliveryLimit = load{deliveryMessages, 512 << 10}
	queueLimit    = load{16 << 10, 16 << 20}
	memberLimit   = load{48 << 10, 32 << 20}
)

const (
	deliveryMessages = 512
	// spanLimit bounds how far pulls may run ahead of the first unfinished message of a queue.
	spanLimit = 128 << 10
	// deferredLimit takes its place in POP, where the other keys must flow while one is stuck.
	deferredLimit = 64 << 10

	// Above the soft cap on all groups together a member may hold a fair share, and above the hard cap one small
	// delivery, so that stuck subscriptions can slow the others and never stop them.
	softCap       = 96 << 10
	hardCap       = 160 << 10
	fairShare     = 4 << 10
	smallDelivery = 32

	// redeliveryDelay keeps a listener that abandons everything from spinning.
	redeliveryDelay = 50 * time.Millisecond
)

// A processQueue is a group's view of one queue. Each offset below next is finished, or in a delivery, or in again.
type processQueue struct {
	finished offsets.Set
	next     int64
	// again lists, in order, the messages that were given back, and in POP those whose key is busy.
	again     []deferred
	notBefore time.Time
	load      load

	owner, holder *Member // who gets new deliveries, and who has those that are out
	movedAt       time.Time

	busy      map[uint64]*Delivery // in POP, who has each key
	keysFreed bool                 // something in again may be free to go

	dirty, throttled bool
}

type deferred struct {
	offset int64
	key    uint64 // its hash; keys that collide merely wait for each other
}

func (q *processQueue) putBack(messages []deferred) {
	q.again = append(q.again, messages...)
	slices.SortFunc(q.again, func(a, b deferred) int { return cmp.Compare(a.offset, b.offset) })
}

// budget is the most that a member may take from a queue in one delivery.
func (g *Group) budget(m *Member, q *processQueue) load {
	budget := deliveryLimit
	if g.pop {
		// No limit is shared between members, or a hung one would block the queue and not just its keys.
		budget = budget.least(queueLimit.minus(m.load))
	} else {
		budget = budget.least(queueLimit.minus(q.load)).least(memberLimit.minus(m.load))
	}
	switch unfinished := g.coordinator.unfinished.Load(); {
	case unfinished < softCap:
	case unfinished < hardCap:
		budget.messages = min(budget.messages, fairShare-m.load.messages)
	default:
		budget.messages = min(budget.messages, smallDelivery-m.load.messages)
	}
	if m.deliveryMessages > 0 {
		budget.messages = min(budget.messages, m.deliveryMessages)
	}
	if m.limiter != nil {
		budget.messages = min(budget.messages, int(m.limiter.Tokens()))
	}
	return budget
}

// horizon is the offset beyond which flow control lets nothing new be pulled.
func (g *Group) horizon(q *processQueue) int64 {
	if g.pop {
		return q.next + int64(deferredLimit-len(q.again))
	}
	return q.finished.Floor + spanLimit
}
