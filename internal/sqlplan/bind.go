package sqlplan

import (
	"cmp"
	"fmt"
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// A binder builds a model. It keeps its first error and goes on, so that its methods need not return one.
type binder struct {
	*model
	tables   map[*sqlparser.AliasedTableExpr]*schema.Table
	optional []string
	// recursions are the recursive expressions whose bodies are being bound, the innermost last.
	recursions []recursion
	taken      []string // the aliases so far
	err        error
}

type recursion struct {
	expression *sqlparser.CommonTableExpr
	body       *query
}

func bind(statement sqlparser.TableStatement, tables map[*sqlparser.AliasedTableExpr]*schema.Table, optional []string) (*model, error) {
	b := &binder{tables: tables, optional: optional, model: &model{
		subqueries: map[*sqlparser.Subquery]*query{},
		fields:     map[*sqlparser.ColName]field{}, aliases: map[*sqlparser.ColName]sqlparser.Expr{}, absent: map[*sqlparser.ColName]bool{},
	}}
	b.top = b.bindQuery(&query{node: statement}, nil, true)
	return b.model, b.err
}

func (b *binder) fail(err error) { b.err = cmp.Or(b.err, err) }

// bindQuery fills in q. readsOutputs is false under EXISTS, where a * reads no column.
func (b *binder) bindQuery(q *query, outer *scope, readsOutputs bool) *query {
	var add func(sqlparser.TableStatement)
	add = func(statement sqlparser.TableStatement) {
		switch statement := statement.(type) {
		case *sqlparser.Select:
			q.branches = append(q.branches, b.bindBlock(statement, outer, readsOutputs))
		case *sqlparser.Union:
			q.limited, q.distinct = q.limited || statement.Limit != nil, q.distinct || statement.Distinct
			add(statement.Left)
			add(statement.Right)
			b.bindExpr(statement.OrderBy, &scope{results: q.branches[0].outputs, outer: outer})
		}
	}
	add(q.node)
	return q
}

func (b *binder) bindBlock(node *sqlparser.Select, outer *scope, readsOutputs bool) *block {
	this, firstItem := &block{node: node}, len(b.items)
	b.blocks = append(b.blocks, this)
	rows := b.bindList(this, node.From, outer)
	rows.outer = outer
	if node.Where != nil {
		b.addConditions(this, node.Where.Expr, rows, rows.items)
	}
	for _, selected := range node.SelectExprs.Exprs {
		b.bindSelected(this, selected, rows, readsOutputs)
	}
	results := *rows
	results.results = this.outputs
	b.bindExpr(node.GroupBy, &results)
	b.bindExpr(node.Windows, &results)
	results.resultsFirst = true
	b.bindExpr(node.Having, &results)
	b.bindExpr(node.OrderBy, &results)
	b.noteGrouping(this)
	this.inner = slices.Clone(b.items[firstItem:])
	return this
}

func (b *binder) bindSelected(this *block, selected sqlparser.SelectExpr, rows *scope, readsOutputs bool) {
	switch selected := selected.(type) {
	case *sqlparser.AliasedExpr:
		earlier := *rows
		earlier.results = this.outputs // a subquery may use the result columns before it
		b.bindExpr(selected.Expr, &earlier)
		if column, ok := selected.Expr.(*sqlparser.ColName); ok && b.absent[column] && selected.As.IsEmpty() {
			selected.As = column.Name
		}
		this.outputs = append(this.outputs, output{name: selected.ColumnName(), expr: selected.Expr})
	case *sqlparser.StarExpr:
		fields, items := rows.fields, rows.items
		if !selected.TableName.IsEmpty() {
			it := rows.findItem(selected.TableName)
			if it == nil {
				b.fail(fmt.Errorf("%s: the query has no table of that name", show(selected)))
				return
			}
			fields, items, selected.TableName = it.fields(), []*item{it}, sqlparser.NewTableName(it.alias)
		}
		for _, it := range items {
			it.allUsed = it.allUsed || readsOutputs
		}
		for _, f := range fields {
			this.outputs = append(this.outputs, output{name: f.name(), expr: b.refer(f), fromStar: true})
		}
	}
}

// bindExpr resolves the columns in any part of a block, and binds its subqueries.
func (b *binder) bindExpr(node sqlparser.SQLNode, names *scope) {
	walk(node, func(node sqlparser.SQLNode) bool {
		switch node := node.(type) {
		case *sqlparser.ColName:
			b.bindColumn(node, names)
		case *sqlparser.FuncExpr:
			if formatKeyword(node) == nil {
				return true
			}
			b.bindExpr(node.Exprs[1], names)
		case *sqlparser.ExistsExpr:
			b.subqueries[node.Subquery] = b.bindQuery(&query{node: node.Subquery.Select}, names, false)
		case *sqlparser.Subquery:
			b.subqueries[node] = b.bindQuery(&query{node: node.Select}, names, true)
		default:
			return true
		}
		return false
	})
}

func (b *binder) addConditions(this *block, expr sqlparser.Expr, names *scope, restricts []*item) {
	b.bindExpr(expr, names)
	b.recordConditions(this, expr, restricts)
}

func (b *binder) recordConditions(this *block, expr sqlparser.Expr, restricts []*item) {
	nullable := slices.DeleteFunc(slices.Clone(restricts), func(it *item) bool { return !it.optional })
	for _, term := range sqlparser.SplitAndExpression(nil, expr) {
		c := &condition{expr: term, restricts: restricts, nullable: nullable}
		this.conditions, b.conditions = append(this.conditions, c), append(b.conditions, c)
	}
}
