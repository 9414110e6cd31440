package sqlplan

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"vitess.io/vitess/go/vt/sqlparser"
)

// noteGrouping finds out how a block combines its rows.
func (b *binder) noteGrouping(this *block) {
	node := this.node
	if node.GroupBy != nil && len(node.GroupBy.Exprs) > 0 {
		this.grouped, this.groups = true, b.withEquals(this, b.plainFields(this, node.GroupBy.Exprs))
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

// withEquals adds the fields that equal one of these in every row of the block, because of an inner join or its WHERE.
func (b *binder) withEquals(this *block, fields []field) []field {
	isTable := func(f field, found bool) bool { return found && f.item.table != nil && f.item.block == this }
	for count := 0; count < len(fields); {
		count = len(fields)
		for _, c := range this.conditions {
			test, _ := c.expr.(*sqlparser.ComparisonExpr)
			if c.optional || test == nil || test.Operator != sqlparser.EqualOp || !isTable(b.fieldOf(test.Left)) || !isTable(b.fieldOf(test.Right)) {
				continue
			}
			left, _ := b.fieldOf(test.Left)
			right, _ := b.fieldOf(test.Right)
			if hasLeft := slices.Contains(fields, left); hasLeft != slices.Contains(fields, right) && keepsType(left.column(), right.column()) {
				fields = append(fields, map[bool]field{true: right, false: left}[hasLeft])
			}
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
