package group

import (
	"time"

	"tailrace/queue/internal/allocate"
)

const rebalanceInterval = 20 * time.Second

// rebalance gives each queue its owner, by the strategy of the member that joined last. A new owner gets nothing from
// a queue until the old one has given back, or lost, all that it holds of it.
func (g *Group) rebalance() {
	g.balancedAt = time.Now()
	var newest *Member
	consumers := make([]allocate.Consumer, 0, len(g.members))
	for _, m := range g.members {
		consumers = append(consumers, allocate.Consumer{Name: m.name, Settings: m.allocation})
		if newest == nil || m.joinedAt.After(newest.joinedAt) {
			newest = m
		}
	}
	if newest == nil || g.pop {
		for _, q := range g.queues {
			q.owner = nil
		}
		return
	}
	changed := false
	for i, index := range allocate.Owners(newest.allocation, g.topic.Name, len(g.queues), consumers) {
		var owner *Member
		if index != allocate.Nobody {
			owner = g.members[index]
		}
		if q := g.queues[i]; q.owner != owner {
			q.owner, q.movedAt, q.throttled, changed = owner, g.balancedAt, false, true
		}
	}
	if changed {
		g.wakeAll()
	}
}

// tick ends the leases that have run out, and returns how long an outside group has gone unused.
func (g *Group) tick(now time.Time) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	for lease, end := range g.inherited {
		if now.After(end) {
			delete(g.inherited, lease)
			g.dirty.Store(true)
		}
	}
	for i := len(g.members) - 1; i >= 0; i-- {
		if m := g.members[i]; m.remote && now.Sub(m.renewedAt) > m.lease {
			g.remove(m, ErrLeaseLost)
		} else if !g.pop && len(g.members) > 1 {
			g.enforceHandover(m, now)
		}
	}
	if len(g.members) > 1 && now.Sub(g.balancedAt) >= rebalanceInterval {
		g.rebalance()
	}
	g.kick()
	if len(g.members) > 0 {
		g.usedAt = now
	}
	if !g.def.Outside || g.def.Expired {
		return 0
	}
	return now.Sub(g.usedAt)
}

func (g *Group) unusedFor(now time.Time) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return now.Sub(g.usedAt)
}

// enforceHandover takes back what a member still holds of a queue that went to another a lease ago. A member in
// another process hears of it at its next renewal, and one more lease passes in case it does not.
func (g *Group) enforceHandover(m *Member, now time.Time) {
	for _, d := range m.out {
		if q := g.queues[d.queue]; q.owner != m && now.Sub(q.movedAt) > m.lease {
			d.revoke(now)
		}
		if !d.revokedAt.IsZero() && (!m.remote || now.Sub(d.revokedAt) > m.lease) {
			d.detach()
		}
	}
}
