package sqlplan

import (
	"errors"
	"fmt"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/sqltext"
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
	statements, err := parser.ParseMultipleIgnoreEmpty(disguiseOrderedArrays(sql))
	if err != nil {
		return nil, fmt.Errorf("it cannot be parsed (%w). If MySQL accepts it, write that part in another way: "+
			"for example NOT EXISTS for EXCEPT, or EXISTS for INTERSECT", err)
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

// orderedArray is the separator of a GROUP_CONCAT that stands for a JSON_ARRAYAGG.
const orderedArray = "'tailrace_json_arrayagg'"

// disguiseOrderedArrays rewrites each JSON_ARRAYAGG that has DISTINCT, ORDER BY or LIMIT as a GROUP_CONCAT. Only MariaDB
// has those forms, and the parser knows them only for GROUP_CONCAT. The printer restores the name.
func disguiseOrderedArrays(sql string) string {
	const name = "JSON_ARRAYAGG"
	lexer := sqltext.Lexer{SQL: []byte(sql)}
	for token := lexer.Scan(); token.Kind != sqltext.End; token = lexer.Scan() {
		if !token.Is(name) {
			continue
		}
		if end := separatorPlace(lexer); end > 0 {
			return disguiseOrderedArrays(sql[:lexer.Start] + "GROUP_CONCAT" + sql[lexer.At:end] + " SEPARATOR " + orderedArray + " " + sql[end:])
		}
	}
	return sql
}

// separatorPlace reads a function's arguments. It gives where a SEPARATOR would stand, or 0 if they are a plain list.
func separatorPlace(lexer sqltext.Lexer) int {
	ordered, depth := false, 0
	for token := lexer.Scan(); token.Kind != sqltext.End; token = lexer.Scan() {
		switch text := string(lexer.SQL[lexer.Start:lexer.At]); {
		case text == "(":
			depth++
		case depth == 0, depth == 1 && text == ")" && !ordered:
			return 0
		case depth == 1 && (text == ")" || token.Is("LIMIT")):
			return lexer.Start
		case text == ")":
			depth--
		case depth == 1 && (token.Is("DISTINCT") || token.Is("ORDER")):
			ordered = true
		}
	}
	return 0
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
