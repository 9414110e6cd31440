package database

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
)

// A Result is what a query returns. Its rows may be shared, so the caller must not change them.
type Result struct {
	Columns []*Column
	Rows    []Row
}

// Select runs a query. The catalog is read from the state, and other tables from the session.
func Select(state State, session Session, statement *ast.SelectStmt) (*Result, error) {
	s := &scope{execution: &execution{state: state, session: session}}
	compiled := s.compileQuery(statement)
	rows := compiled.run()
	if s.err != nil {
		return nil, s.err
	}
	return &Result{compiled.columns, rows}, nil
}

// Where returns the rows of a result that meet a condition, as SHOW ... WHERE does.
func (r *Result) Where(session Session, condition ast.ExprNode) (*Result, error) {
	from := &source{Table: &Table{&Definition{Columns: r.Columns}, r.Rows}}
	s := &scope{execution: &execution{session: session}, sources: []*source{from}}
	s.addWhere(condition)
	kept := &Result{Columns: r.Columns}
	scan(s.sources, func() { kept.Rows = append(kept.Rows, from.row) })
	return kept, s.err
}

// A query is a compiled SELECT.
type query struct {
	*scope
	columns []*Column
	// selected has an expression for each column, and then one for each item of ORDER BY.
	selected      []expression
	order         []*ast.ByItem
	distinct      bool
	offset, limit int
}

func (s *scope) subquery(node ast.ExprNode) *query {
	inner := &scope{execution: s.execution, outer: s}
	if subquery, ok := node.(*ast.SubqueryExpr); ok {
		return inner.compileQuery(subquery.Query)
	}
	return inner.compileQuery(node)
}

func (s *scope) compileQuery(node ast.Node) *query {
	q := &query{scope: s, limit: math.MaxInt}
	statement, ok := node.(*ast.SelectStmt)
	if !ok || statement.Kind != ast.SelectStmtKindSelect || statement.GroupBy != nil || statement.Having != nil ||
		statement.With != nil || statement.LockInfo != nil || statement.SelectIntoOpt != nil {
		s.fail(Unsupported("UNION, GROUP BY, HAVING, WITH, INTO or a locking read"))
		return q
	}
	if statement.From != nil {
		s.addSources(statement.From.TableRefs)
	}
	s.clause = fieldList
	for _, field := range statement.Fields.Fields {
		q.addField(field)
	}
	s.addWhere(statement.Where)
	if statement.OrderBy != nil {
		s.clause, q.order = orderClause, statement.OrderBy.Items
		for _, item := range q.order {
			q.selected = append(q.selected, q.sortKey(item.Expr))
		}
	}
	if len(s.aggregates) > 0 && (s.selectsColumns || q.order != nil) {
		s.fail(Unsupported("a column or ORDER BY beside an aggregate"))
	}
	q.distinct = statement.Distinct
	if statement.Limit != nil {
		q.offset, q.limit = q.count(statement.Limit.Offset), q.count(statement.Limit.Count)
	}
	return q
}

func (q *query) addField(field *ast.SelectField) {
	add := func(name string, value expression) {
		q.columns, q.selected = append(q.columns, &Column{Name: name, Type: value.Type}), append(q.selected, value)
	}
	if field.WildCard == nil {
		name := field.AsName.O
		if column, ok := field.Expr.(*ast.ColumnNameExpr); ok {
			name = cmp.Or(name, column.Name.Name.O)
		}
		add(cmp.Or(name, field.OriginalText()), q.compile(field.Expr))
		return
	}
	before, table := len(q.columns), field.WildCard.Table.O
	for i, from := range q.sources {
		if table == "" || table == from.alias {
			for at, column := range from.Columns {
				add(column.Name, q.columnAt(i, at))
			}
		}
	}
	if len(q.columns) == before {
		q.fail(mysql.NewDefaultError(mysql.ER_BAD_TABLE_ERROR, table))
	}
}

// sortKey compiles an item of ORDER BY, where a bare name is first looked for in the select list.
func (q *query) sortKey(node ast.ExprNode) expression {
	if name, ok := node.(*ast.ColumnNameExpr); ok && name.Name.Table.O == "" {
		for i, column := range q.columns {
			if strings.EqualFold(column.Name, name.Name.Name.O) {
				return q.selected[i]
			}
		}
	}
	if position, ok := node.(*ast.PositionExpr); ok && position.N >= 1 && position.N <= len(q.columns) {
		return q.selected[position.N-1]
	}
	return q.compile(node)
}

func (q *query) count(node ast.ExprNode) int {
	if node == nil {
		return 0
	}
	count, _ := q.compile(node).value().(int64)
	return int(count)
}

// deferFailures is for a derived table. MySQL merges a simple one into the outer query, and so evaluates its select list
// only for the rows that the outer query keeps. Here the error takes the value's place, and fails whatever reads it.
func (q *query) deferFailures() {
	if q.distinct || q.order != nil || len(q.aggregates) > 0 || q.limit != math.MaxInt {
		return
	}
	for i, eager := range q.selected {
		q.selected[i].value = func() any {
			earlier := q.err
			value := eager.value()
			if earlier == nil && q.err != nil {
				value, q.err = q.err, nil
			}
			return value
		}
	}
}

// run may be called again after the sources of an outer query have moved.
func (q *query) run() (rows []Row) {
	switch {
	case q.err != nil || q.limit == 0:
		return nil
	case len(q.aggregates) > 0:
		q.collectAggregates()
		rows = []Row{evaluate(q.selected)}
	default:
		scan(q.sources, func() { rows = append(rows, evaluate(q.selected)) })
	}
	if q.order != nil {
		slices.SortStableFunc(rows, q.compareRows)
		for i := range rows {
			rows[i] = rows[i][:len(q.columns)]
		}
	}
	if q.distinct {
		rows = distinct(rows)
	}
	rows = rows[min(q.offset, len(rows)):]
	return rows[:min(q.limit, len(rows))]
}

func (q *query) collectAggregates() {
	for _, a := range q.aggregates {
		a.values = nil
	}
	scan(q.sources, func() {
		for _, a := range q.aggregates {
			if value := a.argument.value(); value != nil {
				a.values = append(a.values, value)
			}
		}
	})
}

func (q *query) compareRows(a, b Row) int {
	for i, item := range q.order {
		order := compare(a[len(q.columns)+i], b[len(q.columns)+i])
		if item.Desc {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func distinct(rows []Row) (kept []Row) {
	for _, row := range rows {
		if !slices.ContainsFunc(kept, func(other Row) bool { return slices.CompareFunc(row, other, compare) == 0 }) {
			kept = append(kept, row)
		}
	}
	return kept
}
