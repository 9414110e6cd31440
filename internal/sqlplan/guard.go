package sqlplan

import (
	"errors"
	"fmt"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/sqltext"
)

// guard refuses SQL that does more than read, or whose result can change while no row does. It also removes comments,
// since optimizer hints in them could change the session's settings.
func guard(node sqlparser.SQLNode) error {
	return sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		if statement, ok := node.(*sqlparser.Select); ok {
			statement.Comments, statement.Cache, statement.SQLCalcFoundRows, statement.HighPriority = nil, nil, false, false
		}
		return true, refusalOf(node)
	}, node)
}

func refusalOf(node sqlparser.SQLNode) error {
	switch node := node.(type) {
	case sqlparser.SelectStatement:
		if node.GetLock() != sqlparser.NoLock {
			return fmt.Errorf("%q would lock rows that the application then waits for: remove it", node.GetLock().ToString()[1:])
		}
	case *sqlparser.AliasedTableExpr:
		if len(node.Partitions) > 0 {
			return errors.New("a row can move to another PARTITION while it stays the same: choose the rows with WHERE")
		}
	case *sqlparser.SelectInto:
		return errors.New("INTO writes somewhere, and Tailrace only reads: remove it")
	case *sqlparser.ValuesStatement:
		return errors.New("VALUES cannot be used here: write a SELECT for each row, with UNION ALL between them")
	case *sqlparser.Variable, *sqlparser.AssignmentExpr:
		return fmt.Errorf("%s: %w", show(node), sqltext.ErrVariable)
	case *sqlparser.Argument, sqlparser.ListArg:
		return errors.New("it has a parameter, and nothing would give that a value: write the value")
	case *sqlparser.MatchExpr:
		return errors.New("the result of MATCH depends on every row of its table: index the columns, and match in the search")
	case *sqlparser.CurTimeFuncExpr:
		return sqltext.NotRepeatable(node.Name.String())
	case *sqlparser.LockingFunc, *sqlparser.PerformanceSchemaFuncExpr, *sqlparser.GTIDFuncExpr, *sqlparser.Nextval:
		return sqltext.NotRepeatable(show(node))
	case *sqlparser.FuncExpr:
		if node.Qualifier.NotEmpty() {
			return fmt.Errorf("%s.%s: %w", node.Qualifier.String(), node.Name.String(), sqltext.ErrStoredFunction)
		}
		if !sqltext.IsRepeatable(node.Name.String(), len(node.Exprs) > 0) {
			return sqltext.NotRepeatable(node.Name.String())
		}
	}
	return nil
}
