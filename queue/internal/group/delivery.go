package group

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/queue/internal/commitlog"
	"tailrace/queue/internal/record"
)

// A Delivery is a run of messages that a member holds. In POP it is the checkpoint: which offsets went to whom, and
// a bitmap of those that were acknowledged.
type Delivery struct {
	ID uint64

	member  *Member
	queue   int
	segment *commitlog.Segment
	held    atomic.Bool
	refs    atomic.Int32 // on messages and the segment

	// The rest changes under the group's lock.
	messages  []record.Message
	pooled    *messageArray
	keys      []uint64 // in POP, of each message
	load      load
	finished  [deliveryMessages / 64]uint64
	remaining int
	attached  bool // its unfinished messages are the member's
	released  bool
	revokedAt time.Time
}

type messageArray [deliveryMessages]record.Message

var messageArrays = sync.Pool{New: func() any { return new(messageArray) }}

func (d *Delivery) makeRoom(messages int) {
	if messages <= deliveryMessages/2 {
		d.messages = make([]record.Message, 0, messages)
		return
	}
	d.pooled, _ = messageArrays.Get().(*messageArray)
	d.messages = d.pooled[:0]
}

func (d *Delivery) dropRoom() {
	if d.pooled != nil {
		clear(d.messages)
		messageArrays.Put(d.pooled)
	}
	d.messages, d.pooled = nil, nil
}

// attach hands the delivery to its member. One for a remote member has a second reference, for whoever sends it.
func (d *Delivery) attach(segment *commitlog.Segment) *Delivery {
	if len(d.messages) < cap(d.messages)/2 {
		fitted := slices.Clone(d.messages)
		d.dropRoom()
		d.messages = fitted
	}
	m, g := d.member, d.member.group
	if m.limiter != nil {
		m.limiter.ReserveN(time.Now(), len(d.messages))
	}
	m.lastDelivery++
	d.ID, d.segment, d.remaining, d.attached = m.lastDelivery, segment, len(d.messages), true
	d.held.Store(true)
	if d.refs.Store(1); m.remote {
		d.refs.Add(1)
	}
	if m.out == nil {
		m.out = map[uint64]*Delivery{}
	}
	m.out[d.ID] = d
	q := g.queues[d.queue]
	if !g.pop {
		q.holder = m
	}
	q.load, m.load = q.load.plus(d.load), m.load.plus(d.load)
	g.coordinator.unfinished.Add(int64(d.load.messages))
	return d
}

// detach takes the delivery out of the group's books. Its unfinished messages go back to the queue.
func (d *Delivery) detach() {
	if !d.attached {
		return
	}
	m, g := d.member, d.member.group
	q := g.queues[d.queue]
	if d.attached = false; d.remaining > 0 {
		d.held.Store(false)
		q.putBack(d.unfinished())
	}
	for _, key := range d.keys {
		delete(q.busy, key)
	}
	q.keysFreed = len(q.again) > 0
	delete(m.out, d.ID)
	if q.load, m.load = q.load.minus(d.load), m.load.minus(d.load); q.load.messages == 0 {
		q.holder, q.busy = nil, nil
	}
	g.coordinator.unfinished.Add(-int64(d.load.messages))
	if g.blocked = g.blocked || d.remaining > 0; m.remote {
		d.Unref()
	}
	g.kick()
}

func (d *Delivery) isFinished(index int) bool { return d.finished[index/64]&(1<<(index%64)) != 0 }

func (d *Delivery) unfinished() []deferred {
	list := make([]deferred, 0, d.remaining)
	for i := range d.messages {
		if d.isFinished(i) {
			continue
		}
		list = append(list, deferred{offset: d.messages[i].Offset})
		if d.keys != nil {
			list[len(list)-1].key = d.keys[i]
		}
	}
	return list
}

// revoke tells the member to stop acting on the delivery.
func (d *Delivery) revoke(now time.Time) {
	if !d.revokedAt.IsZero() {
		return
	}
	d.revokedAt = now
	d.held.Store(false)
	if m := d.member; m.remote {
		if m.revoked == nil {
			m.revoked = map[uint64]struct{}{}
		}
		m.revoked[d.ID] = struct{}{}
	}
}

// finish marks the messages with indexes from first up to end.
func (d *Delivery) finish(first, end int) {
	if !d.attached {
		d.member.lostFinish = d.member.lostFinish || d.remaining > 0 && !d.released
		return
	}
	g := d.member.group
	q := g.queues[d.queue]
	horizon := g.horizon(q)
	for i := first; i < end; {
		from := d.messages[i].Offset
		to := from
		for ; i < end && d.messages[i].Offset == to; i, to = i+1, to+1 {
			if !d.isFinished(i) {
				d.finished[i/64] |= 1 << (i % 64)
				d.remaining--
			}
		}
		g.finish(q, from, to)
	}
	if d.remaining == 0 {
		d.detach()
	} else if q.next >= horizon && q.next < g.horizon(q) {
		g.kick()
	}
}

// Unref drops a reference on the delivery's memory.
func (d *Delivery) Unref() {
	if d.refs.Add(-1) == 0 {
		d.dropRoom()
		d.segment.Release()
	}
}

// Queue is the number of the queue that the messages come from.
func (d *Delivery) Queue() int { return d.queue }

// Messages point into the log, and stay valid until Done or Abandon.
func (d *Delivery) Messages() []record.Message { return d.messages }

// Held reports whether the member may still act on the messages.
func (d *Delivery) Held() bool { return d.held.Load() }

// Finish marks one message as handled.
func (d *Delivery) Finish(index int) {
	g := d.member.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if !d.released {
		_ = d.messages[index]
		d.finish(index, index+1)
	}
}

// Done finishes every message and releases their memory.
func (d *Delivery) Done() { d.release(true) }

// Abandon releases the memory, and leaves the unfinished messages to be delivered again.
func (d *Delivery) Abandon() { d.release(false) }

func (d *Delivery) release(done bool) {
	g := d.member.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if d.released {
		return
	}
	if done {
		d.finish(0, len(d.messages))
	} else {
		d.giveBack()
	}
	d.released = true
	d.Unref()
}

func (d *Delivery) giveBack() {
	if d.attached {
		d.member.group.queues[d.queue].notBefore = time.Now().Add(redeliveryDelay)
		d.detach()
	}
}
