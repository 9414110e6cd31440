package sqlplan

import (
	"errors"
	"fmt"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// maxQueryBytes bounds the text of one query or view.
const maxQueryBytes = 256 << 10

// parse reads exactly one statement. Of a comment with a version, as in /*!80000 ... */, it takes the contents.
func parse(sql string) (sqlparser.Statement, error) {
	if len(sql) > maxQueryBytes {
		return nil, fmt.Errorf("it is longer than %d KiB", maxQueryBytes>>10)
	}
	parser, err := sqlparser.New(sqlparser.Options{})
	if err != nil {
		return nil, err
	}
	statements, err := parser.ParseMultipleIgnoreEmpty(disguise(sql))
	if err != nil {
		return nil, fmt.Errorf("it cannot be parsed (%w). If MySQL accepts it, Tailrace's parser lacks that syntax: "+
			"put backticks around a name there, or write that part in another way", err)
	}
	if len(statements) != 1 {
		return nil, fmt.Errorf("it holds %d statements: give exactly one SELECT", len(statements))
	}
	return statements[0], nil
}

func parseSelect(sql string) (sqlparser.TableStatement, error) {
	statement, err := parse(sql)
	if err != nil {
		return nil, err
	}
	switch statement := statement.(type) {
	case *sqlparser.Select:
		dropLogstashParameters(statement)
		return statement, guard(statement)
	case *sqlparser.Union:
		return nil, errors.New("a UNION at the top has no one root table: give each SELECT an index of its own, or move the UNION into a subquery")
	}
	return nil, errors.New("it is not a SELECT, and Tailrace only reads")
}

func sameName(a, b string) bool { return strings.EqualFold(a, b) }

// walk visits a node and all inside it. It skips the inside of a node for which visit returns false.
func walk(node sqlparser.SQLNode, visit func(sqlparser.SQLNode) bool) {
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) { return visit(node), nil }, node) // only visit could fail
}

// collect lists the nodes of one type in an expression, without those inside its subqueries.
func collect[T any](node sqlparser.SQLNode) (found []T) {
	walk(node, func(node sqlparser.SQLNode) bool {
		if each, ok := node.(T); ok {
			found = append(found, each)
		}
		_, isSubquery := node.(*sqlparser.Subquery)
		return !isSubquery
	})
	return found
}
