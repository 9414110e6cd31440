package upstream

import (
	"context"
	"sync/atomic"
	"time"

	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// MySQL is the real Server.
type MySQL struct {
	settings config.Source
	iam      *iamLogin
	pool     *wire.Pool
	readers  *wire.Pool // the pool that reads rows; the same as pool, except in the result of ForSampler
	members  *members
	charsets *value.Charsets
	reached  *atomic.Pointer[schema.Server] // by the newest connection
	locked   *lockedTables
}

// Connect makes a MySQL. It dials when it is first used.
func Connect(settings config.Source) *MySQL {
	m := &MySQL{settings: settings, iam: newIAMLogin(settings), charsets: new(value.Charsets), reached: new(atomic.Pointer[schema.Server])}
	m.locked = &lockedTables{testedAt: map[schema.Name]time.Time{}}
	// The stream and the sampler take one connection each.
	m.pool = wire.NewPool(max(1, settings.MaxConnections-2), m.dial)
	m.readers, m.members = m.pool, new(members)
	return m
}

// ForSampler returns the same server behind a pool of one connection, so that a slow page cannot hide the lag. If the
// limit on connections leaves no room for that, the pool is shared.
func (m *MySQL) ForSampler() *MySQL {
	if m.settings.MaxConnections <= 2 {
		return m
	}
	own := *m
	own.pool = wire.NewPool(1, m.dial)
	return &own
}

func (m *MySQL) dial(ctx context.Context) (*wire.Conn, error) {
	settings, err := m.iam.forConnection(ctx, m.settings)
	if err != nil {
		return nil, err
	}
	conn, err := m.dialMember(ctx, settings)
	if err != nil {
		return nil, explainSignIn(err, m.settings)
	}
	id := conn.Server.ID
	if conn.Server.Cluster != "" { // its members have the same data
		id = conn.Server.Cluster
	} else if conn.Server.MariaDB { // it has no UUID, and unrelated servers often share a server_id
		id, err = conn.Value(ctx, "SELECT CONCAT('mariadb-', @@server_id, '@', @@hostname, ':', @@datadir)")
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	m.reached.Store(&schema.Server{ID: id, Address: m.settings.Address, MySQL57: conn.Server.IsMySQL57()})
	return conn, nil
}

// Identity tells which server or cluster answered the newest connection. Its ID is empty before the first.
func (m *MySQL) Identity() schema.Server {
	if server := m.reached.Load(); server != nil {
		return *server
	}
	return schema.Server{Address: m.settings.Address}
}

// Settings returns what Connect was given.
func (m *MySQL) Settings() config.Source { return m.settings }

func (m *MySQL) PoolSize() int { return m.pool.Size() }

func (m *MySQL) DropConnections() { m.pool.Drop() }

func (m *MySQL) Charsets() *value.Charsets { return m.charsets }

func (m *MySQL) With(ctx context.Context, use func(Conn) error) error {
	return m.WithSQL(ctx, func(conn Conn, _ *wire.Conn) error { return use(conn) })
}

// WithSQL is With for a caller that also sends statements of its own.
func (m *MySQL) WithSQL(ctx context.Context, use func(conn Conn, raw *wire.Conn) error) error {
	return m.pool.With(ctx, func(raw *wire.Conn) error { return use(m.connection(raw), raw) })
}

func (m *MySQL) Dial(ctx context.Context) (Conn, error) {
	raw, err := m.dial(ctx)
	if err != nil {
		return nil, err
	}
	return m.connection(raw), nil
}

// connection is the real Conn.
type connection struct {
	raw      *wire.Conn
	charsets *value.Charsets
	db       *MySQL
}

func (m *MySQL) connection(raw *wire.Conn) connection { return connection{raw, m.charsets, m} }

func (c connection) Server() wire.Server { return c.raw.Server }

func (c connection) Close() { c.raw.Close() }
