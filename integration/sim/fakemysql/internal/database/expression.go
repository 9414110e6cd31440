package database

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	literals "github.com/pingcap/tidb/pkg/parser/test_driver" // despite its name, the parser's only literals outside TiDB
)

// An expression has its names resolved. It is evaluated on the rows at which its scope's sources stand.
type expression struct {
	Type
	value func() any
}

func constant(value any) expression { return expression{typeOf(value), func() any { return value }} }

// compile is the place to add a kind of expression. After a failure it returns NULL, and the statement has the error.
func (s *scope) compile(node ast.ExprNode) expression {
	switch node := node.(type) {
	case *literals.ValueExpr:
		return s.literal(node)
	case *ast.ParenthesesExpr:
		return s.compile(node.Expr)
	case *ast.ColumnNameExpr:
		return s.column(node.Name)
	case *ast.VariableExpr:
		return s.variable(node)
	case *ast.UnaryOperationExpr:
		return s.unary(node)
	case *ast.BinaryOperationExpr:
		return s.binary(node)
	case *ast.IsNullExpr:
		operand := s.compile(node.Expr)
		return expression{bigintType, func() any { return truth((operand.value() == nil) != node.Not) }}
	case *ast.BetweenExpr:
		return negatedIf(node.Not, and(s.comparison(opcode.GE, node.Expr, node.Left), s.comparison(opcode.LE, node.Expr, node.Right)))
	case *ast.PatternInExpr:
		return negatedIf(node.Not, s.in(node))
	case *ast.ExistsSubqueryExpr:
		subquery := s.subquery(node.Sel)
		return negatedIf(node.Not, expression{bigintType, func() any { return truth(len(subquery.run()) > 0) }})
	case *ast.FuncCallExpr:
		return s.call(node)
	case *ast.AggregateFuncExpr:
		return s.aggregate(node)
	}
	return s.fail(Unsupported("the expression %T", node))
}

func (s *scope) compileAll(nodes []ast.ExprNode) []expression {
	compiled := make([]expression, len(nodes))
	for i, node := range nodes {
		compiled[i] = s.compile(node)
	}
	return compiled
}

// number compiles an operand of arithmetic or logic.
func (s *scope) number(node ast.ExprNode) expression {
	compiled := s.compile(node)
	if compiled.IsText() {
		return s.fail(Unsupported("text as a number"))
	}
	return compiled
}

func (s *scope) literal(node *literals.ValueExpr) expression {
	value := node.GetValue()
	switch typed := value.(type) {
	case nil, int64:
		return constant(value)
	case uint64:
		if typed <= math.MaxInt64 {
			return constant(int64(typed))
		}
	case literals.BinaryLiteral:
		return s.text(string(typed))
	case string:
		return s.text(typed)
	}
	return s.fail(Unsupported("the literal %v", value))
}

func (s *scope) text(text string) expression {
	for i := range len(text) {
		if weights[text[i]] == 0 {
			return s.fail(Unsupported("text that is not printable ASCII"))
		}
	}
	return constant(text)
}

func (s *scope) variable(node *ast.VariableExpr) expression {
	if !node.IsSystem {
		return s.fail(Unsupported("the user variable @%s", node.Name))
	}
	value, err := s.session.Variable(strings.ToLower(node.Name))
	if err != nil {
		return s.fail(err)
	}
	return constant(value)
}

func (s *scope) unary(node *ast.UnaryOperationExpr) expression {
	switch node.Op {
	case opcode.Not, opcode.Not2:
		return negatedIf(true, s.number(node.V))
	case opcode.Minus:
		return s.arithmetic(opcode.Minus, constant(int64(0)), s.number(node.V))
	}
	return s.fail(Unsupported("the operator %s", node.Op))
}

func (s *scope) binary(node *ast.BinaryOperationExpr) expression {
	switch node.Op {
	case opcode.LogicAnd:
		return and(s.number(node.L), s.number(node.R))
	case opcode.LogicOr:
		return or(s.number(node.L), s.number(node.R))
	case opcode.EQ, opcode.NE, opcode.LT, opcode.LE, opcode.GT, opcode.GE, opcode.NullEQ:
		return s.comparison(node.Op, node.L, node.R)
	case opcode.Plus, opcode.Minus, opcode.Mul, opcode.Mod:
		return s.arithmetic(node.Op, s.number(node.L), s.number(node.R))
	}
	return s.fail(Unsupported("the operator %s", node.Op))
}

func negatedIf(negate bool, operand expression) expression {
	if !negate {
		return operand
	}
	return expression{bigintType, func() any {
		value := operand.value()
		if value == nil {
			return nil
		}
		return truth(!isTrue(value))
	}}
}

func and(left, right expression) expression {
	return logic(left, right, isFalse, truth(false), truth(true))
}

func or(left, right expression) expression {
	return logic(left, right, isTrue, truth(true), truth(false))
}

// logic gives decided if either operand decides, and else NULL if either is NULL.
func logic(left, right expression, decides func(any) bool, decided, otherwise any) expression {
	return expression{bigintType, func() any {
		a := left.value()
		if decides(a) {
			return decided
		}
		b := right.value()
		switch {
		case decides(b):
			return decided
		case a == nil || b == nil:
			return nil
		}
		return otherwise
	}}
}

