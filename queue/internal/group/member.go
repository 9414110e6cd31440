package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"tailrace/queue/internal/allocate"
	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// Limits of a lease, and of a group's size.
const (
	DefaultLease = 15 * time.Second
	MinLease     = 500 * time.Millisecond
	MaxLease     = 12 * time.Hour
	maxMembers   = 1024
)

// A Selector picks the messages that a group receives. The others count as finished.
type Selector interface {
	// MayMatch is the cheap test on the consume queue, which never refuses a true match.
	MayMatch(tagHash uint32) bool
	Match(*record.Route) bool
	// String is the same for selectors that were written the same.
	String() string
	Close()
}

// Terms are what a consumer joins on.
type Terms struct {
	Name       string
	Pop        bool
	Selector   Selector // nil for every message; Join takes it over
	Allocation allocate.Settings
	Lease      time.Duration
	Rate       int // messages a second; 0 for no limit
	// Remote members must renew their lease. Replaces names an earlier membership that has stopped acting on its messages.
	Remote   bool
	Replaces uint64
	// Wake is called when a Take that found nothing might now find something. It must not block.
	Wake func()
}

// A Member is one consumer in a group.
type Member struct {
	ID uint64

	group      *Group
	name       string
	allocation allocate.Settings
	lease      time.Duration
	remote     bool
	pull       store.Pull

	// The rest is under the group's lock.
	joinedAt, renewedAt time.Time
	left                error
	out                 map[uint64]*Delivery
	revoked             map[uint64]struct{} // a remote member is told of these until it lets go
	load                load
	lastDelivery        uint64
	turn                int    // the queue to look at first
	receiver            uint64 // counts the calls of Resume
	lostFinish          bool
	limiter             *rate.Limiter // nil for no limit
}

// Check names what is wrong with the terms.
func (t Terms) Check() error {
	if t.Lease < MinLease || t.Lease > MaxLease {
		return record.Invalid("a lease or invisible time lasts from %v to %v, not %v", MinLease, MaxLease, t.Lease)
	}
	return cmp.Or(store.CheckName("consumer", t.Name), t.Allocation.Check())
}

// Join adds a member, and rebalances. Members of a group must agree on the mode and the filter: were the newest to
// decide, the others would lose messages.
func (g *Group) Join(terms Terms) (*Member, error) {
	m := &Member{
		ID: NewID(), group: g, name: terms.Name, allocation: terms.Allocation, lease: terms.Lease, remote: terms.Remote,
		pull: store.Pull{Wake: terms.Wake}, joinedAt: time.Now(), renewedAt: time.Now(),
	}
	if terms.Rate > 0 {
		// The burst covers the wait for the next tick, which is what wakes a member that has run out.
		m.limiter = rate.NewLimiter(rate.Limit(terms.Rate), terms.Rate/4+2)
	}
	adopted, err := g.admit(m, terms)
	if !adopted && terms.Selector != nil {
		terms.Selector.Close()
	}
	if err != nil || !m.remote {
		return m, err
	}
	// A broker that restarts must know of the lease before it gives the same messages to another.
	if err := g.Commit(); err != nil {
		m.Leave()
		return nil, err
	}
	return m, nil
}

func (g *Group) admit(m *Member, terms Terms) (adoptedSelector bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release(terms.Replaces)
	switch {
	case g.refusal() != nil:
		return false, g.refusal()
	case len(g.members) >= maxMembers:
		return false, record.Invalid("group %q has its limit of %d consumers", g.name, maxMembers)
	case len(g.members) == 0:
		g.pop, g.selector, adoptedSelector = terms.Pop, terms.Selector, true
	case g.pop != terms.Pop || describe(g.selector) != describe(terms.Selector):
		return false, fmt.Errorf("%w: the consumers of %q use the mode %s and the filter %q; use the same, or another group",
			ErrConflict, g.name, g.mode(), describe(g.selector))
	}
	g.members = append(g.members, m)
	slices.SortStableFunc(g.members, func(a, b *Member) int { return cmp.Compare(a.name, b.name) })
	if m.remote {
		g.coordinator.remote.Store(m.ID, m)
		g.dirty.Store(true)
	}
	g.usedAt = time.Now()
	g.rebalance()
	return adoptedSelector, nil
}

func describe(selector Selector) string {
	if selector == nil {
		return ""
	}
	return selector.String()
}

func (g *Group) mode() string {
	if g.pop {
		return "pop"
	}
	return "push"
}

// Release ends the lease of a remote member that has stopped acting on its messages, also one from before a restart.
func (g *Group) Release(id uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release(id)
}

func (g *Group) release(id uint64) {
	if i := slices.IndexFunc(g.members, func(m *Member) bool { return m.remote && m.ID == id }); i >= 0 {
		g.remove(g.members[i], ErrLeaseLost)
	}
	if len(g.inherited) > 0 {
		maps.DeleteFunc(g.inherited, func(lease offsets.Lease, _ time.Time) bool { return lease.Member == id })
		g.dirty.Store(true)
		g.kick()
	}
}

// remove ends a membership. What the member had not finished is delivered again.
func (g *Group) remove(m *Member, why error) {
	if m.left != nil {
		return
	}
	m.left = why
	for _, d := range m.out {
		d.detach()
	}
	g.members = slices.DeleteFunc(g.members, func(other *Member) bool { return other == m })
	if m.remote {
		g.coordinator.remote.Delete(m.ID)
		g.dirty.Store(true)
	}
	if len(g.members) == 0 {
		for _, q := range g.queues {
			*q = processQueue{finished: q.finished, dirty: q.dirty}
		}
		if g.selector != nil {
			g.selector.Close()
			g.selector = nil
		}
	}
	g.topic.Unpark(&m.pull)
	g.rebalance()
	g.kick()
	m.pull.Wake()
}

// Leave ends the membership. Deliveries that are still out are no longer held.
func (m *Member) Leave() {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	m.group.remove(m, store.ErrClosed)
}

// Commit stores the group's progress. It fails if, since the last call, the member finished a message that it no
// longer held.
func (m *Member) Commit() error {
	m.group.mu.Lock()
	lost := m.lostFinish
	m.lostFinish = false
	m.group.mu.Unlock()
	if err := m.group.Commit(); err != nil || !lost {
		return err
	}
	return fmt.Errorf("%w, and some messages that it finished will be delivered again", ErrLeaseLost)
}
