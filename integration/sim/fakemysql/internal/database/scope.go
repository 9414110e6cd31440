package database

import (
	"cmp"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
)

// A Session is what a statement can ask of the connection that runs it.
type Session interface {
	// Table returns a table as the session sees it, which may be in a snapshot.
	Table(name string) (*Table, error)
	// Variable and Call give a system variable and the result of a function. Names are in lower case.
	Variable(name string) (any, error)
	Call(function string, arguments []any) (any, error)
}

// An execution is one run of a statement.
type execution struct {
	state   State // for the database's name and the catalog
	session Session
	err     error // the first
}

// A scope is the tables of one SELECT, UPDATE or DELETE.
type scope struct {
	*execution
	outer      *scope // of a subquery
	sources    []*source
	aggregates []*aggregate

	clause string // the one being compiled
	// lastUsed is the position of the last source that the condition being compiled reads.
	lastUsed int
	// selectsColumns is set if the select list reads a column outside an aggregate.
	selectsColumns bool
}

// The clauses, as errors name them.
const (
	fieldList         = "field list"
	aggregateArgument = "aggregate function"
	onClause          = "on clause"
	whereClause       = "where clause"
	orderClause       = "order clause"
)

// A source is one table of a FROM clause, and the row at which the scan of it stands.
type source struct {
	alias string
	*Table
	row Row
	// leftJoin is the condition of a LEFT JOIN, if that is how the table is joined.
	leftJoin *expression
	// filters are the conditions that can be tested as soon as this source has its row.
	filters []expression
}

// addSources flattens a FROM clause, which may nest only on its left.
func (s *scope) addSources(node ast.ResultSetNode) {
	switch node := node.(type) {
	case *ast.TableSource:
		s.addSource(node)
	case *ast.Join:
		s.addSources(node.Left)
		if node.Right == nil {
			return
		}
		right, isTable := node.Right.(*ast.TableSource)
		if !isTable || node.Tp == ast.RightJoin || node.NaturalJoin || len(node.Using) > 0 {
			s.fail(Unsupported("this kind of join"))
			return
		}
		added := s.addSource(right)
		s.clause = onClause
		if node.Tp == ast.LeftJoin && node.On != nil {
			added.leftJoin = new(s.number(node.On.Expr))
		} else if node.On != nil {
			s.addFilter(node.On.Expr)
		}
	default:
		s.fail(Unsupported("%T in FROM", node))
	}
}

func (s *scope) addSource(node *ast.TableSource) *source {
	var table *Table
	if name, isName := node.Source.(*ast.TableName); isName {
		table = s.open(name)
	} else {
		derived := (&scope{execution: s.execution}).compileQuery(node.Source)
		derived.deferFailures()
		table = &Table{&Definition{Columns: derived.columns}, derived.run()}
	}
	added := &source{alias: cmp.Or(node.AsName.O, table.Name), Table: table}
	s.sources = append(s.sources, added)
	return added
}

// open returns an empty table after a failure.
func (s *scope) open(name *ast.TableName) *Table {
	var table *Table
	var err error
	switch {
	case name.Schema.L == "information_schema":
		table, err = s.state.catalogTable(name.Name.L)
	case name.Schema.O == "" || name.Schema.O == s.state.Name:
		table, err = s.session.Table(name.Name.O)
	default:
		err = Unsupported("the database %s", name.Schema.O)
	}
	if err != nil {
		s.fail(err)
		return &Table{Definition: &Definition{}}
	}
	return table
}

func (s *scope) addWhere(condition ast.ExprNode) {
	s.clause = whereClause
	if condition != nil {
		s.addFilter(condition)
	}
}

// addFilter tests each part of an AND as early in the join as it can, so that a join on a few keys stays cheap.
func (s *scope) addFilter(condition ast.ExprNode) {
	if inner, ok := condition.(*ast.ParenthesesExpr); ok {
		s.addFilter(inner.Expr)
		return
	}
	if both, ok := condition.(*ast.BinaryOperationExpr); ok && both.Op == opcode.LogicAnd {
		s.addFilter(both.L)
		s.addFilter(both.R)
		return
	}
	if len(s.sources) == 0 {
		s.fail(Unsupported("WHERE without FROM"))
		return
	}
	s.lastUsed = 0
	filter := s.number(condition)
	s.sources[s.lastUsed].filters = append(s.sources[s.lastUsed].filters, filter)
}

// column resolves a name in this scope, or else in those around it.
func (s *scope) column(name *ast.ColumnName) expression {
	for owner := s; owner != nil; owner = owner.outer {
		var found []expression
		for i, from := range owner.sources {
			if name.Table.O != "" && name.Table.O != from.alias {
				continue
			}
			if at := from.position(name.Name.O); at >= 0 {
				found = append(found, owner.columnAt(i, at))
			}
		}
		if len(found) > 1 {
			return s.fail(mysql.NewDefaultError(mysql.ER_NON_UNIQ_ERROR, name.Name.O, s.clause))
		}
		if len(found) == 1 {
			return found[0]
		}
	}
	return s.fail(mysql.NewDefaultError(mysql.ER_BAD_FIELD_ERROR, strings.TrimPrefix(name.Table.O+"."+name.Name.O, "."), s.clause))
}

func (s *scope) columnAt(sourceAt, at int) expression {
	from := s.sources[sourceAt]
	s.lastUsed = max(s.lastUsed, sourceAt)
	s.selectsColumns = s.selectsColumns || s.clause == fieldList
	return expression{from.Columns[at].Type, func() any {
		if err, failed := from.row[at].(error); failed { // see deferFailures
			return s.fail(err).value()
		}
		return from.row[at]
	}}
}

// scan calls visit with the sources standing at each combination of rows that meets the conditions.
func scan(sources []*source, visit func()) {
	if len(sources) == 0 {
		visit()
		return
	}
	from, joined := sources[0], false
	for _, from.row = range from.Rows {
		if from.leftJoin != nil && !isTrue(from.leftJoin.value()) {
			continue
		}
		joined = true
		if from.passes() {
			scan(sources[1:], visit)
		}
	}
	if from.leftJoin != nil && !joined {
		from.row = make(Row, len(from.Columns))
		if from.passes() {
			scan(sources[1:], visit)
		}
	}
}

func (s *source) passes() bool {
	for _, filter := range s.filters {
		if !isTrue(filter.value()) {
			return false
		}
	}
	return true
}