func (s *scope) arithmetic(op opcode.Op, left, right expression) expression {
	return expression{bigintType, func() any {
		a, hasA := left.value().(int64)
		b, hasB := right.value().(int64)
		if !hasA || !hasB {
			return nil
		}
		var result int64
		var fits bool
		switch op {
		case opcode.Plus:
			result, fits = a+b, (a+b > a) == (b > 0)
		case opcode.Minus:
			result, fits = a-b, (a-b < a) == (b > 0)
		case opcode.Mul:
			result, fits = a*b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt64)
		default:
			if b == 0 {
				return s.fail(Unsupported("division by zero")).value()
			}
			result, fits = a%b, true
		}
		if !fits {
			s.fail(mysql.NewDefaultError(mysql.ER_DATA_OUT_OF_RANGE, "BIGINT", op.String()))
		}
		return result
	}}
}

func (s *scope) comparison(op opcode.Op, leftNode, rightNode ast.ExprNode) expression {
	leftRow, isLeftRow := leftNode.(*ast.RowExpr)
	rightRow, isRightRow := rightNode.(*ast.RowExpr)
	if isLeftRow && isRightRow && len(leftRow.Values) == len(rightRow.Values) {
		return s.rowComparison(op, leftRow.Values, rightRow.Values)
	}
	left, right := s.compile(leftNode), s.compile(rightNode)
	s.commonType(left, right)
	// holds has the answer for less, equal and greater.
	holds := [3]bool{
		op == opcode.NE || op == opcode.LT || op == opcode.LE,
		op == opcode.EQ || op == opcode.NullEQ || op == opcode.LE || op == opcode.GE,
		op == opcode.NE || op == opcode.GT || op == opcode.GE,
	}
	return expression{bigintType, func() any {
		a, b := left.value(), right.value()
		if (a == nil || b == nil) && op != opcode.NullEQ {
			return nil
		}
		return truth(holds[compare(a, b)+1])
	}}
}

// rowComparison spells out a comparison of two row constructors, one column at a time.
func (s *scope) rowComparison(op opcode.Op, left, right []ast.ExprNode) expression {
	if len(left) == 1 {
		return s.comparison(op, left[0], right[0])
	}
	first := func(op opcode.Op) expression { return s.comparison(op, left[0], right[0]) }
	rest := s.rowComparison(op, left[1:], right[1:])
	switch op {
	case opcode.NE:
		return or(first(op), rest)
	case opcode.LT, opcode.LE:
		return or(first(opcode.LT), and(first(opcode.EQ), rest))
	case opcode.GT, opcode.GE:
		return or(first(opcode.GT), and(first(opcode.EQ), rest))
	}
	return and(first(op), rest)
}

func (s *scope) in(node *ast.PatternInExpr) expression {
	if node.Sel != nil {
		return s.fail(Unsupported("IN with a subquery"))
	}
	if _, isRow := node.Expr.(*ast.RowExpr); isRow {
		found := constant(truth(false))
		for _, choice := range node.List {
			found = or(found, s.comparison(opcode.EQ, node.Expr, choice))
		}
		return found
	}
	wanted, choices := s.compile(node.Expr), s.compileAll(node.List)
	for _, choice := range choices {
		s.commonType(wanted, choice)
	}
	return expression{bigintType, func() any {
		value, answer := wanted.value(), truth(false)
		for _, choice := range choices {
			candidate := choice.value()
			if value == nil || candidate == nil {
				answer = nil
			} else if compare(value, candidate) == 0 {
				return truth(true)
			}
		}
		return answer
	}}
}

// commonType returns a type that holds the values of all the operands.
func (s *scope) commonType(operands ...expression) Type {
	common := nullType
	for _, operand := range operands {
		switch {
		case !common.mixesWith(operand.Type):
			s.fail(Unsupported("a conversion between text and number"))
		case operand.IsText():
			common = varcharType(max(common.Length, operand.Length))
		case operand.Type != nullType:
			common = bigintType
		}
	}
	return common
}

func (s *scope) call(node *ast.FuncCallExpr) expression {
	arguments := s.compileAll(node.Args)
	if node.FnName.L == "coalesce" || node.FnName.L == "ifnull" {
		return expression{s.commonType(arguments...), func() any {
			for _, argument := range arguments {
				if value := argument.value(); value != nil {
					return value
				}
			}
			return nil
		}}
	}
	// The session's functions are called once for the statement, so their arguments cannot come from a row.
	if len(s.sources) > 0 || s.outer != nil {
		return s.fail(Unsupported("the function %s in a query with tables", node.FnName.O))
	}
	value, err := s.session.Call(node.FnName.L, evaluate(arguments))
	if err != nil {
		return s.fail(err)
	}
	return constant(value)
}

func evaluate(expressions []expression) Row {
	row := make(Row, len(expressions))
	for i, e := range expressions {
		row[i] = e.value()
	}
	return row
}

// An aggregate collects the values of its argument that are not NULL.
type aggregate struct {
	argument expression
	values   []any
}

func (s *scope) aggregate(node *ast.AggregateFuncExpr) expression {
	name := strings.ToLower(node.F)
	if s.clause != fieldList || node.Distinct || !slices.Contains([]string{"count", "min", "max"}, name) {
		return s.fail(Unsupported("this use of %s", node.F))
	}
	s.clause = aggregateArgument
	collected := &aggregate{argument: s.compile(node.Args[0])}
	s.clause = fieldList
	s.aggregates = append(s.aggregates, collected)
	if name == "count" {
		return expression{bigintType, func() any { return int64(len(collected.values)) }}
	}
	return expression{collected.argument.Type, func() any {
		switch {
		case len(collected.values) == 0:
			return nil
		case name == "min":
			return slices.MinFunc(collected.values, compare)
		}
		return slices.MaxFunc(collected.values, compare)
	}}
}

// fail records the statement's first error, and returns NULL to stand in for what could not be compiled.
func (s *scope) fail(err error) expression {
	s.err = cmp.Or(s.err, err)
	return constant(nil)
}
