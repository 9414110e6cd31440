package binlog

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/check"
	"tailrace/binlog/internal/explain"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sampler"
	"tailrace/binlog/internal/setup"
	"tailrace/binlog/internal/snapshot"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/config"
	"tailrace/internal/explanation"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// A Database reads tables by SELECT, over a bounded number of connections.
type Database struct{ mysql *upstream.MySQL }

// Connect makes a Database. It dials when it is first used.
func Connect(settings config.Source) *Database { return &Database{mysql: upstream.Connect(settings)} }

// Server tells which server answered the newest connection. Its ID is empty before the first.
func (d *Database) Server() schema.Server { return d.mysql.Identity() }

// Close ends the connections.
func (d *Database) Close() { d.mysql.DropConnections() }

// Ping returns nil if the server answers a query.
func (d *Database) Ping(ctx context.Context) error {
	return exportError(d.mysql.WithSQL(ctx, func(_ upstream.Conn, conn *wire.Conn) error { return conn.Exec(ctx, "DO 0") }))
}

// List gives the names of a database's tables.
func (d *Database) List(ctx context.Context, database string) (names []schema.Name, err error) {
	err = d.mysql.WithSQL(ctx, func(_ upstream.Conn, conn *wire.Conn) error {
		names, err = catalog.List(ctx, conn, plan.Fold(conn.Server, schema.Name{Database: database}).Database)
		return err
	})
	return names, exportError(err)
}

// Databases names those that a pattern matches.
func (d *Database) Databases(ctx context.Context, pattern string) (databases []string, err error) {
	err = d.mysql.WithSQL(ctx, func(_ upstream.Conn, conn *wire.Conn) error {
		databases, err = catalog.Databases(ctx, conn, plan.Fold(conn.Server, schema.Name{Database: pattern}).Database)
		return err
	})
	return databases, exportError(err)
}

// RequireDatabase fails with a *ProblemError if a database does not exist, or if the user has no grant in it.
func (d *Database) RequireDatabase(ctx context.Context, name string) error {
	return exportError(d.mysql.WithSQL(ctx, func(conn upstream.Conn, raw *wire.Conn) error { return check.RequireDatabase(ctx, conn, raw, name) }))
}

// Expand gives the tables that a pattern covers, in order.
func (d *Database) Expand(ctx context.Context, pattern schema.Name) (names []schema.Name, err error) {
	err = upstream.Read(ctx, d.mysql, func(conn upstream.Conn) error {
		names, err = conn.Expand(ctx, plan.Fold(conn.Server(), pattern))
		return err
	})
	return names, exportError(err)
}

// Describe reads the definition of a table, or of each table of a pattern. A missing table gives none. If the
// server refuses to describe one, the error matches schema.ErrUnreadable.
func (d *Database) Describe(ctx context.Context, name schema.Name) (tables []*schema.Table, err error) {
	err = upstream.Read(ctx, d.mysql, func(conn upstream.Conn) error {
		tables = nil
		names, err := conn.Expand(ctx, plan.Fold(conn.Server(), name))
		for _, each := range names {
			table, err := conn.Load(ctx, each)
			if upstream.IsIndescribable(err) {
				return fmt.Errorf("%w: %w", schema.ErrUnreadable, err)
			}
			if err != nil {
				return err
			}
			if table != nil {
				tables = append(tables, table)
			}
		}
		return err
	})
	return tables, exportError(err)
}

// Columns gives the types of a statement's result. An error from the server matches schema.ErrRefused.
func (d *Database) Columns(ctx context.Context, sql string) (columns []schema.Column, err error) {
	columns, err = snapshot.Columns(ctx, d.mysql, sql)
	return columns, exportError(err)
}

// Value runs a statement that only reads, and gives the last column of its last row, or "" for none.
func (d *Database) Value(ctx context.Context, sql string) (value string, err error) {
	err = d.mysql.WithSQL(ctx, func(_ upstream.Conn, conn *wire.Conn) error {
		value, err = conn.Value(ctx, sql)
		return err
	})
	return value, exportError(err)
}

// Snapshot runs queries that, if consistent is set, all see the same moment. It must be short. If it finds a table
// locked, it calls read again once the table is free.
func (d *Database) Snapshot(ctx context.Context, consistent bool, read func(schema.Runner) error) error {
	return exportError(snapshot.Read(ctx, d.mysql, consistent, read))
}

// Check tests all that following these tables needs of the server. usable says whether it answered at all.
func (d *Database) Check(ctx context.Context, tables []schema.Name) (findings []finding.Finding, usable bool) {
	return check.Server(ctx, d.mysql, tables)
}

// Explain says how a rule's index is kept right, and warns of each query that would scan a table.
func (d *Database) Explain(ctx context.Context, rule explanation.Rule) (explanation.Index, error) {
	index, err := explain.Rule(ctx, d.mysql, rule)
	return index, exportError(err)
}

// MostChildren gives the most rows that share a value of a foreign key, among a bounded number at the start of its index.
func (d *Database) MostChildren(ctx context.Context, table schema.Name, key schema.ForeignKey) (most int, err error) {
	most, err = check.MostChildren(ctx, d.mysql, table, key)
	return most, exportError(err)
}

// Await is AwaitFit for the database of the source's URL, and without stored state.
func (d *Database) Await(ctx context.Context, logger *zap.Logger) error {
	var patterns []schema.Name
	if database := d.mysql.Settings().Database; database != "" {
		patterns = []schema.Name{{Database: database, Table: "*"}}
	}
	return exportError(setup.Await(ctx, d.mysql, patterns, logger))
}

// AwaitFit waits until the server answers, and refuses with a *ProblemError one from which these tables and patterns
// cannot be followed. If changes bypass its binlog, that is noted in the log's state, and the next Source heals them.
func (d *Database) AwaitFit(ctx context.Context, log queue.Queue, tables []schema.Name, logger *zap.Logger) error {
	return exportError(setup.AwaitAndRecord(ctx, d.mysql, log, tables, logger))
}

// RequireFit is AwaitFit beside a Source that is running. It stores nothing.
func (d *Database) RequireFit(ctx context.Context, log queue.Queue, tables []schema.Name, logger *zap.Logger) error {
	return exportError(setup.Require(ctx, d.mysql, log, tables, logger))
}

// RequireUnclaimed fails if any Source holds one of these claims. It takes none itself.
func (d *Database) RequireUnclaimed(ctx context.Context, claims []string) error {
	return exportError(sampler.RequireUnclaimed(ctx, d.mysql, claims))
}
