package integration

import (
	"fmt"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestBinlogFilterThatLeavesOutDDL(t *testing.T) {
	t.Parallel()
	eachFlavor(t, func(t *testing.T, options servers.MySQLOptions) {
		t.Helper()
		options.Flags = []string{"--binlog-do-db=shop"}
		server := servers.PrivateMySQL(t, options)
		shop, err := server.CreateDatabase("shop")
		harness.Must(t, err)
		defer shop.DB.Close()
		letSeeReplicaDelay(t, shop)
		for _, table := range []string{"cart", "tags", "spare", "part_1"} {
			harness.CreateCounters(t, shop, table, 20)
		}
		shop.Exec(t, "UPDATE spare SET note = 'spare'")
		p := harness.New(t, shop)
		withoutSpotChecks(p)
		for _, rule := range []string{"{table: cart}", "{table: tags}", "{table: part_*}"} {
			p.AddIndex(rule)
		}
		harness.Mentions(t, fmt.Sprint(runCheck(t, p)), "warning: the binlog has a filter", "TRUNCATE")
		elsewhere := server.Open("mysql")
		defer elsewhere.Close()
		run := func(statements string) {
			t.Helper()
			t.Log(statements)
			_, err := elsewhere.Exec(statements)
			harness.Must(t, err)
		}

		startEqual(p)
		for _, statements := range []string{
			"TRUNCATE shop.cart",
			"INSERT INTO shop.cart VALUES (1, 1, 'one'), (2, 2, 'two')",
			"TRUNCATE shop.cart; INSERT INTO shop.cart VALUES (1, 1, 'one')",
			"INSERT INTO shop.cart VALUES (3, 3, 'three'); TRUNCATE shop.cart",
			"RENAME TABLE shop.tags TO shop.old, shop.spare TO shop.tags",
			"ALTER TABLE shop.tags CHANGE n label BIGINT NOT NULL",
			"RENAME TABLE shop.old TO shop.part_2",
			"DROP TABLE shop.part_1",
			"RENAME TABLE shop.cart TO shop.part_1, shop.part_2 TO shop.cart",
			"TRUNCATE shop.cart",
			"INSERT INTO shop.part_1 VALUES (4, 4, 'four')",
		} {
			run(statements)
			p.RequireEqual()
		}

		p.Stop()
		run("TRUNCATE shop.part_1; ALTER TABLE shop.tags CHANGE label n BIGINT NOT NULL")
		startEqual(p)

		// A restart of the server sets its counts of statements back.
		p.Freeze()
		run("TRUNCATE shop.tags")
		server.Restart(t)
		p.Thaw()
		p.RequireEqual()
	})
}

func TestBinlogFilterThatLeavesOutATable(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--binlog-ignore-db=crm"}})
	crm, err := server.CreateDatabase("crm")
	harness.Must(t, err)
	defer crm.DB.Close()
	harness.CreateCounters(t, crm, "people", 1)

	indexed := harness.New(t, server.NewDatabase(t))
	indexed.AddIndexOf(crm, "{table: people}")
	cascaded := harness.New(t, server.NewDatabase(t))
	cascaded.Database.Exec(t, "CREATE TABLE t (id BIGINT PRIMARY KEY, FOREIGN KEY (id) REFERENCES crm.people (id) ON DELETE CASCADE);"+
		"GRANT SELECT ON crm.* TO "+cascaded.Database.User)
	cascaded.AddIndex("{table: t}")
	for _, p := range []*harness.Pipeline{indexed, cascaded} {
		requireRefused(t, p, `"crm" out of its binlog`, "binlog_ignore_db")
	}
}

func TestDDLWithTheBinlogTurnedOff(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 20)
	withoutSpotChecks(p)
	unlogged := func(statement string) { p.Database.Exec(t, "SET sql_log_bin = 0; "+statement+"; SET sql_log_bin = 1") }
	startEqual(p)

	unlogged("ALTER TABLE t CHANGE n m BIGINT NOT NULL")
	p.Database.Exec(t, "UPDATE t SET m = 1 WHERE id = 1")
	p.RequireEqual()

	p.Stop()
	unlogged("ALTER TABLE t CHANGE m k BIGINT NOT NULL")
	startEqual(p)

	unlogged("ALTER TABLE t CHANGE k n BIGINT NOT NULL")
	p.Eventually("the new name is searchable", func() bool { return p.Count(index, `{"exists": {"field": "n"}}`) > 0 })
	p.RequireEqual()

	// The periodic inspection has only just run, so wait has to ask for one.
	unlogged("ALTER TABLE t CHANGE n last BIGINT NOT NULL")
	p.RequireEqual()
}

// A dump file loads its rows without the binlog, and tells the server which transactions they stand for.
func TestGTIDsThatAreAddedWithoutBinlogEvents(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.PrivateMySQL(t, servers.MySQLOptions{Source: "mysql-8.4", GTID: true}), 20)
	withoutSpotChecks(p)
	startEqual(p)
	p.Database.Exec(t, "SET sql_log_bin = 0; UPDATE t SET n = 1; SET GLOBAL gtid_purged = '+aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:1-5'; SET sql_log_bin = 1")
	p.RequireEqual()
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
	if copies := strings.Count(p.Log(), "the stream cannot go on"); copies != 1 {
		t.Errorf("every table was copied again %d times, want once", copies)
	}
}

// A table also gets a new id when nothing has happened to it, and the catalog hides a table whose grant is revoked.
func TestWhatLooksLikeUnloggedDDLCostsNothing(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 200)
	front := p.ProxyTarget()
	startEqual(p)
	for _, statement := range []string{"FLUSH TABLES t", "ALTER TABLE t ADD INDEX (n)", fmt.Sprintf("REVOKE SELECT ON %s.* FROM %s", p.Database.Name, p.Database.User)} {
		requireNoRecopy(t, p, front, index, func() { p.Database.Exec(t, statement+"; FLUSH TABLES t") })
	}
	if strings.Contains(p.Log(), "binlog lacks") {
		t.Error("the log speaks of a statement that the binlog lacks")
	}
}
