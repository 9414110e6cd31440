package integration

import (
	"fmt"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func grantTable(t *testing.T, database *servers.Database, table string) {
	t.Helper()
	database.Server.Exec(t, fmt.Sprintf("GRANT SELECT ON `%s`.%s TO '%s'@'%%'", database.Name, table, database.User))
}

// grantOnly leaves the user with SELECT on one table.
func grantOnly(t *testing.T, database *servers.Database, table string) {
	t.Helper()
	database.Server.Exec(t, fmt.Sprintf("REVOKE SELECT ON `%s`.* FROM '%s'@'%%'", database.Name, database.User))
	grantTable(t, database, table)
}

func TestCascadesFromTablesThatTheUserMayNotRead(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE makers (id INT PRIMARY KEY);
		CREATE TABLE brands (id INT PRIMARY KEY, maker INT, FOREIGN KEY (maker) REFERENCES makers (id) ON DELETE CASCADE);
		CREATE TABLE t (id INT PRIMARY KEY, brand INT, FOREIGN KEY (brand) REFERENCES brands (id) ON DELETE CASCADE);
		INSERT INTO makers VALUES (1), (2), (3); INSERT INTO brands SELECT id, id FROM makers; INSERT INTO t SELECT id, id FROM brands`)
	grantOnly(t, database, "t")
	p := harness.New(t, database)
	p.AddIndex("{table: t}")
	withoutSpotChecks(p)
	startEqual(p)
	for _, statement := range []string{"DELETE FROM brands WHERE id = 1", "DELETE FROM makers WHERE id = 2"} {
		database.Exec(t, statement)
		p.RequireEqual()
	}
}

func TestATableOfAPatternThatTheUserMayNotRead(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t_1", 10)
	grantOnly(t, database, "t_1")
	p := harness.New(t, database)
	p.AddIndex("{table: t_*}")
	withoutSpotChecks(p)
	startEqual(p)
	harness.CreateCounters(t, database, "t_2", 10)
	for range 2 {
		p.WaitFails()
		p.Eventually("the status names the grant", func() bool {
			status := p.Status()
			return status.State == "stalled" && strings.Contains(status.Text, "GRANT SELECT ON `"+database.Name+"`.`t_2`")
		})
		p.Stop()
		p.Start()
	}
	grantTable(t, database, "t_2")
	p.RequireEqual()
}

func TestAViewInThePlaceOfATableStallsItsIndex(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	startEqual(p)
	p.Database.Exec(t, "RENAME TABLE t TO renamed")
	p.Wait()
	p.Database.Exec(t, "CREATE VIEW t AS SELECT * FROM renamed")
	p.WaitFails()
	p.Eventually("the status names the view", func() bool { return strings.Contains(p.Status().Text, "is a view") })
	p.Database.Exec(t, "DROP VIEW t; RENAME TABLE renamed TO t")
	p.RequireEqual()
}

func TestAViewThatFollowsARenameLeavesTheDocuments(t *testing.T) {
	t.Parallel()
	const rows = 10
	p, index := counters(t, servers.MySQL(t), rows)
	startEqual(p)
	p.Database.Exec(t, "RENAME TABLE t TO renamed; DO SLEEP(1); CREATE VIEW t AS SELECT * FROM renamed")
	awaitHeadline(t, p, "is a view")
	p.WaitFails()
	if count := p.Count(index, harness.MatchAll); count != rows {
		t.Errorf("%d documents are left, want all %d", count, rows)
	}
}
