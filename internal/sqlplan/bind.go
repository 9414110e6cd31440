package sqlplan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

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

// noteGrouping finds out how a block combines its rows.
func (b *binder) noteGrouping(this *block) {
	node := this.node
	if node.GroupBy != nil && len(node.GroupBy.Exprs) > 0 {
		this.grouped, this.groups = true, b.plainFields(this, node.GroupBy.Exprs)
	}
	for _, part := range []sqlparser.SQLNode{node.SelectExprs, node.Having, node.OrderBy} {
		for _, over := range collect[*sqlparser.OverClause](part) {
			this.partitions = append(this.partitions, b.plainFields(this, partitionOf(over, node.Windows)))
		}
		for _, aggregate := range aggregatesIn(part) {
			this.grouped = true
			columns := collect[*sqlparser.ColName](aggregate)
			isOuter := func(column *sqlparser.ColName) bool {
				f, found := b.fields[column]
				return found && f.item.block != this
			}
			if len(columns) > 0 && !slices.ContainsFunc(columns, func(column *sqlparser.ColName) bool { return !isOuter(column) }) {
				b.fail(errors.New(show(aggregate) + " uses only columns of the query around it, so it aggregates that query's rows: use a column of the subquery in it"))
			}
		}
	}
}

// plainFields gives those of the expressions that are plain columns, also by way of a result column's name or number.
func (b *binder) plainFields(this *block, exprs []sqlparser.Expr) (fields []field) {
	for _, expr := range exprs {
		switch written := expr.(type) {
		case *sqlparser.Literal:
			number, _ := strconv.Atoi(written.Val)
			if written.Type == sqlparser.IntVal && number >= 1 && number <= len(this.outputs) {
				expr = this.outputs[number-1].expr
			}
		case *sqlparser.ColName:
			if aliased, isAlias := b.aliases[written]; isAlias {
				expr = aliased
			}
		}
		if f, ok := b.fieldOf(expr); ok {
			fields = append(fields, f)
		}
	}
	return fields
}

// partitionOf gives the PARTITION BY of a window, which it may inherit from a named one.
func partitionOf(over *sqlparser.OverClause, named sqlparser.NamedWindows) []sqlparser.Expr {
	definitions := collect[*sqlparser.WindowDefinition](named)
	spec := cmp.Or(over.WindowSpec, &sqlparser.WindowSpecification{Name: over.WindowName})
	for range definitions {
		at := slices.IndexFunc(definitions, func(d *sqlparser.WindowDefinition) bool { return d.Name.Equal(spec.Name) })
		if at < 0 {
			break
		}
		spec = definitions[at].WindowSpec
	}
	return spec.PartitionClause
}

// aggregatesIn lists the calls that make one row out of many, which window functions and ANY_VALUE do not.
func aggregatesIn(node sqlparser.SQLNode) []sqlparser.AggrFunc {
	return slices.DeleteFunc(collect[sqlparser.AggrFunc](node), func(call sqlparser.AggrFunc) bool {
		_, isAnyValue := call.(*sqlparser.AnyValue)
		window, mayBeWindow := call.(sqlparser.WindowFunc)
		return isAnyValue || mayBeWindow && window.GetOverClause() != nil
	})
}
