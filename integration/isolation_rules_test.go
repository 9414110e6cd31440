package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

// MySQL computes some derived tables and subqueries while it plans a query, even one with LIMIT 0.
func TestARowThatFailsInsideAnAggregateOrASubqueryIsParked(t *testing.T) {
	t.Parallel()
	const (
		setup = `CREATE TABLE p (id INT PRIMARY KEY, n INT); CREATE TABLE c (id INT PRIMARY KEY, p_id INT, u INT UNSIGNED, KEY (p_id));
			INSERT INTO p VALUES (1, 0), (2, 0), (3, 0); INSERT INTO c SELECT id, id, 1 FROM p`
		query   = "SELECT id, JSON_OBJECT('id', id, 'n', n, 'x', 0) FROM p"
		spoil   = "INSERT INTO c VALUES (9, 2, 0); UPDATE p SET n = n + 1"
		minimum = "MIN(c.u - 1)" // out of range for 0
	)
	var pairs []string
	for _, rule := range []string{
		`{id: [id], sql: "SELECT p.id, p.n, ` + minimum + ` AS x FROM p LEFT JOIN c ON c.p_id = p.id GROUP BY p.id"}`,
		`{id: [id], sql: "SELECT p.id, p.n, d.x FROM p LEFT JOIN (SELECT p_id, ` + minimum + ` AS x FROM c GROUP BY p_id) d ON d.p_id = p.id"}`,
		`{table: p, fields: {x: "(SELECT ` + minimum + ` FROM c WHERE c.p_id = p.id)"}}`,
		`{table: p, fields: {x: "(SELECT c.u * 0 FROM c WHERE c.p_id = p.id)"}}`,
		`{table: p, embed: {x: {table: c, join: c.p_id = p.id, aggregate: "MIN(u - 1)"}}}`,
	} {
		pairs = append(pairs, rule, query)
	}
	all := newRuledIndexes(t, setup, pairs...)
	x := all[0]
	requireParked := func(after string) {
		x.Wait()
		require.Len(t, x.Parked(), len(all), after)
		for _, each := range all {
			differences, err := oracle.DiffStreams(each.wanted, oracle.Index(x.Search, each.name), "2")
			require.NoError(t, err)
			require.Empty(t, differences, after)
		}
	}
	x.Database.Exec(t, spoil)
	x.Start()
	requireParked("the first copy")
	x.Database.Exec(t, "DELETE FROM c WHERE id = 9")
	all.follow()
	x.Database.Exec(t, spoil)
	requireParked("a change")
}

func TestATableThatMayNoLongerBeReadIsNotTakenForDropped(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"teams", "users"} {
		t.Run(table, func(t *testing.T) {
			t.Parallel()
			x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE teams (id INT PRIMARY KEY, name TEXT); INSERT INTO teams VALUES (1, 'a');
				CREATE TABLE users (id INT PRIMARY KEY, n INT); INSERT INTO users VALUES (1, 0)`,
				"{table: users, embed: {team: {table: teams, join: teams.id = users.id, value: name}}}",
				"SELECT id, JSON_OBJECT('id', id, 'n', n, 'team', (SELECT name FROM teams)) FROM users")
			exec := func(format string) {
				x.Database.Exec(t, fmt.Sprintf(format, x.Database.Name, x.Database.User, table))
			}
			exec("REVOKE SELECT ON %[1]s.* FROM %[2]s; GRANT SELECT ON %[1]s.teams TO %[2]s; GRANT SELECT ON %[1]s.users TO %[2]s")
			x.follow()
			requireStalled := func(change string) {
				x.Database.Exec(t, change)
				awaitHeadline(t, x.Pipeline, table, "GRANT SELECT")
				x.WaitFails()
				require.Equal(t, 1, x.Count(x.name, `{"match": {"team": "a"}}`))
			}
			exec("REVOKE SELECT ON %[1]s.%[3]s FROM %[2]s")
			requireStalled("UPDATE users SET n = 1")
			exec("GRANT SELECT ON %[1]s.%[3]s TO %[2]s")
			x.follow("DO 0")

			x.Stop()
			exec("REVOKE SELECT ON %[1]s.%[3]s FROM %[2]s")
			x.Start()
			requireStalled("UPDATE users SET n = 2; UPDATE teams SET name = 'b'")
			exec("GRANT SELECT ON %[1]s.%[3]s TO %[2]s")
			x.follow("DO 0")
		})
	}
}
