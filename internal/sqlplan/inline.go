package sqlplan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// maxTables bounds the tables, views and common table expressions that one query uses, with each use counted.
const maxTables = 500

// An inliner gives each use of a view or a common table expression its own copy, as a derived table. Each use can then
// be limited to the rows that a batch needs. It also puts the database in front of each table's name.
//
// One that is recursive, or that lists its columns, keeps its WITH clause: (WITH c (x) AS (...) SELECT * FROM c).
// MariaDB allows neither for a derived table.
type inliner struct {
	describe func(schema.Name) (*schema.Table, error)
	// tables gets the definition of each table that remains.
	tables map[*sqlparser.AliasedTableExpr]*schema.Table
	uses   int
}

// A cte is a common table expression that is in scope.
type cte struct {
	*sqlparser.CommonTableExpr
	recursive bool
	outer     *cte // the one that came into scope before it
	// isSelf is set inside a recursive expression's own body.
	isSelf bool
}

func (c *cte) find(name sqlparser.TableName) *cte {
	for ; c != nil && name.Qualifier.IsEmpty(); c = c.outer {
		if sameName(c.ID.String(), name.Name.String()) {
			return c
		}
	}
	return nil
}

func takeWith(statement sqlparser.TableStatement) (with *sqlparser.With) {
	switch statement := statement.(type) {
	case *sqlparser.Select:
		with, statement.With = statement.With, nil
	case *sqlparser.Union:
		with, statement.With = statement.With, nil
	}
	return with
}

func (in *inliner) inline(statement sqlparser.TableStatement, database string, scope *cte) error {
	if with := takeWith(statement); with != nil {
		for _, each := range with.CTEs {
			scope = &cte{CommonTableExpr: each, recursive: with.Recursive && mentions(each.Subquery, each.ID), outer: scope}
		}
	}
	return sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		switch node := node.(type) {
		case sqlparser.TableStatement:
			if node != statement {
				return false, in.inline(node, database, scope)
			}
		case *sqlparser.AliasedTableExpr:
			if name, isName := node.Expr.(sqlparser.TableName); isName {
				return false, in.replace(node, name, database, scope)
			}
		}
		return true, nil
	}, statement)
}

func mentions(statement sqlparser.TableStatement, name sqlparser.IdentifierCS) (found bool) {
	walk(statement, func(node sqlparser.SQLNode) bool {
		if use, ok := node.(*sqlparser.AliasedTableExpr); ok {
			table, _ := use.Expr.(sqlparser.TableName)
			found = found || table.Qualifier.IsEmpty() && sameName(table.Name.String(), name.String())
		}
		return true
	})
	return found
}

func isDual(name sqlparser.TableName) bool {
	return name.Qualifier.IsEmpty() && sameName(name.Name.String(), "dual")
}

var systemDatabases = schema.SystemDatabases

func (in *inliner) replace(use *sqlparser.AliasedTableExpr, written sqlparser.TableName, database string, scope *cte) error {
	if isDual(written) {
		return nil
	}
	in.uses++
	if in.uses > maxTables {
		return fmt.Errorf("it uses more than %d tables, with each use of a view or a WITH counted", maxTables)
	}
	if found := scope.find(written); found != nil {
		return in.replaceCTE(use, found, database)
	}
	name := schema.Name{Database: database, Table: written.Name.String()}
	if written.Qualifier.NotEmpty() {
		name.Database = written.Qualifier.String()
	}
	switch {
	case name.Database == "":
		return fmt.Errorf("the table %q is in no database: end source.url with /database, or write database.%[1]s", name.Table)
	case slices.Contains(systemDatabases, strings.ToLower(name.Database)):
		return fmt.Errorf("%s belongs to the server, and its changes are not in the binlog: copy what you need into a table", name)
	}
	table, err := in.describe(name)
	if err != nil {
		return err
	}
	if table.View {
		return in.replaceView(use, written, table)
	}
	use.Expr, in.tables[use] = sqlparser.NewTableNameWithQualifier(name.Table, name.Database), table
	return nil
}

func (in *inliner) replaceCTE(use *sqlparser.AliasedTableExpr, found *cte, database string) error {
	if found.isSelf {
		return nil
	}
	body, scope := clone(found.Subquery), found.outer
	if found.recursive {
		scope = &cte{CommonTableExpr: found.CommonTableExpr, outer: scope, isSelf: true}
	}
	derive(use, found.ID, found.Columns, body, found.recursive)
	return in.inline(body, database, scope)
}

// clone copies the columns too, which the parser's own Clone shares. In each copy they stand for other tables' rows.
func clone(statement sqlparser.TableStatement) sqlparser.TableStatement {
	statement = sqlparser.Clone(statement)
	sqlparser.Rewrite(statement, nil, func(cursor *sqlparser.Cursor) bool {
		if column, ok := cursor.Node().(*sqlparser.ColName); ok {
			cursor.Replace(new(*column))
		}
		return true
	})
	return statement
}

func (in *inliner) replaceView(use *sqlparser.AliasedTableExpr, written sqlparser.TableName, view *schema.Table) error {
	statement, err := parse(view.Definition)
	created, isView := statement.(*sqlparser.CreateView)
	if err == nil && !isView {
		err = errors.New("its definition is not a CREATE VIEW")
	}
	if err == nil {
		err = guard(created.Select)
	}
	if err == nil {
		derive(use, written.Name, created.Columns, created.Select, false)
		err = in.inline(created.Select, view.Name.Database, nil)
	}
	if err != nil {
		return fmt.Errorf("in the view %s: %w", view.Name, err)
	}
	return nil
}

func derive(use *sqlparser.AliasedTableExpr, name sqlparser.IdentifierCS, columns sqlparser.Columns, body sqlparser.TableStatement, recursive bool) {
	if recursive || len(columns) > 0 {
		body = &sqlparser.Select{
			With:        &sqlparser.With{Recursive: recursive, CTEs: []*sqlparser.CommonTableExpr{{ID: name, Columns: columns, Subquery: body}}},
			SelectExprs: &sqlparser.SelectExprs{Exprs: []sqlparser.SelectExpr{&sqlparser.StarExpr{}}},
			From:        []sqlparser.TableExpr{&sqlparser.AliasedTableExpr{Expr: sqlparser.TableName{Name: name}}},
		}
	}
	use.Expr, use.Hints = &sqlparser.DerivedTable{Select: body}, nil
	if use.As.IsEmpty() {
		use.As = name
	}
}
