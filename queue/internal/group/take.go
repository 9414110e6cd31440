package group

import (
	"errors"
	"slices"
	"time"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// scanLimit bounds the entries that are looked at under one hold of the group's lock. The scan then goes on.
const scanLimit = 4096

// errSuperseded ends a wait for deliveries when the same member has begun another.
var errSuperseded = errors.New("a newer request of the same consumer has taken over")

type outcome int

const (
	nothing   outcome = iota
	advanced          // passed over messages, so look again
	atBarrier         // all before the topic's next barrier is finished
)

// Take returns the member's next delivery. If there is none it returns nil, and the member's Wake is called later.
func (m *Member) Take() (*Delivery, error) { return m.take(0) }

func (m *Member) take(receiver uint64) (*Delivery, error) {
	g := m.group
	for {
		seen := g.topic.Arrivals()
		d, result, rewinds, err := g.take(m, receiver, seen)
		if d != nil || err != nil || result == nothing {
			return d, err
		}
		if result == atBarrier {
			// Once keys flow in their new queues, a restart must not deliver their older messages again.
			if err := g.Commit(); err != nil {
				return nil, err
			}
			g.pass(rewinds)
		}
	}
}

func (g *Group) pass(rewinds int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.rewinds == rewinds {
		g.passed++
		g.rewinds++
		g.wakeAll()
	}
}

func (g *Group) take(m *Member, receiver, seen uint64) (d *Delivery, result outcome, rewinds int, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case m.left != nil:
		return nil, nothing, 0, m.left
	case receiver != m.receiver:
		return nil, nothing, 0, errSuperseded
	case g.coordinator.Paused() || len(g.inherited) > 0:
		g.blocked = true
		return nil, nothing, 0, nil
	}
	layout := g.follow()
	if g.reachedBarrier(layout) {
		return nil, atBarrier, g.rewinds, nil
	}
	for range g.queues {
		number := m.firstQueue % len(g.queues)
		m.firstQueue = number + 1
		d, moved, err := g.takeFrom(m, number, layout)
		if d != nil || err != nil {
			return d, nothing, 0, err
		}
		if moved {
			result = advanced
		}
	}
	if result == nothing && (g.topic.Layout() != layout || !g.topic.Park(&m.pull, seen)) {
		result = advanced
	}
	return nil, result, 0, nil
}

func (g *Group) reachedBarrier(layout *store.Layout) bool {
	if g.passed >= len(layout.Barriers) {
		return false
	}
	for i, end := range layout.Barriers[g.passed] {
		if g.queues[i].finished.Floor < end {
			return false
		}
	}
	return true
}

// takeFrom makes a delivery from one queue, first of what was given back and then of what is new.
func (g *Group) takeFrom(m *Member, number int, layout *store.Layout) (d *Delivery, moved bool, err error) {
	q := g.queues[number]
	if !g.pop && q.owner != m {
		return nil, false, nil
	}
	dispatched := layout.Queues[number].Dispatched()
	if g.topic.Layout() != layout {
		return nil, false, nil // dispatched may lie past a barrier that layout lacks
	}
	q.next = q.finished.Unfinished(q.next, 0).From
	if q.throttled = false; q.next >= dispatched && len(q.again) == 0 {
		return nil, false, nil
	}
	limit := min(dispatched, g.horizon(q), q.next+scanLimit, g.barrier(layout, number))
	budget := g.budget(m, q)
	handingOver := q.holder != nil && q.holder != m
	if !handingOver && !budget.spent() && (len(q.again) == 0 || time.Now().After(q.notBefore)) {
		before := q.next
		r := reader{group: g, queue: q, number: number, budget: budget, delivery: &Delivery{member: m, queue: number}}
		if d, err = r.read(limit); d != nil || err != nil || q.next > before {
			return d, true, err
		}
	}
	g.blocked, q.throttled = true, !handingOver
	return nil, false, nil
}

// barrier is the offset at which a queue waits for the others after its topic has grown.
func (g *Group) barrier(layout *store.Layout, number int) int64 {
	switch {
	case g.passed >= len(layout.Barriers):
		return 1 << 62
	case number < len(layout.Barriers[g.passed]):
		return layout.Barriers[g.passed][number]
	}
	return 0
}

// A reader fills one delivery, from one segment.
type reader struct {
	group    *Group
	queue    *processQueue
	number   int
	budget   load
	delivery *Delivery
	cursor   store.Cursor
	open     bool
}

