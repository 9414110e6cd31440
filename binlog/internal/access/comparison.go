package access

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// A form says how a comparison uses a column of the table that is to be searched.
type form int

// The forms, from the one that suits an index best.
const (
	equal     form = iota // column = value
	ranged                // column < value, or BETWEEN
	converted             // the column is under CAST, CONVERT or COLLATE
	computed              // the column is under any other expression
	unusable              // it is no comparison that an index could serve
)

// A comparison is a condition without AND or OR, as one table sees it.
type comparison struct {
	expr sqlparser.Expr
	form form
	// side holds the table's column, and value is what it is compared with. All three are nil if it is unusable.
	column      *schema.Column
	side, value sqlparser.Expr
	// linked is set if the value follows from the keys. Otherwise it is the same for all of them.
	linked bool
}

// maxAlternatives bounds how far an OR is followed.
const maxAlternatives = 16

// alternatives rewrites a condition as an OR of ANDs, in which each value of an IN is one alternative.
func alternatives(expr sqlparser.Expr) (all [][]sqlparser.Expr) {
	switch expr := expr.(type) {
	case *sqlparser.OrExpr:
		all = append(alternatives(expr.Left), alternatives(expr.Right)...)
	case *sqlparser.AndExpr:
		rights := alternatives(expr.Right)
		for _, left := range alternatives(expr.Left) {
			for _, right := range rights {
				all = append(all, slices.Concat(left, right))
			}
		}
	case *sqlparser.ComparisonExpr:
		left, isRow := expr.Left.(sqlparser.ValTuple)
		right, isList := expr.Right.(sqlparser.ValTuple)
		if isList && expr.Operator == sqlparser.InOp {
			for _, value := range right {
				all = append(all, alternatives(equality(expr.Left, value))...)
			}
		} else if isRow && len(left) == len(right) && expr.Operator == sqlparser.EqualOp {
			all = [][]sqlparser.Expr{nil}
			for i := range left {
				all[0] = append(all[0], equality(left[i], right[i]))
			}
		}
	}
	if all == nil {
		return [][]sqlparser.Expr{{expr}}
	}
	return all[:min(len(all), maxAlternatives)]
}

func equality(left, right sqlparser.Expr) sqlparser.Expr {
	return &sqlparser.ComparisonExpr{Operator: sqlparser.EqualOp, Left: left, Right: right}
}

var operatorForms = map[sqlparser.ComparisonExprOperator]form{
	sqlparser.EqualOp: equal, sqlparser.NullSafeEqualOp: equal,
	sqlparser.LessThanOp: ranged, sqlparser.LessEqualOp: ranged, sqlparser.GreaterThanOp: ranged, sqlparser.GreaterEqualOp: ranged,
}

// compare takes apart a condition that uses a source's columns.
func (g *graph) compare(expr sqlparser.Expr, searched *source) comparison {
	var pairs [][2]sqlparser.Expr
	best := ranged
	switch expr := expr.(type) {
	case *sqlparser.ComparisonExpr:
		if operator, known := operatorForms[expr.Operator]; known {
			pairs, best = [][2]sqlparser.Expr{{expr.Left, expr.Right}, {expr.Right, expr.Left}}, operator
		}
	case *sqlparser.BetweenExpr:
		if expr.IsBetween {
			pairs = [][2]sqlparser.Expr{{expr.Left, expr.From}, {expr.From, expr.Left}, {expr.To, expr.Left}}
		}
	}
	for _, pair := range pairs {
		side, value := pair[0], pair[1]
		if !slices.Equal(g.sourcesOf(side), []*source{searched}) || slices.Contains(g.sourcesOf(value), searched) {
			continue
		}
		name := nodesOf[*sqlparser.ColName](side)[0]
		c := comparison{expr: expr, form: computed, side: side, value: value, column: &searched.table.Columns[searched.table.Find(name.Name.String())]}
		if side == sqlparser.Expr(name) {
			c.form = best
		} else if withoutConversions(side) == sqlparser.Expr(name) {
			c.form = converted
		}
		return c
	}
	return comparison{expr: expr, form: unusable}
}

func withoutConversions(expr sqlparser.Expr) sqlparser.Expr {
	switch expr := expr.(type) {
	case *sqlparser.CollateExpr:
		return withoutConversions(expr.Expr)
	case *sqlparser.CastExpr:
		return withoutConversions(expr.Expr)
	case *sqlparser.ConvertExpr:
		return withoutConversions(expr.Expr)
	case *sqlparser.ConvertUsingExpr:
		return withoutConversions(expr.Expr)
	}
	return expr
}

// columnsOf names the columns of the comparisons that have one of the forms.
func columnsOf(comparisons []comparison, linked bool, forms ...form) (names []string) {
	for _, c := range comparisons {
		if c.linked == linked && slices.Contains(forms, c.form) {
			names = append(names, c.column.Name)
		}
	}
	return names
}

func anyLinked(comparisons []comparison) bool {
	return slices.ContainsFunc(comparisons, func(c comparison) bool { return c.linked })
}
