package sqlplan

import (
	"errors"
	"fmt"
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// This file follows values through derived tables and expressions, down to the columns of tables.

// An origin is where an expression's values come from.
type origin struct {
	// leaves are the expressions that cannot be traced further. Each value is that of one of them, or NULL.
	leaves []sqlparser.Expr
	// indirect is set if the way to them passes more than the columns of derived tables.
	indirect bool
	// picksRow is set if it passes an aggregate or a subquery, which chooses the row that the value comes from.
	picksRow bool
	// optional is set if it passes an outer join.
	optional bool
}

func (m *model) originOf(expr sqlparser.Expr) (o origin) {
	var follow func(sqlparser.Expr)
	follow = func(expr sqlparser.Expr) {
		choices, traced := m.choicesOf(expr)
		f, isField := m.fieldOf(expr)
		o.indirect = o.indirect || traced && !isField || len(choices) > 1
		_, isAggregate := expr.(sqlparser.AggrFunc)
		_, isSubquery := expr.(*sqlparser.Subquery)
		o.picksRow = o.picksRow || isAggregate || isSubquery
		o.optional = o.optional || isField && f.item.optional
		if !traced {
			o.leaves = append(o.leaves, expr)
		}
		for _, choice := range choices {
			follow(choice)
		}
	}
	follow(expr)
	return o
}

// choicesOf gives the expressions of which this one takes the value of one.
func (m *model) choicesOf(expr sqlparser.Expr) (choices []sqlparser.Expr, traced bool) {
	switch expr := expr.(type) {
	case *sqlparser.NullVal:
		return nil, true
	case *sqlparser.ColName:
		if f, found := m.fields[expr]; found {
			return f.definitions()
		}
		return nil, m.absent[expr]
	case *sqlparser.Subquery:
		return m.subqueries[expr].outputsAt(0)
	case *sqlparser.Min:
		return []sqlparser.Expr{expr.Arg}, true
	case *sqlparser.Max:
		return []sqlparser.Expr{expr.Arg}, true
	case *sqlparser.AnyValue:
		return []sqlparser.Expr{expr.Arg}, true
	case *sqlparser.CaseExpr:
		for _, when := range expr.Whens {
			choices = append(choices, when.Val)
		}
		if expr.Else != nil {
			choices = append(choices, expr.Else)
		}
		return choices, true
	case *sqlparser.FuncExpr:
		switch name := expr.Name.Lowered(); {
		case name == "coalesce" || name == "ifnull" || name == "greatest" || name == "least":
			return expr.Exprs, true
		case name == "if" && len(expr.Exprs) == 3:
			return expr.Exprs[1:], true
		case name == "nullif" && len(expr.Exprs) == 2:
			return expr.Exprs[:1], true
		}
	}
	return nil, false
}

// sources gives the tables' columns that hold every value of an origin, or nil if some value is computed or converted.
func (m *model) sources(o origin) (fields []field) {
	for _, leaf := range o.leaves {
		f, isField := m.fieldOf(leaf)
		if !isField || f.item.table == nil {
			return nil
		}
		if !slices.Contains(fields, f) {
			fields = append(fields, f)
		}
		if o.indirect && !keepsType(fields[0].column(), f.column()) {
			return nil
		}
	}
	return fields
}

// keepsType reports whether a value that may come from either column is compared just as each of the columns is.
func keepsType(a, b *schema.Column) bool {
	switch a.Kind {
	case schema.Integer, schema.Decimal, schema.Text, schema.Date, schema.DateTime, schema.Timestamp, schema.UUID, schema.Binary:
		return a.Kind == b.Kind && a.Collation == b.Collation
	}
	return false
}

// A target is a table's column that a condition on a derived table's column applies to.
type target struct {
	field
	// materialized is set if MySQL computes a derived table on the way to it whole, whatever the query around it wants.
	materialized bool
	// merged is set if rows with equal values merge on the way, and converted if a UNION may change the value's type.
	merged, converted bool
}

// targetsOf follows a condition on a field down to the tables. A row that fails it there cannot affect a row that meets it here.
func (m *model) targetsOf(f field) (targets []target) {
	if f.item.table != nil {
		return []target{{field: f}}
	}
	q := f.item.query
	exprs, traced := f.definitions()
	if !traced || q.limited {
		return nil
	}
	for i, branch := range q.branches {
		inner, isField := m.fieldOf(exprs[i])
		if !isField || branch.separates(inner) != nil {
			continue
		}
		merges, isUnion := branch.grouped || branch.node.Distinct || q.distinct || len(branch.partitions) > 0, len(q.branches) > 1
		hasSubquery := len(collect[*sqlparser.Subquery](branch.node.SelectExprs)) > 0
		for _, t := range m.targetsOf(inner) {
			t.materialized = t.materialized || merges || isUnion || hasSubquery || branch.node.Having != nil
			t.merged = t.merged || merges
			t.converted = t.converted || isUnion && m.sources(m.originOf(m.refer(f))) == nil
			targets = append(targets, t)
		}
	}
	return targets
}

// separates returns nil if the block's rows with one value of a field do not depend on those with any other value.
// Otherwise it says what makes them do so, in words for the case that the field is a part of the id.
func (b *block) separates(f field) error {
	node := b.node
	switch {
	case f.item.block != b:
		return errors.New("the id comes from outside its own SELECT")
	case node.Limit != nil:
		return fmt.Errorf("with LIMIT, whether a document exists would depend on the other documents: remove%s, and limit in the search", show(node.Limit))
	case node.GroupBy != nil && node.GroupBy.WithRollup:
		return errors.New("WITH ROLLUP adds rows that depend on many documents: remove it, and aggregate in the search")
	case b.grouped && !determines(b.groups, f):
		return fmt.Errorf("an aggregate or a GROUP BY combines rows of several documents: add %s.%s to GROUP BY, or move the aggregate into a subquery",
			f.item.written.Name.String(), f.name())
	case slices.ContainsFunc(b.partitions, func(partition []field) bool { return !determines(partition, f) }):
		return fmt.Errorf("a window function (OVER) makes a document depend on the other documents: use PARTITION BY %s.%s, or sort and rank in the search",
			f.item.written.Name.String(), f.name())
	}
	return nil
}

// determines reports whether rows that agree in all of these fields also agree in f.
func determines(fields []field, f field) bool {
	if slices.Contains(fields, f) {
		return true
	}
	var required []string
	for _, each := range fields {
		if each.item == f.item && f.item.table != nil && !each.column().Nullable {
			required = append(required, each.name())
		}
	}
	return len(required) > 0 && f.item.table.IsUnique(required)
}
