// Package sourcetest is what the unit tests of the source's packages share: a stub of MySQL with one table, and the
// lower parts of a source over a broker in a temporary directory.
package sourcetest

import (
	"context"
	"slices"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// Products returns a new definition of the stub's table.
func Products() *schema.Table {
	return &schema.Table{
		Name: schema.Name{Database: "shop", Table: "products"},
		Columns: []schema.Column{
			{Name: "id", Kind: schema.Integer, Type: "int"},
			{Name: "stock", Kind: schema.Integer, Type: "int"},
		},
		Indexes: []schema.Index{{Name: "PRIMARY", Columns: []string{"id"}, Primary: true, Unique: true}},
	}
}

// Head is where the stub's binlog ends.
var Head = wire.Position{Server: "a", File: "binlog.1", Offset: 100}

// A Server is a stub of upstream.Server. A method of upstream.Conn that it lacks panics.
type Server struct {
	Definition *schema.Table
	// IDs are the keys of the table's rows, in order. They fit one page, and each row has a stock of 1.
	IDs []string
	// OnRead, if set, is called during each read of rows.
	OnRead func()

	charsets value.Charsets
}

func (s *Server) With(_ context.Context, use func(upstream.Conn) error) error {
	return use(conn{server: s})
}

func (s *Server) Dial(context.Context) (upstream.Conn, error) { return conn{server: s}, nil }

func (s *Server) RetryWhileLocked(_ context.Context, attempt func() error) error { return attempt() }

func (s *Server) PoolSize() int { return 1 }

func (s *Server) DropConnections() {}

func (s *Server) Following(string) {}

func (s *Server) Charsets() *value.Charsets { return &s.charsets }

type conn struct {
	upstream.Conn
	server *Server
}

func (conn) Server() wire.Server { return wire.Server{ID: Head.Server} }

func (conn) Head(context.Context) (wire.Head, error) { return wire.Head{Position: Head}, nil }

func (conn) LearnCharsets(context.Context, *schema.Table) error { return nil }

func (conn) DDLCounts(context.Context) (precondition.DDLCounts, error) {
	return precondition.DDLCounts{}, nil
}

func (conn) IsDenied(context.Context, schema.Name) (bool, error) { return false, nil }

func (conn) Fingerprints(context.Context, []schema.Name) (map[schema.Name]uint64, error) {
	return nil, nil
}

func (conn) VisibilityTest(context.Context, upstream.Barrier, func() int64) (func() (bool, error), error) {
	return func() (bool, error) { return true, nil }, nil
}

func (c conn) Load(context.Context, schema.Name) (*schema.Table, error) {
	return c.server.Definition, nil
}

func (c conn) EstimateRows(context.Context, schema.Name) (int64, error) {
	return int64(len(c.server.IDs)), nil
}

func (c conn) ReadPage(ctx context.Context, into *page.Page, query page.Query) error {
	return into.Read(ctx, result{c.server, c.server.IDs}, query)
}

func (c conn) ReadKeys(ctx context.Context, into *page.Page, plans []*plan.Plan, keys []string, keysOnly bool) error {
	found := slices.DeleteFunc(slices.Clone(c.server.IDs), func(id string) bool { return !slices.Contains(keys, id) })
	return into.ReadKeys(ctx, result{c.server, found}, plans, keys, keysOnly)
}

// A result answers any query with the same rows.
type result struct {
	server *Server
	ids    []string
}

func (r result) Query(_ context.Context, _ string, row func([][]byte) error) error {
	if r.server.OnRead != nil {
		r.server.OnRead()
	}
	for _, id := range r.ids {
		if err := row([][]byte{[]byte(id), []byte("1"), []byte(id)}); err != nil {
			return err
		}
	}
	return nil
}
