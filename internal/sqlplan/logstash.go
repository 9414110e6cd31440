package sqlplan

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"
)

// dropLogstashParameters removes what a Logstash statement has in order to poll: each comparison with :sql_last_value,
// the upper bound of NOW() on a column in such a comparison, and the LIMIT of one page. The binlog does that job.
func dropLogstashParameters(statement *sqlparser.Select) {
	var tracked []sqlparser.Expr
	replaceComparisons(statement, func(comparison sqlparser.Expr) bool {
		polls := slices.ContainsFunc(collect[*sqlparser.Argument](comparison), func(a *sqlparser.Argument) bool { return a.Name == "sql_last_value" })
		if polls {
			tracked = append(tracked, collectColumns(comparison)...)
		}
		return polls
	})
	replaceComparisons(statement, func(expr sqlparser.Expr) bool {
		comparison, ok := expr.(*sqlparser.ComparisonExpr)
		if !ok || !isAboutNow(comparison.Right) {
			return false
		}
		isBelow := comparison.Operator == sqlparser.LessThanOp || comparison.Operator == sqlparser.LessEqualOp
		return isBelow && slices.ContainsFunc(tracked, func(column sqlparser.Expr) bool { return sqlparser.Equals.Expr(column, comparison.Left) })
	})
	if statement.Limit != nil && (len(tracked) > 0 || len(collect[*sqlparser.Argument](statement.Limit)) > 0) {
		statement.Limit = nil
	}
}

// isAboutNow matches NOW(), also with an INTERVAL that leaves time for slow transactions to commit.
func isAboutNow(expr sqlparser.Expr) bool {
	if shifted, ok := expr.(*sqlparser.IntervalDateExpr); ok {
		expr = shifted.Date
	}
	_, isNow := expr.(*sqlparser.CurTimeFuncExpr)
	return isNow
}

func collectColumns(expr sqlparser.Expr) (columns []sqlparser.Expr) {
	for _, column := range collect[*sqlparser.ColName](expr) {
		columns = append(columns, column)
	}
	return columns
}

// replaceComparisons puts TRUE in the place of each comparison or BETWEEN for which drop returns true.
func replaceComparisons(statement *sqlparser.Select, drop func(sqlparser.Expr) bool) {
	sqlparser.Rewrite(statement, nil, func(cursor *sqlparser.Cursor) bool {
		switch cursor.Node().(type) {
		case *sqlparser.ComparisonExpr, *sqlparser.BetweenExpr:
			if comparison, ok := cursor.Node().(sqlparser.Expr); ok && drop(comparison) {
				cursor.Replace(sqlparser.BoolVal(true))
			}
		}
		return true
	})
}
