// Package catalog reads table definitions from MySQL and MariaDB, with no privilege but SELECT.
package catalog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// A Querier runs statements over the text protocol.
type Querier = value.Querier

// Load reads a table's present definition, or gives nil if the user sees no such table. The result has the name as the
// server spells it. Load takes several statements, so the caller must watch for DDL that falls between them.
func Load(ctx context.Context, q Querier, name schema.Name, server wire.Server) (*schema.Table, error) {
	t, err := find(ctx, q, name)
	if err == nil && t != nil {
		l := loader{q: q, table: t, mariadb: server.MariaDB, mysql57: server.IsMySQL57()}
		err = l.load(ctx)
		if l.isHidden(ctx) {
			return nil, nil
		}
		if err != nil {
			if still, again := find(ctx, q, name); again == nil && still == nil {
				return nil, nil // dropped meanwhile
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", name, err)
	}
	return t, nil
}

// List names the base tables of a database, or of each that a pattern matches, in order.
func List(ctx context.Context, q Querier, database string) ([]schema.Name, error) {
	if database, _ = schema.OneDatabase(database); !canExist(database) {
		return nil, nil
	}
	var names []schema.Name
	pattern, test := schema.Name{Database: database}, databaseTest(database)
	err := q.Query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA "+test+
		" AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')", func(row [][]byte) error {
		if !pattern.SpansDatabases() || !schema.HasName(schema.SystemDatabases, string(row[0])) {
			names = append(names, schema.Name{Database: string(row[0]), Table: string(row[1])})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the tables of %s: %w", database, err)
	}
	slices.SortFunc(names, schema.Name.Compare)
	return names, nil
}

// Databases names those that a pattern matches, in no order. The user sees those in which it has any privilege.
func Databases(ctx context.Context, q Querier, pattern string) (databases []string, err error) {
	err = q.Query(ctx, "SELECT SCHEMA_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME "+databaseTest(pattern), func(row [][]byte) error {
		if found := (schema.Name{Database: string(row[0])}); (schema.Name{Database: pattern}).Covers(found) {
			databases = append(databases, found.Database)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the databases of %s: %w", pattern, err)
	}
	return databases, nil
}

// databaseTest gives the SQL that follows a column, to compare it with a database's name or pattern.
func databaseTest(database string) string {
	if (schema.Name{Database: database}).SpansDatabases() {
		return "LIKE " + value.TextLiteral(likeSpelling.Replace(database)) + " ESCAPE '|'"
	}
	return "= " + value.TextLiteral(database)
}

// likeSpelling turns a pattern into one for LIKE.
var likeSpelling = strings.NewReplacer("*", "%", "%", "|%", "_", "|_", "|", "||")

// EstimateRows gives the engine's guess at the number of rows, or 0 if it has none.
func EstimateRows(ctx context.Context, q Querier, name schema.Name) (int64, error) {
	if !canExist(name.Database) || !canExist(name.Table) {
		return 0, nil
	}
	// MySQL caches the figure for a day unless told not to.
	const hint = "/*+ SET_VAR(information_schema_stats_expiry = 0) */"
	var rows int64
	err := q.Query(ctx, "SELECT "+hint+" TABLE_ROWS FROM information_schema.TABLES"+whereTable(name), func(row [][]byte) error {
		rows = number(row[0])
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("estimate the rows of %s: %w", name, err)
	}
	return rows, nil
}

// find starts a definition, if the table exists.
func find(ctx context.Context, q Querier, name schema.Name) (*schema.Table, error) {
	if !canExist(name.Database) || !canExist(name.Table) {
		return nil, nil
	}
	const showKey = "show_gipk_in_create_table_and_information_schema"
	var t *schema.Table
	hidesKey := false
	err := q.Query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, ENGINE, 1 /*!80030 AND @@"+showKey+" */ FROM information_schema.TABLES"+whereTable(name),
		func(row [][]byte) error {
			t = &schema.Table{
				Name:      schema.Name{Database: string(row[0]), Table: string(row[1])},
				View:      strings.HasSuffix(string(row[2]), "VIEW"),
				Versioned: string(row[2]) == "SYSTEM VERSIONED",
				Engine:    string(row[3]),
			}
			hidesKey = string(row[4]) == "0"
			return nil
		})
	if err == nil && hidesKey {
		// A generated primary key is in the binlog whether or not it is shown.
		err = q.Query(ctx, "SET SESSION "+showKey+" = ON", func([][]byte) error { return nil })
	}
	return t, err
}

// canExist turns away the names that the server would fail on, or would match with a shorter one.
func canExist(identifier string) bool {
	return identifier != "" && utf8.ValidString(identifier) && utf8.RuneCountInString(identifier) <= 64 && !strings.HasSuffix(identifier, " ") &&
		!strings.ContainsFunc(identifier, func(r rune) bool { return r == 0 || r > 0xffff })
}

// whereTable has the form by which both servers open just the one table, matching its name as they do in a statement.
func whereTable(name schema.Name) string {
	return " WHERE TABLE_SCHEMA = " + value.TextLiteral(name.Database) + " AND TABLE_NAME = " + value.TextLiteral(name.Table)
}

// number reads a count, with 0 for NULL.
func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

// A loader fills in one definition.
type loader struct {
	q       Querier
	table   *schema.Table
	mariadb bool
	mysql57 bool
}

func (l *loader) load(ctx context.Context) error {
	steps := []func(context.Context) error{l.columns, l.indexes, l.constraints, l.referenceSystems, l.exactLabels}
	if l.table.View {
		steps = []func(context.Context) error{l.columns, l.viewDefinition}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// isHidden reports whether the user has no privilege on a table that load has found no columns of. MySQL 5.7 shows such
// a table to a query that gives its whole name, and leaves it out of any other.
func (l *loader) isHidden(ctx context.Context) bool {
	if !l.mysql57 || len(l.table.Columns) > 0 {
		return false
	}
	listed := false
	sql := "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = " + value.TextLiteral(l.table.Name.Database)
	err := l.q.Query(ctx, sql, func(row [][]byte) error {
		listed = listed || string(row[0]) == l.table.Name.Table
		return nil
	})
	return err == nil && !listed
}
