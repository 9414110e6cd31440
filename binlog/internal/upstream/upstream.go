// Package upstream is all that the source asks of MySQL, as the typed interfaces Server and Conn. MySQL implements
// them over the wire protocol, and a test can put something else in its place.
package upstream

import (
	"context"
	"math/big"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// A Server is a MySQL or MariaDB server behind a pool of connections.
type Server interface {
	// With lends a connection of the pool, and waits if all are in use.
	With(ctx context.Context, use func(Conn) error) error
	// RetryWhileLocked calls attempt again whenever it has found a table locked and the table is free again, for a few
	// seconds. It holds no connection and no lock in between.
	RetryWhileLocked(ctx context.Context, attempt func() error) error
	// PoolSize is how many calls of With can run at once.
	PoolSize() int
	// DropConnections makes later calls of With dial again, since another server may answer by now.
	DropConnections()
	// Dial opens a connection outside the pool. The caller closes it.
	Dial(ctx context.Context) (Conn, error)
	// Following is told the ID of the server whose binlog the stream has begun to read, and "" when it stops. A read
	// of rows from any other member of a cluster first waits for that member to catch up.
	Following(id string)
	// Charsets knows the character sets of every table that has been loaded.
	Charsets() *value.Charsets
}

// A Conn is one connection. Two values are equal if they stand for the same connection.
type Conn interface {
	Catalog
	Rows
	Binlog
	Setup
	// Server describes the server as it was when the connection was made.
	Server() wire.Server
	Close()
}

// Catalog reads the definitions of tables. The server only tells them as they are now.
type Catalog interface {
	// Load returns nil for a table that does not exist, or that the user may not read.
	Load(ctx context.Context, name schema.Name) (*schema.Table, error)
	// IsDenied tells those two apart.
	IsDenied(ctx context.Context, name schema.Name) (bool, error)
	// Expand returns the tables that a pattern covers. Any other name stands for itself.
	Expand(ctx context.Context, name schema.Name) ([]schema.Name, error)
	// Fingerprints returns a cheap hash of each table's definition. A missing table has none.
	Fingerprints(ctx context.Context, names []schema.Name) (map[schema.Name]uint64, error)
	// LearnCharsets makes Server.Charsets know those of a stored definition.
	LearnCharsets(ctx context.Context, table *schema.Table) error
	// JoinCollation returns the character set and collation in which a join compares two text columns.
	JoinCollation(ctx context.Context, a schema.Name, columnA string, b schema.Name, columnB string) (charset, collation string, err error)
}

// ExpandAll returns the tables that any of the patterns covers.
func ExpandAll(ctx context.Context, from Catalog, patterns []schema.Name) (all []schema.Name, err error) {
	for _, pattern := range patterns {
		names, err := from.Expand(ctx, pattern)
		if err != nil {
			return nil, err
		}
		all = append(all, names...)
	}
	return all, nil
}

// Rows reads the contents of tables. It does not wait for a locked table, so callers use it through Read.
type Rows interface {
	ReadPage(ctx context.Context, into *page.Page, query page.Query) error
	ReadKeys(ctx context.Context, into *page.Page, plans []*plan.Plan, keys []string, keysOnly bool) error
	// Scan is page.Scan.
	Scan(ctx context.Context, query page.Query, columns []int, visit func(plan.Image)) (last []string, err error)
	EstimateRows(ctx context.Context, name schema.Name) (int64, error)
	IsEmpty(ctx context.Context, name schema.Name) (bool, error)
	// KeyBounds returns the least and the greatest value of the first column that orders pages, which is an integer.
	KeyBounds(ctx context.Context, p *plan.Plan) (low, high *big.Int, err error)
	// Childless returns those of the parent references that no row of the table has.
	Childless(ctx context.Context, p *plan.Plan, key *plan.ForeignKey, parents []string) ([]string, error)
}

// Binlog reads the binary log, and says how it relates to what SELECT sees.
type Binlog interface {
	// Head returns where the binlog ends now.
	Head(ctx context.Context) (wire.Head, error)
	// GTIDsAt returns the set of transactions that precede a head.
	GTIDsAt(ctx context.Context, head wire.Head) (string, error)
	// Executed returns the GTIDs of all that the server has committed. enabled is false if it gives transactions none.
	Executed(ctx context.Context) (gtids string, enabled bool, err error)
	HasExecuted(ctx context.Context, gtids string) (bool, error)
	// VisibilityTest returns a function that reports whether SELECT sees all that precedes a barrier. received counts
	// the transactions that the stream has received on its connection by now.
	VisibilityTest(ctx context.Context, barrier Barrier, received func() int64) (func() (bool, error), error)
	// DumpFile and DumpAfter turn the connection into a stream of events. Without follow, it ends at the head.
	DumpFile(ctx context.Context, file string, offset uint32, follow bool) (Dump, error)
	DumpAfter(ctx context.Context, seen mysql.GTIDSet) (Dump, error)
	// FileSizes returns the size of each binlog file, by name.
	FileSizes(ctx context.Context) (map[string]uint64, error)
	// Retention is how long the server keeps its binlog: 0 for ever, and negative when it does not say.
	Retention(ctx context.Context) time.Duration
	// Clock returns the server's time in Unix seconds.
	Clock(ctx context.Context) (int64, error)
}

// Setup reads how the server is configured, and takes named locks on it.
type Setup interface {
	// Describe reads the server's variables afresh.
	Describe(ctx context.Context) (wire.Server, error)
	Facts(ctx context.Context, server wire.Server) (*precondition.Facts, error)
	// AwaitCluster is precondition.AwaitCluster.
	AwaitCluster(ctx context.Context) error
	DDLCounts(ctx context.Context) (precondition.DDLCounts, error)
	// StartedAt returns when the server was started, in Unix seconds by its own clock. It may be a second too early.
	StartedAt(ctx context.Context) (int64, error)
	// MissingGrant says that the user lacks a grant, and how to give it.
	MissingGrant(ctx context.Context, grant string) *ProblemError
	// SetIdleTimeout has the server close the connection, and so free its locks, after that much silence.
	SetIdleTimeout(ctx context.Context, seconds int) error
	// Lock takes a named lock without waiting. refused is set if another connection has it.
	Lock(ctx context.Context, name string) (refused bool, err error)
}

// A Dump is a stream of binlog events. An event is valid until the next call of Next.
type Dump interface {
	Next() (*wire.Event, error)
	// Ready reports whether Next would return without waiting.
	Ready() bool
}

// A Barrier is all that the stream had received at one moment. A transaction is in the binlog before SELECT can see
// it, so a read that has to be at least as new as the stream must first wait for the barrier to become visible.
type Barrier struct {
	Connection   int // counts the stream's connections
	Server       string
	Transactions int64 // received on that connection
	GTIDs        string
}
