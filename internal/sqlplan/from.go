package sqlplan

import (
	"fmt"
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// This file binds the FROM clause. Each function gives the names that its part of the clause brings into scope.

func (b *binder) bindList(this *block, list []sqlparser.TableExpr, outer *scope) *scope {
	all := new(scope)
	for _, each := range list {
		part := b.bindTableExpr(this, each, outer)
		all.items, all.fields = append(all.items, part.items...), append(all.fields, part.fields...)
	}
	return all
}

func (b *binder) bindTableExpr(this *block, node sqlparser.TableExpr, outer *scope) *scope {
	// LATERAL and JSON_TABLE may also use the items before them.
	lateral := &scope{items: this.items, outer: outer}
	for _, earlier := range this.items {
		lateral.fields = append(lateral.fields, earlier.fields()...)
	}
	it := &item{block: this}
	switch node := node.(type) {
	case *sqlparser.ParenTableExpr:
		return b.bindList(this, node.Exprs, outer)
	case *sqlparser.JoinTableExpr:
		return b.bindJoin(this, node, outer)
	case *sqlparser.JSONTableExpr:
		b.bindExpr(node.Expr, lateral)
		it.written, it.argument, it.names = sqlparser.TableName{Name: node.Alias}, node.Expr, jsonTableNames(node.Columns)
		node.Alias = b.giveAlias(it)
	case *sqlparser.AliasedTableExpr:
		it.written, _ = node.Expr.(sqlparser.TableName)
		switch derived, isDerived := node.Expr.(*sqlparser.DerivedTable); {
		case isDerived && derived.Lateral:
			b.bindDerived(it, derived.Select, node.Columns, lateral)
		case isDerived:
			b.bindDerived(it, derived.Select, node.Columns, outer)
		case isDual(it.written):
			return new(scope)
		case b.tables[node] != nil:
			it.table, it.names = b.tables[node], b.tables[node].ColumnNames()
		default:
			it.names = b.recursiveNames(it.written)
		}
		if node.As.NotEmpty() {
			it.written = sqlparser.TableName{Name: node.As}
		}
		node.As = b.giveAlias(it)
	}
	this.items, b.items = append(this.items, it), append(b.items, it)
	return &scope{items: []*item{it}, fields: it.fields()}
}

// giveAlias keeps the item's name, unless another item of the statement has it. With unique aliases, a column means the
// same wherever in the statement it is written.
func (b *binder) giveAlias(it *item) sqlparser.IdentifierCS {
	it.alias = it.written.Name.String()
	for n := 2; schema.HasName(b.taken, it.alias); n++ {
		it.alias = fmt.Sprintf("%.60s_%d", it.written.Name.String(), n)
	}
	b.taken = append(b.taken, it.alias)
	return sqlparser.NewIdentifierCS(it.alias)
}

func (b *binder) bindDerived(it *item, body sqlparser.TableStatement, columns sqlparser.Columns, outer *scope) {
	it.query = &query{node: body}
	if wrapper, ok := body.(*sqlparser.Select); ok && wrapper.With != nil { // the inliner has left this one
		expression := wrapper.With.CTEs[0]
		it.query.node, it.query.recursive, columns = expression.Subquery, wrapper.With.Recursive, expression.Columns
		b.recursions = append(b.recursions, recursion{expression, it.query})
		defer func() { b.recursions = b.recursions[:len(b.recursions)-1] }()
	}
	it.names = resultNames(b.bindQuery(it.query, outer, true), columns)
}

func resultNames(q *query, listed sqlparser.Columns) (names []string) {
	for _, column := range listed {
		names = append(names, column.String())
	}
	if len(names) == 0 && len(q.branches) > 0 {
		for _, each := range q.branches[0].outputs {
			names = append(names, each.name)
		}
	}
	return names
}

// recursiveNames gives the columns of a recursive expression, for its use of itself.
func (b *binder) recursiveNames(name sqlparser.TableName) []string {
	for _, each := range slices.Backward(b.recursions) {
		if sameName(each.expression.ID.String(), name.Name.String()) {
			return resultNames(each.body, each.expression.Columns)
		}
	}
	return nil
}

func jsonTableNames(columns []*sqlparser.JtColumnDefinition) (names []string) {
	for _, column := range columns {
		switch {
		case column.JtOrdinal != nil:
			names = append(names, column.JtOrdinal.Name.String())
		case column.JtPath != nil:
			names = append(names, column.JtPath.Name.String())
		case column.JtNestedPath != nil:
			names = append(names, jsonTableNames(column.JtNestedPath.Columns)...)
		}
	}
	return names
}

func (b *binder) bindJoin(this *block, node *sqlparser.JoinTableExpr, outer *scope) *scope {
	beforeLeft := len(this.conditions)
	left := b.bindTableExpr(this, node.LeftExpr, outer)
	beforeRight := len(this.conditions)
	right := b.bindTableExpr(this, node.RightExpr, outer)
	beforeOwn := len(this.conditions)
	both := &scope{items: slices.Concat(left.items, right.items), fields: slices.Concat(left.fields, right.fields), outer: outer}

	isLeft := node.Join == sqlparser.LeftJoinType || node.Join == sqlparser.NaturalLeftJoinType
	isRight := node.Join == sqlparser.RightJoinType || node.Join == sqlparser.NaturalRightJoinType
	kept, other, inside := left, right, this.conditions[beforeRight:]
	if isRight {
		kept, other, inside = right, left, this.conditions[beforeLeft:beforeRight]
	}
	restricts := both.items
	if isLeft || isRight {
		restricts = other.items
	}
	if node.Condition != nil && node.Condition.On != nil {
		b.addConditions(this, node.Condition.On, both, restricts)
	} else if common := commonNames(node, kept, other); len(common) > 0 {
		both.fields = b.bindUsing(this, common, kept, other, restricts)
	}
	if isLeft || isRight {
		deciding := slices.Concat(inside, this.conditions[beforeOwn:])
		for _, c := range deciding {
			c.optional = true
		}
		for _, it := range other.items {
			it.optional, it.deciding = true, append(it.deciding, deciding...)
		}
	}
	return both
}

// commonNames gives the columns that a join compares by USING or NATURAL.
func commonNames(node *sqlparser.JoinTableExpr, kept, other *scope) (names []string) {
	if node.Condition != nil {
		for _, column := range node.Condition.Using {
			names = append(names, column.String())
		}
	}
	if node.Join != sqlparser.NaturalJoinType && node.Join != sqlparser.NaturalLeftJoinType && node.Join != sqlparser.NaturalRightJoinType {
		return names
	}
	for _, it := range slices.Concat(kept.items, other.items) {
		it.allUsed = true // any new column may become one that is compared
	}
	for _, f := range kept.fields {
		if _, isCommon := other.findField(f.name()); isCommon {
			names = append(names, f.name())
		}
	}
	return names
}

// bindUsing records the equalities, and gives the join's columns. The common ones come first, from the side that is kept.
func (b *binder) bindUsing(this *block, common []string, kept, other *scope, restricts []*item) []field {
	for _, name := range common {
		left, right := sqlparser.NewColName(name), sqlparser.NewColName(name)
		b.bindColumn(left, kept)
		b.bindColumn(right, other)
		b.recordConditions(this, equal(left, right), restricts)
	}
	isCommon := func(f field) bool { return schema.HasName(common, f.name()) }
	first := slices.DeleteFunc(slices.Clone(kept.fields), func(f field) bool { return !isCommon(f) })
	return append(first, slices.DeleteFunc(slices.Concat(kept.fields, other.fields), isCommon)...)
}

func equal(left, right sqlparser.Expr) sqlparser.Expr {
	return &sqlparser.ComparisonExpr{Operator: sqlparser.EqualOp, Left: left, Right: right}
}
