package group

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/queue/internal/filter"
	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// A Group is one group's progress and members on one topic.
type Group struct {
	coordinator *Coordinator
	topic       *store.Topic
	name        string
	filters     *filter.Index // of all the groups on the topic
	retiredAt   int64         // under the coordinator's lock
	dirty       atomic.Bool   // the journal lacks something

	mu      sync.Mutex
	def     definition
	ended   error // why it takes no members
	queues  []*processQueue
	members []*Member // by name
	// inherited are the leases from before a restart, with their ends. Nothing is delivered while one runs.
	inherited map[offsets.Lease]time.Time

	pop      bool
	filter   string
	selector Selector // nil for every message

	passed     int  // how many of the topic's barriers
	rewinds    int  // counts the resets
	blocked    bool // a member left messages behind, and has to be woken when that may have changed
	usedAt     time.Time
	balancedAt time.Time
}

func newGroup(c *Coordinator, topic *store.Topic, name string, def definition) *Group {
	g := &Group{coordinator: c, topic: topic, name: name, def: def, usedAt: time.Now()}
	g.follow()
	for i, start := range def.Start[:min(len(def.Start), len(g.queues))] {
		g.queues[i].finished.Floor = start
	}
	return g
}

func deleted(g *Group) error {
	return fmt.Errorf("group %q on topic %q was deleted: %w", g.name, g.topic.Name, store.ErrNotFound)
}

func (g *Group) refusal() error {
	if g.ended == nil && g.def.Expired {
		return fmt.Errorf("%w: %q on topic %q may have missed messages; reset it to a time, or delete it",
			ErrGroupExpired, g.name, g.topic.Name)
	}
	return g.ended
}

// follow takes in the queues that the topic has gained, and returns its layout.
func (g *Group) follow() *store.Layout {
	layout := g.topic.Layout()
	if len(g.queues) < len(layout.Queues) {
		for len(g.queues) < len(layout.Queues) {
			g.queues = append(g.queues, new(processQueue))
		}
		g.rebalance()
	}
	return layout
}

// restore takes the stored progress, cut back to what the log still has.
func (g *Group) restore(stored *offsets.Progress) error {
	if stored == nil {
		stored = new(offsets.Progress)
	}
	for i, queue := range g.topic.Layout().Queues {
		finished := &g.queues[i].finished
		if set, found := stored.Queues[i]; found {
			*finished = set
		}
		if finished.Cut(queue.Appended()); finished.Floor < queue.First() && !g.def.Expired {
			return record.Damaged("messages of topic %q that group %q has yet to consume are missing", g.topic.Name, g.name)
		}
	}
	for _, lease := range stored.Leases {
		if g.inherited == nil {
			g.inherited = map[offsets.Lease]time.Time{}
		}
		g.inherited[lease] = time.Now().Add(lease.Duration)
	}
	return nil
}

func (g *Group) encode(dst []byte, whole bool) []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dirty.Store(false)
	var leases []offsets.Lease
	for lease := range g.inherited {
		leases = append(leases, lease)
	}
	for _, m := range g.members {
		if m.remote {
			leases = append(leases, offsets.Lease{Member: m.ID, Duration: m.lease})
		}
	}
	return offsets.AppendProgress(dst, g.def.ID, leases, len(g.queues), func(queue int) *offsets.Set {
		q := g.queues[queue]
		if !whole && !q.dirty {
			return nil
		}
		q.dirty = false
		return &q.finished
	})
}

func (g *Group) finish(q *processQueue, from, to int64) {
	q.finished.Add(from, to)
	if !q.dirty {
		q.dirty = true
		g.dirty.Store(true)
	}
}

// Commit returns once all that is finished would survive a kill, or with synchronous flush a power cut.
func (g *Group) Commit() error {
	if err := g.coordinator.store.Fault.Err(); err != nil {
		return err
	}
	return g.coordinator.save(g.coordinator.options.SyncFlush, g)
}

func (g *Group) definition() definition {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.def
}

func (g *Group) redefine(def definition) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.def = def; def.Expired {
		g.removeAll()
	}
}

func (g *Group) dismiss(why error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ended = why
	g.removeAll()
}

func (g *Group) removeAll() {
	for _, m := range slices.Clone(g.members) {
		g.remove(m, g.refusal())
	}
}

func (g *Group) needs(stretch store.Stretch) (needs, outside bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.follow()
	return !g.def.Expired && g.queues[stretch.Queue].finished.Floor < stretch.End, g.def.Outside
}

// kick wakes the members if any of them left messages behind.
func (g *Group) kick() {
	if g.blocked {
		g.blocked = false
		g.wakeAll()
	}
}

func (g *Group) wakeAll() {
	for _, m := range g.members {
		m.pull.Wake()
	}
}

func (g *Group) rewind(targets []int64) (revived bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.follow()
	for _, m := range g.members {
		for _, d := range m.out {
			d.revoke(time.Now())
			d.detach()
		}
	}
	for i, target := range targets {
		*g.queues[i] = processQueue{finished: offsets.Set{Floor: target}, owner: g.queues[i].owner, dirty: true}
	}
	g.dirty.Store(true)
	revived, g.def.Expired = g.def.Expired, false
	g.passed, g.usedAt = 0, time.Now()
	g.rewinds++
	g.wakeAll()
	return revived
}

// Offsets reports each queue.
func (g *Group) Offsets() []offsets.Counts {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.offsets()
}

func (g *Group) offsets() []offsets.Counts {
	layout := g.follow()
	list := make([]offsets.Counts, len(layout.Queues))
	for i, queue := range layout.Queues {
		q, dispatched := g.queues[i], queue.Dispatched()
		finished := min(q.finished.Floor, dispatched)
		list[i] = offsets.Counts{Appended: queue.Appended(), Dispatched: dispatched, Pulled: max(finished, min(q.next, dispatched)), Finished: finished}
		list[i].Throttled = q.throttled && len(g.members) > 0 && !g.coordinator.Paused()
		switch {
		case q.owner != nil:
			list[i].Owner = q.owner.name
		case g.pop && len(g.members) == 1:
			list[i].Owner = g.members[0].name
		case g.pop && len(g.members) > 1:
			list[i].Owner = fmt.Sprintf("%d consumers", len(g.members))
		}
	}
	return list
}
