package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"tailrace/internal/strategy"
	"tailrace/queue/internal/allocate"
	"tailrace/queue/internal/filter"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// Limits of a lease, and of a group's size.
const (
	DefaultLease = 15 * time.Second
	maxMembers   = 1024
)

// A Selector picks the messages that a group receives. The others count as finished.
type Selector interface {
	// MayMatch is the cheap test on the consume queue, which never refuses a true match.
	MayMatch(tagHash uint32) bool
	Match(*record.Route) bool
}

// Terms are what a consumer joins on.
type Terms struct {
	Name       string
	Pop        bool
	Filter     *filter.Filter
	Allocation allocate.Settings
	Lease      time.Duration
	Rate       int // messages a second; 0 for no limit
	// Remote members must renew their lease. Replaces names an earlier membership that has stopped acting on its messages.
	Remote   bool
	Replaces uint64
	// Wake is for a local member. It is called when a Take that found nothing might now find something.
	// It must not block.
	Wake func()
}

// A Member is one consumer in a group.
type Member struct {
	ID uint64

	group      *Group
	name       string
	allocation allocate.Settings
	remote     bool
	pull       store.Pull
	woken      notify.Signal // of a remote member

	// The rest is under the group's lock.
	lease               time.Duration
	joinedAt, renewedAt time.Time
	left                error
	out                 map[uint64]*Delivery
	revoked             map[uint64]struct{} // a remote member is told of these until it lets go
	load                load
	lastDelivery        uint64
	firstQueue          int    // the queue to look at first
	receiver            uint64 // counts the calls of Receive
	deliveryMessages    int    // the most that a remote member wants in one delivery; 0 for the usual
	lostFinish          bool
	limiter             *rate.Limiter // nil for no limit
}

// Check names what is wrong with the terms.
func (t Terms) Check() error {
	return cmp.Or(checkLease(t.Lease), store.CheckName("consumer", t.Name), t.Allocation.Check())
}

func checkLease(lease time.Duration) error {
	if lease < strategy.MinLease || lease > strategy.MaxLease {
		return record.Invalid("a lease or invisible time lasts from %v to %v, not %v", strategy.MinLease, strategy.MaxLease, lease)
	}
	return nil
}

// Join adds a member, and rebalances. Members of a group must agree on the mode and the filter: were the newest to
// decide, the others would lose messages.
func (g *Group) Join(terms Terms) (*Member, error) {
	m := &Member{
		ID: NewID(), group: g, name: terms.Name, allocation: terms.Allocation, lease: terms.Lease, remote: terms.Remote,
		pull: store.Pull{Wake: terms.Wake}, joinedAt: time.Now(), renewedAt: time.Now(),
	}
	if m.remote {
		m.pull.Wake = m.woken.Fire
	}
	if terms.Rate > 0 {
		// The burst covers the wait for the next tick, which is what wakes a member that has run out.
		m.limiter = rate.NewLimiter(rate.Limit(terms.Rate), terms.Rate/4+2)
	}
	if err := g.admit(m, terms); err != nil {
		return nil, err
	}
	if !m.remote {
		return m, nil
	}
	// A broker that restarts must know of the lease before it gives the same messages to another.
	if err := g.Commit(); err != nil {
		_ = m.Leave() // it fails for the same reason
		return nil, err
	}
	return m, nil
}

func (g *Group) admit(m *Member, terms Terms) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release(terms.Replaces)
	switch {
	case g.refusal() != nil:
		return g.refusal()
	case len(g.members) >= maxMembers:
		return record.Invalid("group %q has its limit of %d consumers", g.name, maxMembers)
	case len(g.members) == 0:
		if g.pop, g.filter = terms.Pop, terms.Filter.String(); g.filter != "" {
			g.selector = g.filters.Add(terms.Filter)
		}
	case g.pop != terms.Pop || g.filter != terms.Filter.String():
		return fmt.Errorf("%w: the consumers of %q use the mode %s and the filter %q; use the same, or another group",
			ErrConflict, g.name, g.mode(), g.filter)
	}
	g.members = append(g.members, m)
	slices.SortStableFunc(g.members, func(a, b *Member) int { return cmp.Compare(a.name, b.name) })
	if m.remote {
		g.coordinator.remote.Store(m.ID, m)
		g.dirty.Store(true)
	}
	g.usedAt = time.Now()
	g.rebalance()
	return nil
}

func (g *Group) mode() string {
	if g.pop {
		return "pop"
	}
	return "push"
}

// release ends the lease of a remote member that has stopped acting on its messages, also one from before a restart.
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
		if subscription, ok := g.selector.(*filter.Subscription); ok {
			subscription.Close()
		}
		g.selector = nil
	}
	g.topic.Unpark(&m.pull)
	g.rebalance()
	g.kick()
	m.pull.Wake()
}

// Leave ends the membership and stores the group's progress. Deliveries that are still out are no longer held.
func (m *Member) Leave() error {
	m.group.mu.Lock()
	m.group.remove(m, store.ErrClosed)
	m.group.mu.Unlock()
	return m.group.Commit()
}

// Commit stores the group's progress. It fails if, since the last call, the member finished a message that it no
// longer held.
func (m *Member) Commit() error {
	if err := m.group.Commit(); err != nil {
		return err
	}
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	if !m.lostFinish {
		return nil
	}
	m.lostFinish = false
	return fmt.Errorf("%w, and some messages that it finished will be delivered again", ErrLeaseLost)
}
