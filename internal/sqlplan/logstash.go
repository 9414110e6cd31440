package sqlplan

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"
)

// dropLogstashParameters removes what a Logstash statement has in order to poll: each comparison with :sql_last_value,
// the upper bound of NOW() on a column in such a comparison, and a LIMIT with parameters. The binlog does that job.
func dropLogstashParameters(statement *sqlparser.Select) {
	var tracked []sqlparser.Expr
	replaceComparisons(statement, func(comparison *sqlparser.ComparisonExpr) bool {
		polls := slices.ContainsFunc(collect[*sqlparser.Argument](comparison), func(a *sqlparser.Argument) bool { return a.Name == "sql_last_value" })
		if polls {
			tracked = append(tracked, collectColumns(comparison)...)
		}
		return polls
	})
	replaceComparisons(statement, func(comparison *sqlparser.ComparisonExpr) bool {
		_, isNow := comparison.Right.(*sqlparser.CurTimeFuncExpr)
		isBelow := comparison.Operator == sqlparser.LessThanOp || comparison.Operator == sqlparser.LessEqualOp
		return isNow && isBelow && slices.ContainsFunc(tracked, func(column sqlparser.Expr) bool { return sqlparser.Equals.Expr(column, comparison.Left) })
	})
	if statement.Limit != nil && len(collect[*sqlparser.Argument](statement.Limit)) > 0 {
		statement.Limit = nil
	}
}

func collectColumns(expr sqlparser.Expr) (columns []sqlparser.Expr) {
	for _, column := range collect[*sqlparser.ColName](expr) {
		columns = append(columns, column)
	}
	return columns
}

// replaceComparisons puts TRUE in the place of each comparison for which drop returns true.
func replaceComparisons(statement *sqlparser.Select, drop func(*sqlparser.ComparisonExpr) bool) {
	sqlparser.Rewrite(statement, nil, func(cursor *sqlparser.Cursor) bool {
		if comparison, ok := cursor.Node().(*sqlparser.ComparisonExpr); ok && drop(comparison) {
			cursor.Replace(sqlparser.BoolVal(true))
		}
		return true
	})
}
