package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

const restoredRows = 200

// dumpOfOrders gives the statements of a dump, in which orders come before the users that they are joined to.
// It has no order 1. Each table is loaded in two halves.
func dumpOfOrders(locks bool) (statements []string) {
	for _, table := range []struct{ name, columns, values string }{
		{"orders", "id INT PRIMARY KEY, user_id INT", "i, i"},
		{"users", "id INT PRIMARY KEY, name VARCHAR(9)", "i, 'known'"},
	} {
		statements = append(statements, "DROP TABLE IF EXISTS "+table.name, fmt.Sprintf("CREATE TABLE %s (%s)", table.name, table.columns))
		if locks {
			statements = append(statements, "LOCK TABLES "+table.name+" WRITE")
		}
		for half := range 2 {
			var rows []string
			for id := 2 + half; id <= restoredRows; id += 2 {
				rows = append(rows, "("+strings.ReplaceAll(table.values, "i", fmt.Sprint(id))+")")
			}
			statements = append(statements, "INSERT INTO "+table.name+" VALUES "+strings.Join(rows, ", "))
		}
		statements = append(statements, "UNLOCK TABLES")
	}
	return statements
}

func dumpOfDatabase(name string) []string {
	return append([]string{"DROP DATABASE " + name, "CREATE DATABASE " + name, "USE " + name}, dumpOfOrders(true)...)
}

// restore runs a dump on one session, slowly enough for a copy to fit between two statements.
func restore(t *testing.T, p *harness.Pipeline, statements []string) {
	t.Helper()
	session := harness.Session(t, p.Database)
	for _, statement := range slices.Concat([]string{"SET foreign_key_checks = 0"}, statements, []string{"SET foreign_key_checks = 1"}) {
		_, err := session.ExecContext(t.Context(), statement)
		require.NoError(t, err)
		time.Sleep(150 * time.Millisecond)
	}
}

func TestSearchersSeeNoIndexShrinkDuringARestore(t *testing.T) {
	t.Parallel()
	for name, dump := range map[string]func(database string) []string{
		"tables, without locks": func(string) []string { return dumpOfOrders(false) },
		"the database":          dumpOfDatabase,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := newRuledIndexes(t, strings.Join(dumpOfOrders(false), "; ")+"; INSERT INTO orders VALUES (1, 2)", slices.Concat(
				[]string{"{table: orders, columns: [id], settings: {refresh_interval: 50ms}}", "SELECT id, JSON_OBJECT('id', id) FROM orders"},
				[]string{
					"{table: orders, columns: [id], embed: {name: {table: users, join: users.id = orders.user_id, value: name}}, settings: {refresh_interval: 50ms}}",
					"SELECT o.id, JSON_OBJECT('id', o.id, 'name', name) FROM orders o LEFT JOIN users u ON u.id = o.user_id",
				},
				[]string{
					"{sql: 'SELECT o.id, u.name FROM orders o JOIN users u ON u.id = o.user_id', id: [id], settings: {refresh_interval: 50ms}}",
					"SELECT o.id, JSON_OBJECT('id', o.id, 'name', name) FROM orders o JOIN users u ON u.id = o.user_id",
				})...)
			all.follow()
			p := all[0].Pipeline
			stops := []func(){searchThroughout(t, p, all[0].name, harness.MatchAll, restoredRows-1)}
			for _, x := range all[1:] {
				stops = append(stops, searchThroughout(t, p, x.name, `{"match": {"name": "known"}}`, restoredRows-1))
			}
			restore(t, p, dump(p.Database.Name))
			all.follow()
			for _, stop := range stops {
				stop()
			}
		})
	}
}

func TestDiscoveredIndexesKeepTheirDocumentsDuringARestore(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, strings.Join(dumpOfOrders(false), "; ")+"; INSERT INTO orders VALUES (1, 2)")
	p := harness.New(t, database)
	prefix := p.Search.NewIndexName(t) + "_"
	p.Set("tables", "*")
	p.Set("prefix", prefix)
	p.Start()
	p.Wait()
	stopOrders := searchThroughout(t, p, prefix+"orders", harness.MatchAll, restoredRows-1)
	stopUsers := searchThroughout(t, p, prefix+"users", harness.MatchAll, restoredRows-1)
	restore(t, p, dumpOfDatabase(database.Name))
	p.Wait()
	stopOrders()
	stopUsers()
	require.Equal(t, restoredRows-1, p.Count(prefix+"orders", harness.MatchAll))
}

func TestTheGraceShowsInTheStatusAndOutlastsAKill(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 20)
	startEqual(p)
	p.Database.Exec(t, "CREATE TABLE earlier (id INT PRIMARY KEY)")
	stopLoading := recur(t, p.Database, func(round int) string {
		return fmt.Sprintf("SET foreign_key_checks = 0; INSERT INTO earlier VALUES (%d); SET foreign_key_checks = 1", round)
	})
	p.Database.Exec(t, "DROP TABLE t")
	requireGrace := func() {
		p.Eventually("the status tells of the grace", func() bool {
			status := p.Status()
			return status.State == "copying" && strings.Contains(status.Text, "waits, because the table "+p.Database.Name+".t was dropped")
		})
		require.Equal(t, 20, p.Count(index, harness.MatchAll))
	}
	requireGrace()
	p.Kill()
	p.Start()
	requireGrace()
	stopLoading()
	p.Wait()
	require.Zero(t, p.Count(index, harness.MatchAll))
}