func (r *reader) read(limit int64) (*Delivery, error) {
	err := r.fill(limit)
	if len(r.delivery.messages) > 0 && err == nil {
		return r.delivery.attach(r.cursor.Segment()), nil
	}
	if r.open {
		r.cursor.Close()
	}
	if err != nil {
		_ = r.group.coordinator.store.Fault.Set(err)
	}
	return nil, err
}

func (r *reader) fill(limit int64) (err error) {
	defer store.Guard(store.Arm(), &err)
	if err := r.readAgain(); err != nil || r.open {
		return err
	}
	return r.readNew(limit)
}

func (r *reader) seek(offset int64, atMost int) error {
	if r.open = r.group.coordinator.store.Seek(&r.cursor, r.group.topic, r.number, offset); !r.open {
		return record.Damaged("offset %d of queue %d of topic %q is missing", offset, r.number, r.group.topic.Name)
	}
	messages := min(atMost, r.budget.messages, int(r.cursor.End()-offset))
	r.cursor.Prefetch(offset, messages)
	r.delivery.makeRoom(messages)
	return nil
}

func (r *reader) full(offset int64) bool {
	return r.open && (offset >= r.cursor.End() || r.budget.minus(r.delivery.load).spent())
}

// keyIsFree is how POP keeps order: a key is in one unfinished delivery at most.
func (r *reader) keyIsFree(key uint64) bool {
	holder := r.queue.busy[key]
	return holder == nil || holder == r.delivery
}

func (r *reader) keep(message *record.Message, key uint64) {
	d := r.delivery
	d.messages = append(d.messages, *message)
	d.load = d.load.plus(load{1, len(message.Key) + len(message.Body)})
	if r.group.pop {
		if r.queue.busy == nil {
			r.queue.busy = map[uint64]*Delivery{}
		}
		r.queue.busy[key] = d
		d.keys = append(d.keys, key)
	}
}

// readAgain takes what is free to go of the queue's again list. If it takes nothing, every key on the list is busy,
// so a new message whose key is free overtakes none of its own.
func (r *reader) readAgain() error {
	q := r.queue
	if !q.keysFreed {
		return nil
	}
	kept, seen := 0, 0
	var message record.Message
	for ; seen < len(q.again) && !r.full(q.again[seen].offset); seen++ {
		next := q.again[seen]
		if !r.keyIsFree(next.key) {
			q.again[kept] = next
			kept++
			continue
		}
		if !r.open {
			if err := r.seek(next.offset, len(q.again)-seen); err != nil {
				return err
			}
		}
		if err := r.cursor.Read(next.offset, &message); err != nil {
			return err
		}
		r.keep(&message, next.key)
	}
	q.keysFreed = seen < len(q.again)
	if q.again = slices.Delete(q.again, kept, seen); len(q.again) == 0 {
		q.again = nil
	}
	return nil
}

func (r *reader) readNew(limit int64) error {
	g, q := r.group, r.queue
	if q.next >= limit {
		return nil
	}
	if err := r.seek(q.next, int(limit-q.next)); err != nil {
		return err
	}
	var message record.Message
	for stretchEnd := q.next; q.next < limit && !r.full(q.next); q.next++ {
		if q.next == stretchEnd {
			stretch := q.finished.Unfinished(q.next, limit)
			if q.next, stretchEnd = stretch.From, stretch.To; q.next >= limit || r.full(q.next) {
				break
			}
		}
		if g.selector == nil { // a selector passes over most messages without reading them
			r.cursor.Warm(q.next, limit)
		}
		selected, err := Select(&r.cursor, q.next, g.selector, &message)
		switch {
		case err != nil:
			return err
		case !selected:
			g.finish(q, q.next, q.next+1)
		case !g.pop:
			r.keep(&message, 0)
		default:
			if key := record.KeyHash(message.Key); r.keyIsFree(key) {
				r.keep(&message, key)
			} else {
				q.again = append(q.again, deferred{q.next, key})
			}
		}
	}
	return nil
}

// Select reads the message at an offset, and reports whether the selector, which may be nil, wants it.
func Select(cursor *store.Cursor, offset int64, selector Selector, message *record.Message) (bool, error) {
	if selector != nil && !selector.MayMatch(cursor.Entry(offset).TagHash) {
		return false, nil
	}
	if err := cursor.Read(offset, message); err != nil {
		return false, err
	}
	return selector == nil || selector.Match(message.Route), nil
}
