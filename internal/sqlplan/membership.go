package sqlplan

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"
)

// isMembership reports whether a comparison is x IN (SELECT ...), or x = ANY (SELECT ...).
func isMembership(expr *sqlparser.ComparisonExpr) bool {
	_, isSubquery := expr.Right.(*sqlparser.Subquery)
	return isSubquery && (expr.Operator == sqlparser.InOp || expr.Operator == sqlparser.EqualOp && expr.Modifier == sqlparser.Any)
}

// membershipConditions treats the subquery of each IN or NOT IN as a derived table, with the condition that its result
// equals the value on the left.
//
// That is right only where NULL counts as false, or cannot arise. Elsewhere, a NULL in any row of the subquery changes
// the answer for every value, and for a NULL on the left it matters whether the subquery has any row at all.
func (m *model) membershipConditions() (conditions []*condition) {
	var filtering []sqlparser.Expr
	for _, c := range m.conditions {
		filtering = append(filtering, alternativesOf(c.expr)...)
	}
	walk(m.top.node, func(node sqlparser.SQLNode) bool {
		test, _ := node.(*sqlparser.ComparisonExpr)
		if test == nil {
			return true
		}
		subquery, _ := test.Right.(*sqlparser.Subquery)
		q := m.subqueries[subquery]
		if q == nil || !isMembership(test) && test.Operator != sqlparser.NotInOp {
			return true
		}
		values, isRow := test.Left.(sqlparser.ValTuple)
		if !isRow {
			values = sqlparser.ValTuple{test.Left}
		}
		table := &item{query: q, names: resultNames(q, nil)}
		filters := isMembership(test) && slices.ContainsFunc(filtering, func(expr sqlparser.Expr) bool { return expr == sqlparser.Expr(test) })
		for i, value := range values[:min(len(values), len(table.names))] {
			if result := m.refer(field{table, i}); filters || m.isNeverNull(value) && m.isNeverNull(result) {
				conditions = append(conditions, &condition{expr: equal(result, value), restricts: []*item{table}})
			}
		}
		return true
	})
	return conditions
}

// alternativesOf splits a condition at each AND and OR.
func alternativesOf(expr sqlparser.Expr) []sqlparser.Expr {
	switch expr := expr.(type) {
	case *sqlparser.AndExpr:
		return slices.Concat(alternativesOf(expr.Left), alternativesOf(expr.Right))
	case *sqlparser.OrExpr:
		return slices.Concat(alternativesOf(expr.Left), alternativesOf(expr.Right))
	}
	return []sqlparser.Expr{expr}
}

func (m *model) isNeverNull(expr sqlparser.Expr) bool {
	from := m.originOf(expr)
	sources := m.sources(from)
	return !from.indirect && !from.optional && len(sources) == 1 && !sources[0].column().Nullable
}
