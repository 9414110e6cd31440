package upstream

import (
	"context"
	"sync"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/config"
)

// maxDials bounds the attempts to reach the preferred member. A balancer that picks one of three members at random
// misses it that often once in 650 times, which only costs a switch.
const maxDials = 16

// members keeps the connections together when the address leads to several members of a cluster.
type members struct {
	mu sync.Mutex
	// preferred is the member that the connections go to. It is empty outside a cluster.
	preferred string
	// followed is the member whose binlog the stream of this process is reading, if there is one.
	followed string
}

// admit reports whether a new connection is to be kept, and whether its server has replaced the preferred one.
func (m *members) admit(server wire.Server, lastAttempt bool) (keep, switched bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switched = m.preferred != "" && m.preferred != server.ID
	if switched && server.InCluster() && !lastAttempt {
		return false, false
	}
	m.preferred = ""
	if server.InCluster() {
		m.preferred = server.ID
	}
	if switched { // reads from the new member may get ahead of the followed one
		m.followed = ""
	}
	return true, switched
}

func (m *members) follow(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followed = id
}

func (m *members) isFollowed(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.followed == id
}

// dialMember connects to the same member as before, as long as the address still leads there.
func (m *MySQL) dialMember(ctx context.Context, settings config.Source) (*wire.Conn, error) {
	for attempt := 1; ; attempt++ {
		conn, err := wire.Dial(ctx, settings)
		if err != nil {
			return nil, err
		}
		keep, switched := m.members.admit(conn.Server, attempt == maxDials)
		if switched {
			m.readers.Drop()
		}
		if keep {
			return conn, nil
		}
		conn.Quit()
	}
}

// Following is Server.Following.
func (m *MySQL) Following(id string) { m.members.follow(id) }

// BeforeRead must precede a read of rows through WithSQL.
func (m *MySQL) BeforeRead(ctx context.Context, raw *wire.Conn) error {
	return m.connection(raw).beforeRead(ctx)
}

// beforeRead keeps a read from being older than the stream. Callers have waited until the followed member shows what
// the stream has received, which says nothing of any other member.
func (c connection) beforeRead(ctx context.Context) error {
	if !c.raw.Server.InCluster() || c.db.members.isFollowed(c.raw.Server.ID) {
		return nil
	}
	return c.AwaitCluster(ctx)
}

func (c connection) AwaitCluster(ctx context.Context) error {
	return precondition.AwaitCluster(ctx, c.raw)
}
