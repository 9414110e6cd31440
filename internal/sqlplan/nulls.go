package sqlplan

import (
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// strictFunctions are among those that give NULL if any argument is NULL.
var strictFunctions = strings.Fields(`find_in_set concat lower upper lcase ucase hex unhex substring_index left right replace instr date year abs
	uuid_to_bin bin_to_uuid md5 sha1 lpad rpad length char_length floor ceil round datediff`)

// strictColumns lists columns of an expression that make it NULL or false by being NULL. It may miss some.
func strictColumns(expr sqlparser.Expr) (columns []*sqlparser.ColName) {
	if test, ok := expr.(*sqlparser.IsExpr); ok && (test.Right == sqlparser.IsNotNullOp || test.Right == sqlparser.IsTrueOp) {
		expr = test.Left
	}
	if between, ok := expr.(*sqlparser.BetweenExpr); ok && between.IsBetween {
		columns = slices.Concat(propagatedColumns(between.From), propagatedColumns(between.To))
	}
	return append(columns, propagatedColumns(expr)...)
}

// lastFallbacks lists the columns that end a COALESCE which an expression needs to be not NULL. If one of them becomes
// NULL, the expression keeps its value or becomes NULL, so it cannot become true.
func lastFallbacks(expr sqlparser.Expr) (columns []*sqlparser.ColName) {
	if call, ok := expr.(*sqlparser.FuncExpr); ok && len(call.Exprs) > 0 && (call.Name.EqualString("coalesce") || call.Name.EqualString("ifnull")) {
		return propagatedColumns(call.Exprs[len(call.Exprs)-1])
	}
	for _, operand := range strictOperands(expr) {
		columns = append(columns, lastFallbacks(operand)...)
	}
	return columns
}

// propagatedColumns lists columns that make an expression NULL by being NULL.
func propagatedColumns(expr sqlparser.Expr) (columns []*sqlparser.ColName) {
	if column, ok := expr.(*sqlparser.ColName); ok {
		return []*sqlparser.ColName{column}
	}
	for _, operand := range strictOperands(expr) {
		columns = append(columns, propagatedColumns(operand)...)
	}
	return columns
}

func strictOperands(expr sqlparser.Expr) []sqlparser.Expr {
	switch expr := expr.(type) {
	case *sqlparser.ComparisonExpr:
		if _, isSubquery := expr.Right.(*sqlparser.Subquery); isSubquery || expr.Operator == sqlparser.NullSafeEqualOp {
			return nil
		}
		return operandsOf(expr)
	case *sqlparser.BinaryExpr, *sqlparser.UnaryExpr, *sqlparser.CollateExpr, *sqlparser.MemberOfExpr, *sqlparser.IntervalDateExpr:
		return operandsOf(expr)
	case *sqlparser.BetweenExpr:
		return []sqlparser.Expr{expr.Left}
	case *sqlparser.CastExpr:
		return []sqlparser.Expr{expr.Expr}
	case *sqlparser.ConvertExpr:
		return []sqlparser.Expr{expr.Expr}
	case *sqlparser.ConvertUsingExpr:
		return []sqlparser.Expr{expr.Expr}
	case *sqlparser.JSONContainsExpr:
		return []sqlparser.Expr{expr.Target, expr.Candidate}
	case *sqlparser.JSONOverlapsExpr:
		return []sqlparser.Expr{expr.JSONDoc1, expr.JSONDoc2}
	case *sqlparser.JSONExtractExpr:
		return []sqlparser.Expr{expr.JSONDoc}
	case *sqlparser.JSONValueExpr:
		if expr.EmptyOnResponse == nil && expr.ErrorOnResponse == nil {
			return []sqlparser.Expr{expr.JSONDoc}
		}
	case *sqlparser.JSONUnquoteExpr:
		return []sqlparser.Expr{expr.JSONValue}
	case *sqlparser.JSONQuoteExpr:
		return []sqlparser.Expr{expr.StringArg}
	case *sqlparser.LocateExpr:
		return []sqlparser.Expr{expr.SubStr, expr.Str}
	case *sqlparser.SubstrExpr:
		return []sqlparser.Expr{expr.Name}
	case *sqlparser.TrimFuncExpr:
		return []sqlparser.Expr{expr.StringArg}
	case *sqlparser.FuncExpr:
		if slices.Contains(strictFunctions, expr.Name.Lowered()) {
			return expr.Exprs
		}
	}
	return nil
}
