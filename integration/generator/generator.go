// Package generator makes random tables, and random changes to their rows and definitions.
// The same seed gives the same statements on the same version of the server.
package generator

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// Generator runs its statements on one session. It keeps every table in being, and with a key.
type Generator struct {
	random  *rand.Rand
	session *sql.Conn
	tables  []*table
	named   int // columns so far, to give each a new name

	// Log holds the statements that the server accepted, in order. The caller may clear it.
	Log []string
	// Accepted and Refused count statements. Some random ones are impossible, such as a key on repeated values.
	Accepted, Refused int

	isMySQL57 bool
	err       error
}

type table struct {
	name    string
	columns []column
}

type column struct {
	kind
	name  string
	inKey bool
}

// parents is the highest id in the table that every other refers to, and that no index should hold.
const parents = 20

// New creates that many tables in the session's database, with some rows.
func New(random *rand.Rand, session *sql.Conn, tables int) (*Generator, error) {
	g := &Generator{random: random, session: session}
	if err := session.QueryRowContext(context.Background(), "SELECT VERSION() LIKE '5.7.%'").Scan(&g.isMySQL57); err != nil {
		return nil, err
	}
	g.run("SET sql_mode = 'ALLOW_INVALID_DATES'")
	g.run("CREATE TABLE parent (id INT PRIMARY KEY)")
	g.refillParents()
	for i := range tables {
		t := &table{name: fmt.Sprint("g", i)}
		g.tables = append(g.tables, t)
		g.create(t)
		g.insert(t)
	}
	return g, g.err
}

// Tables names the tables to index.
func (g *Generator) Tables() []string {
	var names []string
	for _, t := range g.tables {
		names = append(names, t.name)
	}
	return names
}

// Step makes one random change. It leaves no transaction open.
func (g *Generator) Step() error {
	switch roll := g.random.IntN(100); {
	case roll < 8:
		g.changeDefinition(pick(g, g.tables...))
	case roll < 14:
		g.changeSession()
	case roll < 28:
		g.transaction()
	default:
		g.changeRows()
	}
	return g.err
}

// run reports whether the server accepted the statement. Only a failure of the connection is an error.
func (g *Generator) run(statement string) bool {
	_, err := g.session.ExecContext(context.Background(), statement)
	if err == nil {
		g.Accepted++
		g.Log = append(g.Log, statement)
		return true
	}
	g.Refused++
	const syntaxError = 1064
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); (!ok || refusal.Number == syntaxError) && g.err == nil {
		g.err = fmt.Errorf("%.500s: %w", statement, err)
	}
	return false
}

func pick[T any](g *Generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

// changeSession changes how later statements are logged. Each server refuses the other's settings.
func (g *Generator) changeSession() {
	g.run("SET " + pick(g,
		"binlog_row_image = "+pick(g, "FULL", "FULL", "MINIMAL", "NOBLOB"),
		"binlog_transaction_compression = "+pick(g, "ON", "OFF"),
		"binlog_row_value_options = "+pick(g, "''", "'PARTIAL_JSON'"),
		"binlog_format = "+pick(g, "ROW", "ROW", "ROW", "ROW", "ROW", "MIXED"),
		"time_zone = "+pick(g, "'+00:00'", "'-07:00'", "'+05:45'"),
	))
}

func (g *Generator) transaction() {
	changes := func() {
		for range 1 + g.random.IntN(3) {
			g.changeRows()
		}
	}
	if g.random.IntN(4) == 0 {
		id := fmt.Sprintf("'x%d'", g.random.Uint64())
		g.run("XA START " + id)
		changes()
		g.run("XA END " + id)
		g.run("XA PREPARE " + id)
		g.run("XA " + pick(g, "COMMIT ", "ROLLBACK ") + id)
		return
	}
	g.run("BEGIN")
	changes()
	g.run("SAVEPOINT s")
	changes()
	g.run(pick(g, "ROLLBACK TO s", "RELEASE SAVEPOINT s"))
	g.run(pick(g, "COMMIT", "COMMIT", "ROLLBACK"))
}

func (g *Generator) changeRows() {
	pick(g, g.insert, g.insert, g.insert, g.update, g.update, g.update, g.delete, g.cascade)(pick(g, g.tables...))
}

func (g *Generator) literal(c column) string {
	if !c.inKey && g.random.IntN(8) == 0 {
		return "NULL"
	}
	return c.value()
}

func (g *Generator) insert(t *table) {
	columns := slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return !c.inKey && g.random.IntN(8) == 0 })
	names, rows := []string{"owner"}, make([]string, 1+g.random.IntN(6))
	for _, c := range columns {
		names = append(names, c.name)
	}
	for i := range rows {
		values := []string{fmt.Sprintf("(SELECT MIN(id) FROM parent WHERE id > %d)", g.random.IntN(parents))}
		for _, c := range columns {
			values = append(values, g.literal(c))
		}
		rows[i] = "(" + strings.Join(values, ", ") + ")"
	}
	g.run(fmt.Sprintf("%s INTO %s (%s) VALUES %s", pick(g, "INSERT IGNORE", "REPLACE"), t.name, strings.Join(names, ", "), strings.Join(rows, ", ")))
}

func (g *Generator) someRows(most int) string {
	return fmt.Sprintf("ORDER BY RAND(%d) LIMIT %d", g.random.Uint32(), 1+g.random.IntN(most))
}

func (g *Generator) update(t *table) {
	c := pick(g, t.columns...)
	value := g.literal(c)
	if c.declared == "JSON" && g.random.IntN(2) == 0 {
		value = fmt.Sprintf("JSON_REPLACE(%s, '$.k', %d, '$[0]', 'x')", c.name, g.random.IntN(9))
	}
	g.run(fmt.Sprintf("UPDATE IGNORE %s SET %s = %s %s", t.name, c.name, value, g.someRows(5)))
}

func (g *Generator) delete(t *table) { g.run("DELETE FROM " + t.name + " " + g.someRows(4)) }

func (g *Generator) cascade(*table) {
	id := 1 + g.random.IntN(parents)
	g.run(pick(g,
		fmt.Sprintf("DELETE FROM parent WHERE id = %d", id),
		fmt.Sprintf("UPDATE IGNORE parent SET id = %d WHERE id = %d", parents+1+g.random.IntN(1000), id)))
	g.refillParents()
}

func (g *Generator) refillParents() {
	rows := make([]string, parents)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d)", i+1)
	}
	g.run("INSERT IGNORE INTO parent VALUES " + strings.Join(rows, ","))
}
