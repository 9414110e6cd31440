package binlog

import (
	"context"
	"sync/atomic"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A Database reads tables by SELECT, over a bounded number of connections.
type Database struct {
	settings config.Source
	pool     *wire.Pool
	charsets value.Charsets
	serverID atomic.Pointer[string] // of the newest connection
}

// Connect makes a Database. It dials when it is first used.
func Connect(settings config.Source) *Database {
	d := &Database{settings: settings}
	// The stream and the sampler take one connection each.
	d.pool = wire.NewPool(max(1, settings.MaxConnections-2), d.dial)
	return d
}

func (d *Database) dial(ctx context.Context) (*wire.Conn, error) {
	conn, err := wire.Dial(ctx, d.settings)
	if err != nil {
		return nil, explainSignIn(err, d.settings)
	}
	id := conn.Server.ID
	if conn.Server.MariaDB { // it has no UUID, and unrelated servers often share a server_id
		id, err = conn.Value(ctx, "SELECT CONCAT('mariadb-', @@server_id, '@', @@hostname, ':', @@datadir)")
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	d.serverID.Store(&id)
	return conn, nil
}

// Server tells which server answered the newest connection. Its ID is empty before the first.
func (d *Database) Server() schema.Server {
	server := schema.Server{Address: d.settings.Address}
	if id := d.serverID.Load(); id != nil {
		server.ID = *id
	}
	return server
}

// Close ends the connections.
func (d *Database) Close() { d.pool.Drop() }

// List gives the names of a database's tables.
func (d *Database) List(ctx context.Context, database string) (names []schema.Name, err error) {
	err = d.pool.With(ctx, func(conn *wire.Conn) error {
		names, err = catalog.List(ctx, conn, fold(conn.Server, schema.Name{Database: database}).Database)
		return err
	})
	return names, err
}

// Describe reads the definition of a table, or of each table of a pattern. A missing table gives none.
func (d *Database) Describe(ctx context.Context, name schema.Name) (tables []*schema.Table, err error) {
	err = d.pool.With(ctx, func(conn *wire.Conn) error {
		names, err := expand(ctx, conn, fold(conn.Server, name))
		for _, each := range names {
			table, err := d.load(ctx, conn, each)
			if err != nil {
				return err
			}
			if table != nil {
				tables = append(tables, table)
			}
		}
		return err
	})
	return tables, err
}

func expand(ctx context.Context, conn *wire.Conn, name schema.Name) ([]schema.Name, error) {
	if !name.IsPattern() {
		return []schema.Name{name}, nil
	}
	all, err := catalog.List(ctx, conn, name.Database)
	var matching []schema.Name
	for _, table := range all {
		if table = fold(conn.Server, table); covers(name, table) {
			matching = append(matching, table)
		}
	}
	return matching, err
}

func (d *Database) load(ctx context.Context, conn *wire.Conn, name schema.Name) (*schema.Table, error) {
	table, err := catalog.Load(ctx, conn, name, conn.Server.MariaDB)
	if err != nil || table == nil {
		return nil, err
	}
	table.Name = name
	for i := range table.ForeignKeys {
		table.ForeignKeys[i].Parent = fold(conn.Server, table.ForeignKeys[i].Parent)
	}
	return table, d.charsets.Learn(ctx, conn, table)
}
