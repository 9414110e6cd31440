package schema

import (
	"context"
	"errors"
)

// A Database answers questions about tables by SELECT.
type Database interface {
	// Server tells which one answered last. It sends nothing.
	Server() Server
	// Close ends the connections. A later call dials again.
	Close()
	// List gives the names of a database's tables.
	List(ctx context.Context, database string) ([]Name, error)
	// Expand gives the tables that a pattern covers, in order.
	Expand(ctx context.Context, pattern Name) ([]Name, error)
	// Describe reads the definition of a table, or of each table of a pattern. A missing table gives none.
	Describe(ctx context.Context, name Name) ([]*Table, error)
	// Columns gives the types of a statement's result.
	Columns(ctx context.Context, sql string) ([]Column, error)
	// Value runs a statement that only reads, and gives the last column of its last row, or "" for none.
	Value(ctx context.Context, sql string) (string, error)
	// Snapshot runs queries that, if consistent is set, all see the same moment. It must be short, and read may be
	// called again.
	Snapshot(ctx context.Context, consistent bool, read func(Runner) error) error
}

// A Server is one MySQL or MariaDB server.
type Server struct {
	// ID stays the same through restarts and a change of address, and differs between a primary and its replicas.
	// The members of a Galera cluster or a replication group share one.
	ID      string
	Address string
	// MySQL57 is set for MySQL 5.7, which lacks some of the SQL that the other servers have.
	MySQL57 bool
}

// A Runner runs one query.
type Runner func(query Query, row func(*Result) error) error

// ErrUnreadable is a table or a view that exists, and whose definition the server refuses to give.
var ErrUnreadable = errors.New("MySQL refuses to describe a table")

// ErrRefused is a statement that reached the server and failed there.
var ErrRefused = errors.New("MySQL refuses the query")

// ErrDenied is a refusal because the user lacks a grant.
var ErrDenied = errors.New("the user lacks a grant")

// ErrBadRow is a refusal that a row's values caused, such as an expression out of range.
var ErrBadRow = errors.New("MySQL cannot evaluate the rule for this row")

// ErrTooMuch is a refusal of a query that needs more time, memory or disk than the server gives it.
var ErrTooMuch = errors.New("the query is too much for the server")

// A Query reads rows that are joined to given keys. Whoever runs it writes the select list and the condition,
// since those depend on each column's type.
type Query struct {
	From string
	// Where is a further condition on From, or empty.
	Where string
	// Template, if there is one, stands in place of From, as a derived table with the alias of the parts.
	Template *Template
	Distinct bool
	// WithoutConstants keeps the server from taking the keys' table for a constant. Whoever runs the query sets it.
	WithoutConstants bool
	// Keys are looked for in the key of Parts[0].
	Keys  []string
	Parts []Part
	// Order is the SQL after ORDER BY, or empty.
	Order string
	Limit int
	// Reserve lists the tables that this query and the later ones of its snapshot read. While one is locked, the snapshot
	// waits without a lock on any other, and then begins again. A query without Parts does nothing else.
	Reserve []Name
}

// A Part is one table of a Query, and what is wanted from each of its rows.
type Part struct {
	Alias string
	Table *Table
	// Key lists the columns that name a row. Pattern, if it is one, makes the table's name the start of its own key.
	Key     []string
	Pattern Name
	// Values are columns of the alias: the table's own, or computed ones.
	Values []Column
	// Parents asks for the tokens by which a cascade finds the row.
	Parents bool
}

// A Result is one row of a Query. It is valid only during the call that it is passed to.
type Result struct {
	Keys    [][]byte // for each part; nil where a key's column is NULL
	Values  [][]byte // JSON, for all parts in order
	Parents []byte   // the members of a JSON array
	// Unreadable says why a value could not be converted.
	Unreadable error
}
