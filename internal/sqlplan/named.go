package sqlplan

import (
	"cmp"
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// NamedTables lists the tables and views that a SELECT or a CREATE VIEW names. It needs no definitions, so it can tell
// which grants a query lacks. Text that cannot be parsed names none, and Compile says what is wrong with it.
func NamedTables(sql, database string) (names []schema.Name) {
	statement, err := parse(sql)
	if err != nil {
		return nil
	}
	var ctes []string
	var written []sqlparser.TableName
	walk(statement, func(node sqlparser.SQLNode) bool {
		switch node := node.(type) {
		case *sqlparser.CommonTableExpr:
			ctes = append(ctes, node.ID.String())
		case *sqlparser.AliasedTableExpr:
			if name, isName := node.Expr.(sqlparser.TableName); isName && !isDual(name) {
				written = append(written, name)
			}
		}
		return true
	})
	for _, each := range written {
		name := schema.Name{Database: cmp.Or(each.Qualifier.String(), database), Table: each.Name.String()}
		isCTE := each.Qualifier.IsEmpty() && schema.HasName(ctes, name.Table)
		isRefused := name.Database == "" || slices.Contains(systemDatabases, strings.ToLower(name.Database))
		if !isCTE && !isRefused && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// TablesBehind lists the tables and views that a view names. It gives none for a table, or for nil.
func TablesBehind(view *schema.Table) []schema.Name {
	if view == nil || view.Definition == "" {
		return nil
	}
	return NamedTables(view.Definition, view.Name.Database)
}

// Parse reads one statement as Compile does.
func Parse(sql string) (sqlparser.Statement, error) { return parse(sql) }

// Print writes a part of a parsed statement as SQL that MySQL reads in the same way.
func Print(node sqlparser.SQLNode) string { return new(printer).text(node) }
