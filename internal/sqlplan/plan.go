// Package sqlplan compiles a rule's SELECT. It finds the root table, whose rows are the documents. It rewrites the query
// so that it reads only what a batch of root keys needs. And it works out how a change of any table finds its
// documents. It does no I/O, and it evaluates nothing: that is left to MySQL.
//
// Compile goes through these steps, each of which has a file:
//
//  1. parse.go reads the text, and guard.go refuses what no change of a row would announce.
//  2. inline.go replaces views and common table expressions with derived tables.
//  3. bind.go resolves every column, and gives each SELECT a block.
//  4. root.go follows the id down to the root table.
//  5. link.go finds the conditions that tie one table's rows to another's, and route.go chooses a path to the root
//     from them for each table.
//  6. existence.go finds the tables that can keep a document from existing.
//  7. restrict.go adds the keys to the query, and aggregates.go makes its aggregates repeatable.
package sqlplan

import (
	"fmt"
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// RootAlias is what the Joins of a dependency call the table that they start from.
const RootAlias = "tailrace_0"

// Options say how to read a query.
type Options struct {
	// Database holds the tables that the query names without one.
	Database string
	// ID lists the result columns that hold a unique key of the root table.
	ID []string
	// Optional names the columns that count as NULL if no table has them.
	Optional []string
	// Describe gives the definition of a table or a view, and fails if there is none.
	Describe func(schema.Name) (*schema.Table, error)
}

// A Plan is a compiled query.
type Plan struct {
	// Root is the table whose rows are the documents.
	Root *schema.Table
	// Query is the SELECT, with a gap wherever the condition on the root's keys belongs.
	Query schema.Template
	// Outputs describe the result columns. A * may give more of them than MySQL does, since it skips invisible columns.
	Outputs []Output
	// Dependencies start with the root table.
	Dependencies []schema.Dependency

	rootAlias string // as written
}

// NamesRoot reports whether a name is the root table's, or its alias in the query.
func (p *Plan) NamesRoot(name string) bool { return name == p.Root.Name.Table || name == p.rootAlias }

// An Output is what the query's text tells about one result column.
type Output struct {
	Name string
	// Column is set if the values are those of one table's column. Dependencies then lists that table's numbers.
	Column       *schema.Column
	Dependencies []int
	// Filter compares that table's columns with constants, as each row in the result does. It calls the table RootAlias.
	Filter string
	// JSON is set if the values are JSON. MariaDB reports those as text.
	JSON bool
	// Unordered is set if the values hold arrays whose order is up to the server.
	Unordered bool
	// Absent is set if it stands for an optional column that no table has.
	Absent bool
}

// Output finds a result column by name, or gives nil.
func (p *Plan) Output(name string) *Output {
	if at := slices.IndexFunc(p.Outputs, func(o Output) bool { return sameName(o.Name, name) }); at >= 0 {
		return &p.Outputs[at]
	}
	return nil
}

// Compile fails, naming the part of the query and an alternative, if the query's result could not be kept right.
func Compile(sql string, options Options) (*Plan, error) {
	statement, err := parseSelect(sql)
	if err != nil {
		return nil, err
	}
	inliner := inliner{describe: options.Describe, tables: map[*sqlparser.AliasedTableExpr]*schema.Table{}}
	if err := inliner.inline(statement, options.Database, nil); err != nil {
		return nil, err
	}
	m, err := bind(statement, inliner.tables, options.Optional)
	if err != nil {
		return nil, err
	}
	root, key, err := m.findRoot(options.ID)
	if err != nil {
		return nil, err
	}
	routes := m.chooseRoutes(root)
	newExistence(m).rowsMatter(m.top)
	plan := &Plan{Root: root.table, Dependencies: m.dependencies(routes, key), rootAlias: root.written.Name.String()}
	for _, each := range m.top.branches[0].outputs {
		plan.Outputs = append(plan.Outputs, m.describeOutput(each, routes))
	}
	m.orderAggregates()
	plan.Query = m.restrict(statement, routes, key)
	return plan, nil
}

// Normalize gives a user's statement in a form that can stand inside another: without comments, a semicolon, or
// Logstash's parameters. It fails if the result's columns cannot be the fields of a document.
func Normalize(sql string) (string, error) {
	statement, err := parseSelect(sql)
	if err != nil {
		return "", err
	}
	for _, selected := range statement.GetColumns() {
		if column, ok := selected.(*sqlparser.AliasedExpr); ok && column.As.IsEmpty() && !sqlparser.IsColName(column.Expr) {
			return "", fmt.Errorf("the result column %s has no name for its field: add AS and a name", show(column.Expr))
		}
	}
	return new(printer).text(statement), nil
}
